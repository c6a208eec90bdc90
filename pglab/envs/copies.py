"""Copies of an environment that are reset and stepped by their numbers."""

from collections.abc import Sequence
from typing import Any, Protocol

from agents.experience.masks import mask_reader
from pglab.envs.faults import blame_environment, close_all
from pglab.envs.making import Env, name_of, time_limit
from pglab.envs.tally import numbers_in
from play import explain_old_gym, first_observation

Start = tuple[Any, Any]  # an episode's first observation, and its action mask or None
# (observation, reward, terminated, truncated, mask, the numbers in `info` if the episode ended)
Step = tuple[Any, Any, Any, Any, Any, dict[str, float] | None]


class Copies(Protocol):
    size: int
    time_limit: int | None
    # Whether all move at each step. Then a member can be reset by itself only as its episode ends.
    restless: bool

    def reset(self, members: Sequence[int], seeds: Sequence[int | None]) -> Sequence[Start | None]:
        """None for a member whose next step will be its reset, and no transition."""

    def step(self, members: Sequence[int], actions: list[Any]) -> list[Step]: ...

    def close(self) -> None: ...


class OneByOne:
    """Any Gymnasium environments, in a plain list. They are numbered from `first`."""

    restless = False

    def __init__(self, envs: list[Env], with_masks: bool, first: int = 0) -> None:
        self._envs, self.size = dict(enumerate(envs, first)), len(envs)
        self._masks = {
            i: mask_reader(env) if with_masks else lambda *_: None for i, env in self._envs.items()
        }
        self.time_limit = time_limit(envs[0])

    def reset(self, members: Sequence[int], seeds: Sequence[int | None]) -> list[Start]:
        starts = []
        for i, seed in zip(members, seeds, strict=True):
            try:
                observation, info = first_observation(self._envs[i], seed)
                starts.append((observation, self._masks[i](observation, info)))
            except BaseException as error:
                self._blame(i, error)
                raise
        return starts

    def step(self, members: Sequence[int], actions: list[Any]) -> list[Step]:
        results: list[Step] = []
        for i, action in zip(members, actions, strict=True):
            try:
                observation, reward, terminated, truncated, info = self._envs[i].step(action)
                mask = self._masks[i](observation, info)
                numbers = numbers_in(info) if terminated or truncated else None
            except BaseException as error:
                if isinstance(error, ValueError):
                    explain_old_gym(error)
                self._blame(i, error)
                raise
            results.append((observation, reward, terminated, truncated, mask, numbers))
        return results

    def _blame(self, member: int, error: BaseException) -> None:
        blame_environment(error)
        error.add_note(f"it came from environment {member} ({name_of(self._envs[member])})")

    def close(self) -> None:
        close_all(self._envs.values())
