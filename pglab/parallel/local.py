"""Processes on this machine. They are spawned, talk through pipes, and end with their parent."""

import os
import signal
import tempfile
import threading
from collections.abc import Callable, Collection
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from queue import LifoQueue
from typing import Any, NamedTuple

import psutil
from loky import BrokenProcessPool, ProcessPoolExecutor

from agents.errors import require_memory
from pglab.parallel.engine import Stop, WorkerLostError, say
from pglab.runs.signals import leave_endings_to_parent

ATTEMPTS = 3
_BYTES_PER_PROCESS = 2**30
_SECONDS_TO_SAVE = 20


class _Removed(NamedTuple):
    """Set by removing a file. Unlike a shared lock, that survives a process that is killed."""

    path: Path

    def is_set(self) -> bool:
        return not self.path.exists()


class LocalEngine:
    shares_disk = True

    def __init__(self, jobs: int) -> None:
        require_memory(jobs * _BYTES_PER_PROCESS, f"{jobs} jobs")
        self._marker = tempfile.NamedTemporaryFile(prefix="pglab-")  # noqa: SIM115
        self.stop: Stop = _Removed(Path(self._marker.name))
        # A pool for each process, since one death ends a whole pool.
        self._pools = [_spawn() for _ in range(jobs)]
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
                    self._pools[index] = _spawn()
            raise WorkerLostError(f"a worker process died {ATTEMPTS} times on the same work")
        finally:
            self._idle.put(index)

    def hosts(self) -> dict[str, Executor]:
        return {f"process {index + 1}": pool for index, pool in enumerate(self._pools)}

    def missing(self, hosts: Collection[str]) -> set[str]:
        return set()

    def result(self, future: Future[Any]) -> Any:
        return future.result()

    def close(self) -> None:
        self._marker.close()
        self._callers.shutdown(wait=False, cancel_futures=True)
        try:
            wait(self._running.copy(), _SECONDS_TO_SAVE)  # each saves a checkpoint first
        finally:
            for pool in self._pools:
                pool.shutdown(kill_workers=True)
            self._callers.shutdown()


def _spawn() -> ProcessPoolExecutor:
    # loky replaces a process that has grown this much. XLA never frees a compiled program, so in
    # a sweep that is welcome, but loky's own limit would be passed by compiling just one.
    variables = {"LOKY_MAX_MEMORY_LEAK_SIZE": str(2 * _BYTES_PER_PROCESS)}
    return ProcessPoolExecutor(1, initializer=_serve, initargs=(os.getpid(),), env=variables)


def _serve(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    leave_endings_to_parent()

    def end_with_parent() -> None:
        while psutil.Process().ppid() == parent and psutil.pid_exists(parent):
            threading.Event().wait(0.5)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
