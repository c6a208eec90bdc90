"""Copies of an environment that step in other processes, by Gymnasium's `AsyncVectorEnv`.

That class gives each process one environment. Ours is a `_Share`, which holds several copies and
steps those that it is asked to. So each copy meets the same calls with any number of processes.
"""

import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import deepcopy
from functools import partial
from itertools import pairwise
from multiprocessing.connection import wait
from multiprocessing.reduction import ForkingPickler
from typing import Any

import cloudpickle
import gymnasium as gym
import numpy as np
import psutil

from agents.errors import InputError, require_memory
from pglab.envs.copies import OneByOne, Start, Step
from pglab.envs.faults import blame_environment, portable
from pglab.envs.making import Env, Maker, make_distinct, name_of, registrations, time_limit

_BYTES_PER_PROCESS = 2**26
_SECONDS_TO_CLOSE = 5


class InProcesses:
    restless = False

    def __init__(
        self,
        make_env: Callable[[], Env],
        example: Env,
        size: int,
        with_masks: bool,
        jobs: int,
        restart: bool,
    ) -> None:
        """With `restart`, an episode's last step also begins the next, which saves a call."""
        import loky  # noqa: F401 - its processes do not run the user's script again

        require_memory(jobs * _BYTES_PER_PROCESS, f"{jobs} jobs", elsewhere=True)
        self.size, self._restart = size, restart
        self._shares = [
            range(*ends) for ends in pairwise(size * j // jobs for j in range(jobs + 1))
        ]
        self._starts: dict[int, Start] = {}
        self._name, self.time_limit = name_of(example), time_limit(example)
        specs = registrations(make_env.env if isinstance(make_env, Maker) else make_env, self._name)
        try:
            recipe = cloudpickle.dumps((make_env, specs))
        except Exception as error:
            raise InputError(f"cannot send the environment to another process: {error}") from None
        self._is_sound = False
        self._vector = gym.vector.AsyncVectorEnv(
            [partial(_Share, recipe, share, with_masks) for share in self._shares],
            shared_memory=False,
            copy=False,
            context="loky",
            daemon=False,  # an environment may start processes of its own
        )
        try:
            self._ask([("open",)] * jobs)
        except BaseException:
            self.close()
            raise

    def reset(self, members: Sequence[int], seeds: Sequence[int | None]) -> list[Start]:
        wanted = {
            i: seed
            for i, seed in zip(members, seeds, strict=True)
            if seed is not None or i not in self._starts
        }
        if wanted:
            for starts in self._ask([("restart", *share) for share in self._split(wanted)]):
                self._starts |= starts
        return [self._starts.pop(i) for i in members]

    def step(self, members: Sequence[int], actions: list[Any]) -> list[Step]:
        """`members` are in rising order."""
        shares, results = self._split(dict(zip(members, actions, strict=True))), []
        for steps, starts in self._ask([("advance", *share, self._restart) for share in shares]):
            results += steps
            self._starts |= starts
        return results

    def _split(self, values: dict[int, Any]) -> Iterator[tuple[list[int], list[Any]]]:
        for share in self._shares:
            members = [i for i in share if i in values]
            yield members, [values[i] for i in members]

    def _ask(self, requests: list[tuple[Any, ...]]) -> list[Any]:
        with self._naming_the_dead():
            self._is_sound = False
            answers: Any = self._vector.step(requests)[0]
            self._is_sound = True
        for answer in answers:
            if isinstance(answer, bytes):
                raise cloudpickle.loads(answer)
        return list(answers)

    @contextmanager
    def _naming_the_dead(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, OSError):
            # A pipe closes a moment before its process has ended.
            processes = self._vector.processes
            ended = wait([process.sentinel for process in processes], _SECONDS_TO_CLOSE)
            for share, process in zip(self._shares, processes, strict=True):
                if process.sentinel in ended:
                    process.join(_SECONDS_TO_CLOSE)
                    error = ChildProcessError(_obituary(share, self._name, process.exitcode))
                    blame_environment(error)
                    raise error from None
            raise

    def close(self) -> None:
        try:
            if self._is_sound:
                with suppress(EOFError, OSError):  # one that has just died needs no closing
                    self._vector.close()
        finally:
            self._vector.closed = True
            for process in self._vector.processes:
                process.terminate()  # which still closes its environments
            for process in self._vector.processes:
                process.join(_SECONDS_TO_CLOSE)
                if process.is_alive():
                    psutil.Process(process.pid).kill()
                    process.join()


def _obituary(share: range, name: str, status: int | None) -> str:
    which = f"environments {share[0]} to {share[-1]}" if share[1:] else f"environment {share[0]}"
    how = f"with exit status {status}"
    if status and status < 0:
        how = f"of signal {-status} ({signal.strsignal(-status)})"
    return f"the process of {which} ({name}) died {how}"


def _as_bytes(array: Any) -> Any:
    """A quicker way to pickle an array of numbers, since NumPy's describes the dtype at length."""
    if array.dtype.kind not in "biuf":
        return array.__reduce__()
    return np.ndarray, (array.shape, array.dtype.str, bytearray(array.tobytes()))


class _Anything(gym.Space[Any]):
    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Anything)


class _Share(gym.Env[Any, Any]):
    """One process's copies. Its action names a method, and its observation is the result."""

    observation_space = action_space = _Anything()

    def __init__(self, recipe: bytes, members: range, with_masks: bool) -> None:
        # Gymnasium also makes one in the main process, so nothing is opened yet.
        self._recipe, self._members, self._with_masks = recipe, members, with_masks
        self._copies: Any = None

    def step(self, action: tuple[Any, ...]) -> Any:
        method, *arguments = action
        try:
            answer = getattr(self, method)(*arguments)
        except Exception as error:  # Gymnasium would lose its type's arguments, and its notes
            answer = cloudpickle.dumps(portable(error))
        return answer, 0.0, False, False, {}

    def open(self) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the main process's to handle
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        ForkingPickler.register(np.ndarray, _as_bytes)
        make_env, specs = cloudpickle.loads(self._recipe)
        gym.registry.update(specs)
        envs = make_distinct(make_env, len(self._members))
        self._copies = OneByOne(envs, self._with_masks, self._members[0])

    def restart(self, members: list[int], seeds: list[int | None]) -> dict[int, Start]:
        return dict(zip(members, self._copies.reset(members, seeds), strict=True))

    def advance(self, members: list[int], actions: list[Any], restart: bool) -> Any:
        steps = self._copies.step(members, actions)
        ended = [i for i, step in zip(members, steps, strict=True) if restart and any(step[2:4])]
        if not ended:
            return steps, {}
        steps = deepcopy(steps)  # some environments overwrite their observation in `reset`
        return steps, self.restart(ended, [None] * len(ended))

    def close(self) -> None:
        if self._copies is not None:
            self._copies.close()
