"""What local processes and a Dask cluster have in common. All work is written against this."""

import math
import sys
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from typing import Any, Protocol


class WorkerLostError(ChildProcessError):
    """A worker's process ended while it had work."""


class Stop(Protocol):
    """Sent with a task, which asks it now and then whether its result is still wanted."""

    def is_set(self) -> bool: ...


class Engine(Protocol):
    shares_disk: bool
    stop: Stop

    def size(self) -> int:
        """How many tasks can run at once, just now."""

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """Run a task wherever there is room, and again elsewhere if its process dies."""

    def ask_each(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        """What a quick function returns in each process that has a disk of its own."""

    def hosts(self) -> dict[str, Executor]:
        """Each process by its name, for tasks that must come back to the same one."""

    def missing(self, hosts: Collection[str]) -> set[str]:
        """Those of `hosts` that have gone without their tasks failing."""

    def result(self, future: Future[Any]) -> Any:
        """What a task that has ended returned or raised, or `WorkerLostError`."""

    def close(self) -> None:
        """Stop every task, and every process that was started."""


def as_they_end(futures: Iterable[Future[Any]], seconds: float = math.inf) -> Iterator[Future[Any]]:
    """Each future once it has ended, until all have or the time is up.

    It waits a moment at a time, since on Windows Ctrl-C is not heard during a wait.
    """
    waiting, deadline = set(futures), time.monotonic() + seconds
    while waiting and time.monotonic() < deadline:
        ended, waiting = wait(waiting, 0.1, FIRST_COMPLETED)
        yield from ended


def say(news: str) -> None:
    """Tell of a lost worker and the like, even when no progress is shown."""
    print(news, file=sys.stderr, flush=True)
