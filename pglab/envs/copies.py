"""Copies of an environment that are reset and stepped by their numbers."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from agents.experience.masks import mask_reader
from pglab.envs import atari
from pglab.envs.faults import blame_environment, close_all
from pglab.envs.making import Env, Maker, make_distinct, time_limit
from play import explain_old_gym, first_observation


class Copies(Protocol):
    time_limit: int | None

    def reset(self, member: int, seed: int | None) -> tuple[Any, Any]:
        """The first observation, and its action mask or None."""

    def step(self, members: Sequence[int], actions: list[Any]) -> list[tuple[Any, ...]]:
        """For each member: (observation, reward, terminated, truncated, mask)."""

    def close(self) -> None: ...


def copies_of(make_env: Callable[[], Env], size: int, with_masks: bool) -> Copies:
    if isinstance(make_env, Maker) and atari.can_step_together(make_env.env, make_env.env_kwargs):
        return atari.Games(str(make_env.env), make_env.env_kwargs, size)
    return OneByOne(make_env, size, with_masks)


class OneByOne:
    """Any Gymnasium environment, in a plain list."""

    def __init__(self, make_env: Callable[[], Env], size: int, with_masks: bool) -> None:
        self._envs = make_distinct(make_env, size)
        self._masks = [mask_reader(env) if with_masks else lambda *_: None for env in self._envs]
        self.time_limit = time_limit(self._envs[0])

    def reset(self, member: int, seed: int | None) -> tuple[Any, Any]:
        try:
            observation, info = first_observation(self._envs[member], seed)
            return observation, self._masks[member](observation, info)
        except BaseException as error:
            blame_environment(error)
            raise

    def step(self, members: Sequence[int], actions: list[Any]) -> list[tuple[Any, ...]]:
        results = []
        try:
            for i, action in zip(members, actions, strict=True):
                observation, reward, terminated, truncated, info = self._envs[i].step(action)
                mask = self._masks[i](observation, info)
                results.append((observation, reward, terminated, truncated, mask))
        except BaseException as error:
            if isinstance(error, ValueError):
                explain_old_gym(error)
            blame_environment(error)
            raise
        return results

    def close(self) -> None:
        close_all(self._envs)
