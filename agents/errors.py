"""The errors that a user can act on. Commands print these without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches

from pydantic import ValidationError

from agents.memory_limits import own_limits, shared_limits, tightest


class InputError(ValueError):
    """A setting, a file or an environment's output that cannot be used."""


class DivergedError(FloatingPointError):
    """The networks have left the finite numbers. Its argument says where."""

    def __str__(self) -> str:
        return (
            f"training diverged: {self.args[0]} is not finite; "
            "lower the learning rate, or normalise rewards and observations"
        )


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a misspelt name, with the nearest real one."""
    by_lower_case = {option.lower(): option for option in known}
    nearest = get_close_matches(name.lower(), by_lower_case, n=1)
    if nearest:
        return InputError(f"unknown {kind} {name!r}; did you mean {by_lower_case[nearest[0]]!r}?")
    choices = f"; choose from {', '.join(by_lower_case.values())}"
    return InputError(f"unknown {kind} {name!r}{choices if 0 < len(by_lower_case) < 20 else ''}")


def invalid(error: ValidationError) -> InputError:
    """A failed validation, as one line."""
    first = error.errors()[0]
    where = ".".join(map(str, first["loc"]))
    if first["type"] == "missing":
        return InputError(f"{where} is missing")
    problem = first["msg"].removeprefix("Value error, ").replace("Input should", "should")
    if first["type"] == "value_error":
        return InputError(f"{where}: {problem}" if where else problem)
    return InputError(f"{where} {problem}, not {first['input']!r:.60}".strip())


def require_memory(size: float, what: str, *, elsewhere: bool = False) -> None:
    """Refuse `size` more bytes if they cannot fit, before the allocator finds out the slow way.

    They are for this process, or with `elsewhere`, for processes that it will start.
    """
    limit = tightest(shared_limits() if elsewhere else shared_limits() + own_limits())
    if size > limit.free:
        raise InputError(limit.refusal(size, what))
