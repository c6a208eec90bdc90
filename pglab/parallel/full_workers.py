"""Restarting the Dask workers whose memory has filled.

TensorFlow never frees a program that XLA has compiled, and each trial of a sweep compiles its own.
Near its memory limit Dask pauses a worker: it ends the tasks that it has begun, and takes no more
until its memory falls, which it never will. Its nanny process can start it afresh.
"""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pglab.parallel.engine import say

_SECONDS_BETWEEN_LOOKS = 1.0
_SECONDS_TO_RESTART = 60


class FullWorkers:
    """Watches a cluster until `close`. Calls `give_up` if no worker can ever take a task again."""

    def __init__(self, client: Any, give_up: Callable[[], None]) -> None:
        self._client, self._give_up = client, give_up
        self._closed = threading.Event()
        self._stalled: set[str] = set()
        threading.Thread(target=self._watch, daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _watch(self) -> None:
        while not self._closed.wait(_SECONDS_BETWEEN_LOOKS):
            with suppress(Exception):  # a lost scheduler is reported by whoever waits for a result
                self._look()

    def _look(self) -> None:
        workers = self._client.scheduler_info(n_workers=-1)["workers"]
        stalled = {address for address, worker in workers.items() if _is_stalled(worker)}
        # Only at the second look, so that its last result has been fetched.
        full, self._stalled = stalled & self._stalled, stalled
        if restartable := [address for address in full if workers[address]["nanny"]]:
            for address in restartable:
                say(f"the Dask worker at {address} is nearly out of memory; restarting it")
            self._client.restart_workers(restartable, _SECONDS_TO_RESTART, raise_for_error=False)
        elif full and full == set(workers):
            self._give_up()


def _is_stalled(worker: dict[str, Any]) -> bool:
    tasks = worker["metrics"].get("task_counts", {})
    return worker["status"] == "paused" and not tasks.get("executing")
