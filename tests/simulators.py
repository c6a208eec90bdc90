"""Environments for the tests of processes and vectors. Importing this needs no TensorFlow."""

import os
import sys
import time

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Walk(gym.Env):
    """It counts its steps in an array that it overwrites, and ends at random or after 6.

    A step pays 1 more than the count before it, so no true step pays 0. `fault` is (a step of the
    environment's life, what happens then).
    """

    def __init__(self, ends=0.3, fault=None, wait=0.0, mask=None):
        self.observation_space = spaces.Box(0, 100, (1,))
        self.action_space = spaces.Discrete(3)
        self.ends, self.fault, self.wait, self.mask = ends, fault, wait, mask
        self.count, self.life = np.zeros(1, np.float32), 0
        if mask == "method":
            self.action_masks = self.allowed

    def allowed(self):
        return np.arange(3) != self.count[0] % 3

    def info(self):
        return {"action_mask": self.allowed()} if self.mask == "info" else {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count[0] = 0
        return self.count, self.info()

    def step(self, action):
        assert not self.mask or self.allowed()[action]
        self.life += 1
        time.sleep(self.wait)
        if self.fault and self.fault[0] == self.life:
            if self.fault[1] == "dies":
                os._exit(7)
            raise KeyError("a gear", "broke")
        self.count += 1
        ended, cut = bool(self.np_random.random() < self.ends), bool(self.count[0] >= 6)
        info = {"is_success": ended, "label": "text", "light": "tensorflow" not in sys.modules}
        return self.count, float(self.count[0]), ended, cut, info | self.info()


gym.register("Walk-v0", Walk, disable_env_checker=True)


class Unmaskable(gym.vector.VectorWrapper):
    """As many vector environments are: it cannot reset one member alone."""

    def reset(self, *, seed=None, options=None):
        assert options is None
        return super().reset(seed=seed)


def vector(mode="NextStep", size=3, **kwargs):
    makers = [lambda: gym.wrappers.TransformObservation(Walk(**kwargs), np.copy, None)] * size
    if mode == "Unmaskable":
        return Unmaskable(gym.vector.SyncVectorEnv(makers))
    return gym.vector.SyncVectorEnv(makers, copy=False, autoreset_mode=mode)


def stop_soon(state):
    return state.steps >= 64
