"""CartPole as a simulator that takes its time: by waiting, or by computing."""

import time
from typing import Any

import gymnasium as gym


class Slow(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, waits: float = 0.0, computes: float = 0.0) -> None:
        super().__init__(gym.make("CartPole-v1").unwrapped)
        self._waits, self._computes = waits, computes

    def step(self, action: Any) -> Any:
        if self._waits:
            time.sleep(self._waits)
        until = time.thread_time() + self._computes
        while time.thread_time() < until:
            pass
        return super().step(action)


def slow(**kwargs: Any) -> gym.Env[Any, Any]:
    return Slow(**kwargs)


gym.register("Waits-v0", slow, max_episode_steps=500, kwargs={"waits": 0.005})
gym.register("Computes-v0", slow, max_episode_steps=500, kwargs={"computes": 0.001})
