"""Which of an agent's methods are the user's own, and what those methods refer to."""

import dis
import inspect
from collections.abc import Callable, Iterable, Iterator
from types import CodeType
from typing import Any

# The classes whose `decide`, `learn` and so on the loops know, and so may do without.
_STOCK = {
    ("agents.base", "Agent"),
    ("agents.networks.learner", "Learner"),
    ("agents.networks.builder", "Builder"),
    ("agents.a2c", "AdvantageActorCriticAgent"),
}


def overridden(agent: Any, *methods: str) -> list[str]:
    """Those of `methods` that an agent, or a class, does not take from the library."""
    return [name for name in methods if not _is_stock(getattr(agent, name, None), name)]


def _is_stock(method: Any, name: str) -> bool:
    function = getattr(method, "__func__", method)
    if not inspect.isfunction(function):
        return False
    owner, _, own = function.__code__.co_qualname.rpartition(".")
    return own == name and (function.__globals__.get("__name__"), owner) in _STOCK


def is_the_librarys(cls: type) -> bool:
    return cls.__module__.partition(".")[0] in ("agents", "pglab")


def accepted(function: Callable[..., Any], names: Iterable[str]) -> list[str]:
    """Those of `names` that `function` takes as keyword arguments."""
    parameters = inspect.signature(function).parameters
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    return [name for name in names if takes_any or name in parameters]


def takes(function: Callable[..., Any], name: str) -> bool:
    """Whether `function` names this parameter itself."""
    try:
        return name in inspect.signature(function).parameters
    except ValueError:  # a built-in function may have no signature
        return False


def names_reached(classes: Iterable[type], *methods: str) -> set[str]:
    """Every attribute name that `methods` mention, and that the methods they call mention."""
    namespaces = [vars(cls) for cls in classes]
    reached, waiting = set(methods), list(methods)
    while waiting:
        name = waiting.pop()
        for member in (namespace[name] for namespace in namespaces if name in namespace):
            function = inspect.unwrap(getattr(member, "fget", member))  # a property's getter
            if inspect.isfunction(function):
                new = set(_mentioned(function.__code__)) - reached
                reached |= new
                waiting += new
    return reached


def _mentioned(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _mentioned(inner)


def users_classes(cls: type) -> list[type]:
    return [base for base in cls.__mro__[:-1] if not is_the_librarys(base)]


def decides_by_itself(cls: type) -> bool:
    """Whether its `decide` draws an action as the chapter's does, and never reaches `choose`."""
    if not overridden(cls, "decide"):
        return False
    names = names_reached(users_classes(cls), "decide")
    return not _calls_parent(cls, "decide") and "choose" not in names


def draws_its_own_noise(cls: Any) -> str | None:
    """The user's method, if there is one, that does without the noise that the agent draws."""
    if decides_by_itself(cls):
        return "decide"
    own = [name for base in users_classes(cls) for name in vars(base)]
    if "choose" in own and not _calls_parent(cls, "choose"):
        return "choose"
    if "act" in own and not _reads_argument(cls.act, 2):
        return "act"
    return None


def _reads_argument(function: Callable[..., Any], place: int) -> bool:
    code = inspect.unwrap(function).__code__
    if code.co_argcount <= place:
        return True  # it has only *args, which it will pass on
    name = code.co_varnames[place]
    # From Python 3.13, one instruction may load two variables.
    return any(
        step.opname.startswith(("LOAD_FAST", "LOAD_DEREF", "LOAD_CLOSURE"))
        and name in (step.argval if isinstance(step.argval, tuple) else [step.argval])
        for step in dis.get_instructions(code)
    )


def learns_by_itself(cls: type) -> bool:
    """Whether its `learn` trains the networks as the chapter's does, and never reaches `update`."""
    if not overridden(cls, "learn"):
        return False
    names = names_reached(users_classes(cls), "learn")
    trains = names & {"fit", "train_on_batch", "GradientTape"}
    updates = _calls_parent(cls, "learn") or names & {"learn_from", "update", "train_step"}
    return bool(trains) and not updates


def replaces_update(cls: type) -> bool:
    """Whether it has an `update` that goes through the samples itself, not by its parent's."""
    own = users_classes(cls)
    return "for_each_minibatch" in names_reached(own, "update") or any(
        "update" in vars(base) and not _calls_parent(base, "update") for base in own
    )


def _calls_parent(cls: type, method: str) -> bool:
    own = next(vars(base)[method] for base in cls.__mro__ if method in vars(base))
    return inspect.isfunction(own) and method in _mentioned(inspect.unwrap(own).__code__)
