"""The signals that ask a run to stop: Ctrl-C, a scheduler's SIGTERM and a terminal's SIGHUP."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from pglab.text import tell

ENDINGS = [signal.Signals[name] for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
# A signal that is sent to a process and to its group arrives twice, and means one request.
_SECONDS_BETWEEN_REQUESTS = 2


class Terminated(SystemExit):
    """Ends the process with a signal's usual status, once everything has been saved and closed."""


class _Handler:
    def __init__(self, respond: Callable[[int], None]) -> None:
        self._respond, self._process = respond, os.getpid()
        self._deaf_until = 0.0

    def __call__(self, number: int, _: object) -> None:
        if number == signal.SIGINT:
            self._respond(number)
        elif os.getpid() != self._process:  # an environment's own process, which forked from this
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        elif time.monotonic() >= self._deaf_until:
            self._deaf_until = time.monotonic() + _SECONDS_BETWEEN_REQUESTS
            self._respond(number)


@contextmanager
def handling(respond: Callable[[int], None], ctrl_c: bool) -> Iterator[None]:
    """Call `respond` on these signals, unless the program handles them itself, or ignores them."""
    numbers = [signal.SIGINT] if ctrl_c else []
    for number in ENDINGS:
        current = signal.getsignal(number)
        if current == signal.SIG_DFL or isinstance(current, _Handler):
            numbers.append(number)
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():  # no other may set a handler
            handler = _Handler(respond)
            for number in numbers:
                stack.callback(signal.signal, number, signal.signal(number, handler))
        yield


def interruption(number: int, saved: str = "") -> BaseException:
    """The exception that a signal stands for. `saved` says what was saved, and where."""
    if number == signal.SIGINT:
        return KeyboardInterrupt(f"interrupted; {saved}" if saved else "")
    if saved:  # Python prints nothing for an exit with a status
        tell(f"stopped by {signal.Signals(number).name}; {saved}")
    return Terminated(128 + number)


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """Let SIGTERM and SIGHUP unwind the program as Ctrl-C does, so that its workers can save."""

    def unwind(number: int) -> None:
        raise interruption(number)

    with handling(unwind, ctrl_c=False):
        yield


@contextmanager
def saying_on_interruption(saved: str) -> Iterator[None]:
    """Add to an interruption what has been saved."""
    try:
        yield
    except KeyboardInterrupt:
        raise interruption(signal.SIGINT, saved) from None
    except Terminated as ending:
        raise interruption(int(ending.code or 0) - 128, saved) from None


def leave_endings_to_parent() -> None:
    """For a worker process: its parent gets the same signal, and then asks it to save and stop."""
    for number in ENDINGS:
        signal.signal(number, _Handler(lambda _: None))
