"""Telling an environment's exceptions from all others.

While an environment runs, the agent is between updates, so it is still fit to be saved. After any
other exception it may be half updated.
"""

import sys
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

import gymnasium as gym

_MARK = "raised_by_environment"


def blame_environment(error: BaseException) -> None:
    # An attribute keeps the exception's type for the user's `except`, and survives pickling.
    vars(error)[_MARK] = True


def is_from_environment(error: BaseException) -> bool:
    return _MARK in vars(error)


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
