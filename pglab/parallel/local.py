"""Processes on this machine. They are spawned, talk through pipes, and end with their parent."""

import os
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Collection
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from queue import LifoQueue
from typing import Any, NamedTuple

import psutil
from loky import BrokenProcessPool, ProcessPoolExecutor

from agents.errors import require_memory
from agents.memory_limits import shared_limits, tightest
from pglab.parallel.engine import Stop, WorkerLostError, as_they_end, say
from pglab.runs.signals import leave_endings_to_parent

ATTEMPTS = 3
_BYTES_PER_PROCESS = 2**30
_SECONDS_TO_SAVE = 20


class _Removed(NamedTuple):
    """Set by removing a folder. Unlike a shared lock, that survives a process that is killed."""

    path: str

    def is_set(self) -> bool:
        # `Path.exists` would raise on Windows while the folder is being removed.
        return not os.path.exists(self.path)  # noqa: PTH110


class LocalEngine:
    shares_disk = True

    def __init__(self, jobs: int) -> None:
        require_memory(jobs * _BYTES_PER_PROCESS, f"{jobs} job{'s' * (jobs > 1)}", elsewhere=True)
        # A process may grow by its share of the memory that is left, within reason.
        spare = tightest(shared_limits()).free // jobs - _BYTES_PER_PROCESS
        self._growth = min(max(spare, _BYTES_PER_PROCESS // 2), 2 * _BYTES_PER_PROCESS)
        self._marker = tempfile.TemporaryDirectory(prefix="pglab-")
        self.stop: Stop = _Removed(self._marker.name)
        # A pool for each process, since one death ends a whole pool.
        self._pools = [_spawn(self._growth) for _ in range(jobs)]
        self._idle: LifoQueue[int] = LifoQueue()  # the latest to finish has the program compiled
        for index in range(jobs):
            self._idle.put(index)
        self._callers = ThreadPoolExecutor(jobs, thread_name_prefix="pglab-job")
        self._running: set[Future[Any]] = set()

    def size(self) -> int:
        return len(self._pools)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        future = self._callers.submit(self._call, function, arguments)
        self._running.add(future)
        future.add_done_callback(self._running.discard)
        return future

    def _call(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        index = self._idle.get()
        try:
            for attempt in range(1, ATTEMPTS + 1):
                with suppress(BrokenProcessPool):
                    return self._pools[index].submit(function, *arguments).result()
                if attempt < ATTEMPTS and not self.stop.is_set():
                    say("a worker process died; a new one goes on with its work")
                    self._pools[index] = _spawn(self._growth)
            raise WorkerLostError(f"a worker process died {ATTEMPTS} times on the same work")
        finally:
            self._idle.put(index)

    def ask_each(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        return []

    def hosts(self) -> dict[str, Executor]:
        return {f"process {index + 1}": pool for index, pool in enumerate(self._pools)}

    def missing(self, hosts: Collection[str]) -> set[str]:
        return set()

    def result(self, future: Future[Any]) -> Any:
        return future.result()

    def close(self) -> None:
        self._marker.cleanup()
        self._callers.shutdown(wait=False, cancel_futures=True)
        try:
            # Each saves a checkpoint first.
            list(as_they_end(self._running.copy(), _SECONDS_TO_SAVE))
        finally:
            for pool in self._pools:
                pool.shutdown(kill_workers=True)
            self._callers.shutdown()


def _spawn(growth: int) -> ProcessPoolExecutor:
    # loky replaces a process that has grown this much. Each trial of a sweep leaves a compiled
    # program behind, so that is welcome, but loky's own limit would be passed by the first.
    variables = {"LOKY_MAX_MEMORY_LEAK_SIZE": str(growth)}
    return ProcessPoolExecutor(1, initializer=_serve, initargs=(os.getpid(),), env=variables)


def _serve(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    leave_endings_to_parent()

    def end_with_parent() -> None:
        # Not by this process's own parent, which on Windows may be a launcher in between.
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
