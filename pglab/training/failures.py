"""The seeds of a study that failed. The others go on, and the failures are reported at the end."""

from pathlib import Path
from typing import NamedTuple, Self

from agents.errors import InputError
from pglab.envs.faults import details_of, portable
from pglab.runs.events import note
from pglab.runs.folder import EVENTS


class SeedsFailedError(InputError):
    """Some of a study's seeds failed, and all the others have finished."""


class Failure(NamedTuple):
    error: Exception
    cause: str  # in one line
    details: str  # the traceback, unless the message says it all

    @classmethod
    def of(cls, error: Exception) -> Self:
        message, details = " ".join(str(error).split()), details_of(error)
        return cls(
            error, f"{type(error).__name__}: {message:.300}" if details else message, details
        )

    def portable(self) -> Self:
        return self._replace(error=portable(self.error))


class Failures:
    def __init__(self, study: Path, seeds: int) -> None:
        self._study, self._seeds = study, seeds
        self._failed: dict[int, Failure] = {}

    def add(self, seed: int, failure: Failure) -> None:
        self._failed[seed] = failure
        note(self._study, f"seed {seed} failed: {failure.cause}", failure.details)

    def raise_if_any(self) -> None:
        if not self._failed:
            return
        seeds = sorted(self._failed)
        first = self._failed[seeds[0]]
        if len(seeds) == self._seeds:  # then the fault is no seed's own
            raise first.error
        others = f", and so did {len(seeds) - 1} more" if seeds[1:] else ""
        raise SeedsFailedError(
            f"seed {seeds[0]} failed ({first.cause}){others}; the other {self._seeds - len(seeds)} "
            f"finished. See {self._study / EVENTS}; resume tries the failed ones again"
        ) from first.error
