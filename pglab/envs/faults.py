"""Telling an environment's exceptions from all others.

While an environment runs, the agent is between updates, so it is still fit to be saved. After any
other exception it may be half updated.
"""

import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import cloudpickle
import gymnasium as gym

from agents.errors import DivergedError, InputError

_MARK = "raised_by_environment"


def blame_environment(error: BaseException) -> None:
    # An attribute keeps the exception's type for the user's `except`, and survives pickling.
    vars(error)[_MARK] = True


def is_from_environment(error: BaseException) -> bool:
    return _MARK in vars(error)


@contextmanager
def environments_own() -> Iterator[None]:
    """Whatever this block raises leaves the agent fit to be saved."""
    try:
        yield
    except BaseException as error:
        blame_environment(error)
        raise


def details_of(error: Exception) -> str:
    """The traceback, unless the message says it all."""
    is_plain = isinstance(error, InputError | DivergedError | ChildProcessError)
    return "" if is_plain else "".join(traceback.format_exception(error))


def portable(error: Exception) -> Exception:
    """A copy that can be sent to another process, where it has no traceback of its own."""
    try:
        copy: Exception = cloudpickle.loads(cloudpickle.dumps(error))
    except Exception:  # a user's exception may hold anything, or take other arguments
        copy = RuntimeError(f"{type(error).__name__}: {error!s:.300}")
        vars(copy).update({_MARK: True} if is_from_environment(error) else {})
    if details := details_of(error):
        copy.add_note(f"In its worker process:\n{details}")
    return copy


def close_all(envs: Iterable[gym.Env[Any, Any]]) -> None:
    """Close every one, even if some fail to close."""
    earlier = sys.exception()
    try:
        with ExitStack() as stack:
            for env in envs:
                stack.callback(env.close)
    except Exception as error:
        if earlier is None or is_from_environment(earlier):
            blame_environment(error)
        raise
