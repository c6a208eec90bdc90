"""Classes and functions by their full names, `module:name`, which is how files refer to them.

A name in a file can only choose among the things that this process already has. Only `imported`
imports, and it is called only with a name that the user typed.
"""

import inspect
import pkgutil
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from typing import Any

from agents.errors import InputError
from agents.settings.common import CNN

# Every agent class that this process has defined, oldest first.
DEFINED: list[type] = []
BODIES: dict[str, Callable[..., Any]] = {}  # those that the user has handed to an agent


def full_name(thing: Any) -> str:
    return f"{thing.__module__}:{thing.__qualname__}"


def imported(name: str) -> Any:
    """What `module:name` stands for."""
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise InputError(f"cannot import {name}: {error}") from None
    except ValueError as error:
        if "invalid format" not in str(error):
            raise  # a fault in the module itself, whose author wants the traceback
        raise InputError(f"{name!r} should be written module:name") from None


def subclasses(base: type) -> Iterator[type]:
    """`base` and every class that has been derived from it."""
    yield base
    children: list[type] = base.__subclasses__()
    for cls in children:
        yield from subclasses(cls)


def among(name: str, candidates: Iterable[Any]) -> Any:
    """The last of the candidates that has this full name, or None."""
    module, _, own = name.rpartition(":")
    namesakes = [c for c in candidates if getattr(c, "__qualname__", None) == own]
    exact = [c for c in namesakes if c.__module__ == module]
    # A file's module is called __main__ while it runs as a script, and otherwise by its name.
    scripted = [c for c in namesakes if "__main__" in (module, c.__module__)]
    return next(reversed(exact or scripted), None)


def body_name(body: Any) -> str:
    """The name that settings hold for a body. A name stays as it is, and imports nothing."""
    if isinstance(body, str):
        return body
    if not inspect.isfunction(body):
        raise InputError(
            f"a body is a function that takes Keras inputs and makes new layers, not {body!r:.60}; "
            "to use a model, build or load it inside such a function"
        )
    name = full_name(body)
    if "<" in name:  # lambdas, and functions that one function made, can differ under one name
        numbered = (f"{name}#{n}" if n > 1 else name for n in count(1))
        name = next(free for free in numbered if BODIES.get(free, body) is body)
    BODIES[name] = body
    return name


def import_body(name: str) -> str:
    """Make a body known that the user has named as `module:name`. Returns its full name."""
    if name == CNN:
        return name
    return body_name(known_body(name) or (imported(name) if ":" in name else find_body(name)))


def known_body(name: str) -> Callable[..., Any] | None:
    """A body that the user has given, or has registered with Keras."""
    registered = sys.modules["keras"].saving.get_custom_objects() if "keras" in sys.modules else {}
    functions = {key: f for key, f in registered.items() if inspect.isfunction(f)}
    found: Callable[..., Any] | None = BODIES.get(name) or functions.get(name)
    return found or among(name.partition("#")[0], [*functions.values(), *BODIES.values()])


def find_body(name: str) -> Callable[..., Any]:
    if body := known_body(name):
        return body
    raise InputError(
        f"the body {name} is not known here; import it, with the decorator "
        f"keras.saving.register_keras_serializable, or on the command line add --body {name}"
    )
