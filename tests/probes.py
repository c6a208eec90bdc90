"""Tiny environments whose right answers are known. Importing this needs no TensorFlow."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Probe(gym.Env):
    """Lasts `length` steps and pays `pay(self, action)`. It refuses any invalid action."""

    def __init__(
        self,
        length=1,
        pay=lambda env, action: 1.0,
        observe=lambda env: np.ones(1, np.float32),
        terminates=True,
        truncates=False,
        observation_space=None,
        action_space=None,
    ):
        self.observation_space = (
            spaces.Box(-1e4, 1e4, (1,)) if observation_space is None else observation_space
        )
        self.action_space = spaces.Discrete(2) if action_space is None else action_space
        self.length, self.pay, self.observe = length, pay, observe
        self.terminates, self.truncates = terminates, truncates
        self.actions = []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        self.observation = self.observe(self)
        return self.observation, {}

    def step(self, action):
        assert self.action_space.contains(action), f"{action!r} is not in {self.action_space}"
        self.actions.append(action)
        self.t += 1
        reward = self.pay(self, action)
        self.observation = self.observe(self)
        over = self.t >= self.length
        return self.observation, reward, over and self.terminates, over and self.truncates, {}


def endless_reward(**kwargs):
    """One state, reward 1, and a time limit of 5."""
    return Probe(length=5, terminates=False, truncates=True, **kwargs)


def coin(**kwargs):
    """One step. The observation is +1 or -1, and so is the reward."""
    return Probe(
        observe=lambda env: np.array([env.np_random.choice([-1.0, 1.0])], np.float32),
        pay=lambda env, action: float(env.observation[0]),
        **kwargs,
    )


def counter(length=2, **kwargs):
    return Probe(length, observe=lambda env: np.array([env.t], np.float32), **kwargs)


def never_ending():
    return Probe(terminates=False)


gym.register("Counter-v0", counter)
gym.register("NeverEnding-v0", never_ending)


class Sign(gym.Env):
    """20 steps that each pay 1 for naming the observation's sign, so 10 is chance.

    `glitch` is (the step of this environment's life, "observation" or "reward", its value).
    """

    action_space = spaces.Discrete(2)
    observation_space = spaces.Box(-np.inf, np.inf, (1,))

    def __init__(self, size=1.0, glitch=(0, "", 0.0)):
        self.size, self.glitch, self.age = size, glitch, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return self.observe(), {}

    def step(self, action):
        self.t, self.age = self.t + 1, self.age + 1
        reward = self.unless_glitch("reward", float(action == (self.x > 0)))
        return self.observe(), reward, self.t >= 20, False, {}

    def observe(self):
        self.x = self.np_random.uniform(-1, 1)
        return np.float32([self.unless_glitch("observation", self.size * self.x)])

    def unless_glitch(self, what, value):
        return self.glitch[2] if (self.age, what) == self.glitch[:2] else value


class Doors(gym.Env):
    """Three doors of which some are locked, at random. Opening door i pays i, and a locked one is
    an error. `way` says which of the three conventions tells of the locks."""

    def __init__(self, way="info", length=4, parts=0):
        self.way, self.length, self.parts = way, length, parts
        self.action_space = spaces.MultiDiscrete([3, 2][:parts]) if parts else spaces.Discrete(3)
        self.observation_space = spaces.Box(0, 1, (1,))
        if way == "observation":
            mask = spaces.MultiBinary(5 if parts == 2 else 3)
            self.observation_space = spaces.Dict(
                observation=spaces.Box(0, 1, (1,)), action_mask=mask
            )
        if way == "method":
            self.action_masks = lambda: self.mask

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t, self.mask = 0, np.zeros(5 if self.parts == 2 else 3, np.int8)
        return self.observe()

    def step(self, action):
        places = np.ravel(action) + [0, 3][: np.size(action)]
        assert self.mask[places].all(), f"{action} is locked: {self.mask}"
        self.t += 1
        observation, info = self.observe()
        return observation, float(places[0]), self.t >= self.length, False, info

    def observe(self):
        self.mask[:] = 0  # in place, as many environments do. An ending allows nothing.
        if self.t < self.length:
            self.mask[:] = self.np_random.random(len(self.mask)) < 0.4
            for start, count in [(0, 3), (3, 2)][: self.parts or 1]:
                self.mask[start + self.np_random.integers(count)] = 1
        x = np.float32([self.t / self.length])
        if self.way == "observation":
            return {"observation": x, "action_mask": self.mask}, {}
        return x, {"action_mask": self.mask} if self.way == "info" else {}


class Cue(gym.Env):
    """The first observation names one of three doors, and only the last step's choice pays.

    With `locks`, a fourth door would pay more but is forbidden, and so is a wrong one at random.
    """

    observation_space = spaces.Box(0, 1, (4,))

    def __init__(self, length=4, locks=False):
        self.length, self.locks, self.action_space = length, locks, spaces.Discrete(3 + locks)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t, self.door = 0, self.np_random.integers(3)
        return np.eye(4, dtype=np.float32)[self.door], self.info()

    def step(self, action):
        assert self.mask[action]
        self.t += 1
        over = self.t >= self.length
        observation = np.float32([0, 0, 0, self.t / self.length])
        return observation, float(over and action == self.door), over, False, self.info()

    def info(self):
        self.mask = np.arange(4) < 3
        if self.locks and self.t < self.length - 1:  # the last mask must not give the door away
            self.mask[self.np_random.integers(3)] = False
        return {"action_mask": self.mask} if self.locks else {}


class Spot(gym.Env):
    """A bright spot is in the image's upper or lower half, and naming the half pays 1."""

    action_space = spaces.Discrete(2)

    def __init__(self, shape=(8, 8, 1), rows=0, dtype=np.uint8, in_dict=False):
        self.image = spaces.Box(0, 255 if dtype == np.uint8 else 1, shape, dtype)
        self.rows, self.in_dict = rows, in_dict
        parts = {"a": spaces.Box(-1, 1, (2,)), "image": self.image, "z": spaces.Discrete(3)}
        self.observation_space = spaces.Dict(parts) if in_dict else self.image

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return self.observe(), {}

    def step(self, action):
        self.t, reward = self.t + 1, float(action == self.half)
        return self.observe(), reward, self.t >= 5, False, {}

    def observe(self):
        image = np.zeros(self.image.shape, self.image.dtype)
        place = [self.np_random.integers(size) for size in image.shape]
        image[tuple(place)], self.half = (
            self.image.high.max(),
            2 * place[self.rows] >= image.shape[self.rows],
        )
        return {"a": np.float32([0.5, -0.25]), "image": image, "z": 1} if self.in_dict else image
