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
