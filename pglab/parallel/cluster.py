"""A Dask cluster that somebody else has started. This is only its client, and opens no port."""

import ipaddress
import logging
import pkgutil
import threading
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import CancelledError, Executor, Future
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from typing import Any, cast
from urllib.parse import urlsplit

from agents.errors import InputError
from pglab.envs.making import missing_extra
from pglab.parallel.engine import Stop, WorkerLostError, as_they_end, say
from pglab.parallel.full_workers import FullWorkers
from pglab.version import __version__

if not find_spec("distributed"):
    raise missing_extra("a scheduler", "dask")

import distributed

_SECONDS_TO_CONNECT = 5
_SECONDS_BETWEEN_COUNTS = 1.0
_TLS_VARIABLES = "DASK_DISTRIBUTED__COMM__TLS__CA_FILE, ..__CLIENT__CERT and ..__CLIENT__KEY"
_LOST = "the connection to the Dask scheduler is closed; what finished is saved"
_FULL = (
    "every Dask worker is out of memory, and has no nanny to restart it; what finished is saved, "
    "so start them again without --no-nanny, and resume"
)


class _Cancelled:
    """Dask cannot interrupt a task, but marks one that was cancelled or whose client has gone."""

    def is_set(self) -> bool:
        worker = distributed.get_worker()
        return bool(worker.state.tasks[worker.get_current_task()].state == "cancelled")


class DaskEngine:
    shares_disk = False
    stop: Stop = _Cancelled()

    def __init__(self, scheduler: Any) -> None:
        if not isinstance(scheduler, str | distributed.Client):
            raise InputError(f"scheduler is an address or a Dask client, not {scheduler!r:.60}")
        self._own = isinstance(scheduler, str)
        if self._own:  # its client would log a traceback beside each error that is reported here
            for part in "client", "batched":
                logging.getLogger(f"distributed.{part}").setLevel(logging.CRITICAL)
        self._client = cast(Any, _connect(scheduler) if self._own else scheduler)
        self._workers: dict[str, int] = {}
        self._counted = -_SECONDS_BETWEEN_COUNTS
        self._running: set[Future[Any]] = set()
        self._failure: str | None = None  # why this engine has given up
        self._full_workers = FullWorkers(self._client, self._give_up)
        try:
            self._executor = self._client.get_executor(pure=False)
            self._require_same_version()
        except BaseException:
            self.close()
            raise

    def size(self) -> int:
        return max(1, sum(self._threads().values()))

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        with self._connected():
            future: Future[Any] = self._executor.submit(function, *arguments)
        self._running.add(future)
        future.add_done_callback(self._running.discard)
        return future

    def ask_each(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        answers = {}
        with suppress(OSError):  # a lost scheduler is reported by the tasks themselves
            if self._client.status == "running":
                answers = self._client.run(function, *arguments, on_error="ignore")
        return list(answers.values())

    def hosts(self) -> dict[str, Executor]:
        while not (workers := self._threads()):
            time.sleep(0.1)
        return {name: self._client.get_executor(pure=False, workers=[name]) for name in workers}

    def missing(self, hosts: Collection[str]) -> set[str]:
        # Dask keeps a task for a named worker waiting, in case that worker comes back.
        return set(hosts) - set(self._threads())

    def result(self, future: Future[Any]) -> Any:
        try:
            return future.result()
        except distributed.KilledWorker:
            raise WorkerLostError("several Dask workers died on the same work") from None
        except CancelledError:
            raise ConnectionError(self._failure or _LOST) from None

    def close(self) -> None:
        self._full_workers.close()
        self._cancel()
        if self._own:
            self._client.close(timeout=_SECONDS_TO_CONNECT)

    def _give_up(self) -> None:
        self._failure = _FULL
        self._cancel()

    def _cancel(self) -> None:
        if self._client.status == "running":
            with suppress(OSError):
                for future in self._running.copy():
                    future.cancel()

    def _threads(self) -> dict[str, int]:
        if time.monotonic() > self._counted + _SECONDS_BETWEEN_COUNTS:
            with self._connected():
                self._workers, self._counted = self._client.nthreads(), time.monotonic()
        return self._workers

    def _require_same_version(self) -> None:
        """The scheduler unpickles tasks too, so it needs the package as much as the workers do."""
        ask = pkgutil.resolve_name, "pglab:__version__"
        try:
            with self._connected():
                found = {self._client.run_on_scheduler(*ask), *self._client.run(*ask).values()}
        except ImportError as error:
            raise InputError(f"install pglab on the scheduler and every worker: {error}") from None
        if others := found - {__version__}:
            raise InputError(f"the cluster has pglab {others.pop()}, not {__version__}")
        if not self._threads():
            say("the cluster has no workers yet; waiting for one")

    @contextmanager
    def _connected(self) -> Iterator[None]:
        if self._client.status != "running" or self._failure:
            raise ConnectionError(self._failure or _LOST)
        try:
            yield
        except OSError:
            raise ConnectionError(_LOST) from None


def _connect(address: str) -> Any:
    try:
        parts = urlsplit(address if "://" in address else f"tcp://{address}")
        valid = parts.scheme in ("tcp", "tls") and parts.hostname and parts.port
    except ValueError:
        valid = False
    if not valid:
        raise InputError(f"a scheduler's address is written tls://HOST:PORT, not {address!r:.60}")
    # Both ways, what travels is pickled, so whoever can pose as one end can run code on the other.
    if parts.scheme == "tcp" and not _is_loopback(str(parts.hostname)):
        raise InputError(f"{address} is neither encrypted nor authenticated; use tls://")
    security = distributed.Security()
    if parts.scheme == "tls" and not (security.tls_ca_file and security.tls_client_cert):
        raise InputError(f"{address} needs a certificate: set {_TLS_VARIABLES}")
    connection: Future[Any] = Future()

    def connect() -> None:
        try:
            options = {"timeout": _SECONDS_TO_CONNECT, "set_as_default": False}
            connection.set_result(distributed.Client(parts.geturl(), security=security, **options))
        except Exception as error:
            connection.set_exception(error)

    # In a thread, since Dask waits for ever on a port that accepts and then says nothing.
    threading.Thread(target=connect, daemon=True).start()
    list(as_they_end([connection], _SECONDS_TO_CONNECT + 2))
    try:
        return connection.result(timeout=0)
    except Exception as error:
        cause = str(error.__cause__ or error).rpartition(">: ")[2] or "no answer"
        raise ConnectionError(f"cannot reach the scheduler at {address}: {cause:.200}") from None


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"
