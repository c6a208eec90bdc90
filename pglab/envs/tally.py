"""The return and the length of an episode, counted step by step."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from agents.experience.spaces import Array, checked_reward
from pglab.envs.faults import blame_environment, close_all, environments_own

MAX_INFO_NUMBERS = 32


def numbers_in(info: Any) -> dict[str, float]:
    """The finite numbers in an `info`, such as `is_success`. True counts as 1."""
    numbers: dict[str, float] = {}
    for name, value in info.items() if isinstance(info, Mapping) else ():
        if isinstance(value, np.ndarray | np.generic) and value.size == 1:
            value = value.item()
        # A wrapper or a simulator may give a whole number of any size.
        is_number = isinstance(value, int | float) and abs(value) < 1e300
        if is_number and name != "action_mask" and len(numbers) < MAX_INFO_NUMBERS:
            numbers[" ".join(str(name).split())[:100]] = float(value)
    return numbers


class Tally:
    __slots__ = ("length", "total")

    def __init__(self, total: float = 0.0, length: int = 0) -> None:
        self.total, self.length = total, length

    @classmethod
    def each(cls, totals: Array, lengths: Array) -> list["Tally"]:
        """The tallies of a batch of environments that has kept its own count."""
        return list(map(cls, totals.tolist(), lengths.astype(int).tolist()))

    def add(self, reward: Any) -> float:
        """Count one step. Returns its reward, checked and as a float."""
        number = checked_reward(reward)
        self.total += number
        self.length += 1
        return number

    def restart(self) -> tuple[float, int]:
        """Begin a new episode. Returns the last one's (return, length)."""
        episode = self.total, self.length
        self.total, self.length = 0.0, 0
        return episode


class Tallied(gym.Wrapper[Any, Any, Any, Any]):
    """An environment that tallies its own episodes, and marks its exceptions as its own."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        super().__init__(env)
        self.tally = Tally()

    def before_step(self) -> None:
        """Called when the agent has learnt from every step so far."""

    def after_step(self, episode: tuple[float, int] | None, info: Any) -> None:
        """`episode` is the (return, length) of the one that this step ended, if any."""

    def reset(self, **kwargs: Any) -> Any:
        self.tally.restart()
        with environments_own():
            return self.env.reset(**kwargs)

    def step(self, action: Any) -> Any:
        self.before_step()
        try:
            result = _, reward, terminated, truncated, info = self.env.step(action)
        except BaseException as error:
            blame_environment(error)
            raise
        self.tally.add(reward)
        self.after_step(self.tally.restart() if terminated or truncated else None, info)
        return result

    def close(self) -> None:
        close_all([self.env])
