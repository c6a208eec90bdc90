"""What happens around an agent's `__init__`, whoever wrote it.

The chapter's `__init__` calls no parent and knows nothing of seeds or settings. So that it still
makes a whole agent, whatever it leaves undone is done here.
"""

import inspect
import random
import threading
from abc import ABCMeta
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from agents.errors import InputError
from agents.networks.building import in_float32, with_body
from agents.subclassing.overrides import accepted

_BUILDING = threading.RLock()


@dataclass
class Order:
    """What the caller asked for. The agent keeps it, to be built again from."""

    env: Any
    arguments: dict[str, Any]  # all else that `__init__` was given, by name
    extra: dict[str, Any]  # the seed and the settings, where `__init__` has no place for them
    stored: Mapping[str, Any] | None = None  # a whole set of settings, which wins over any others
    assigned: dict[str, Any] = field(default_factory=dict)  # settings such as `self.gamma = gamma`
    calls_parent: bool = True


class AgentType(ABCMeta):
    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        taken = {name: kwargs.pop(name) for name in accepted(cls, list(kwargs))}
        return _construct(cls, args, taken, kwargs)

    @property
    def __signature__(cls) -> inspect.Signature:
        """`help` and editors show the class's own arguments, not those of `__call__`."""
        signature = inspect.signature(cls.__init__)  # type: ignore[misc]
        return signature.replace(parameters=list(signature.parameters.values())[1:])


def rebuild(
    cls: Any,
    env: Any,
    settings: Mapping[str, Any],
    seed: int,
    arguments: Mapping[str, Any] | None = None,
) -> Any:
    """An agent with exactly these settings and this seed, whatever arguments its class takes."""
    known = {**settings, "seed": seed}
    named = {name: known[name] for name in inspect.signature(cls).parameters if name in known}
    return _construct(cls, (env,), {**named, **(arguments or {})}, {"seed": seed}, settings)


def chosen_by_class(cls: Any, env: Any) -> dict[str, Any]:
    """The settings that a class's own `__init__` chooses when it is given none."""
    defaults = cls.settings_class().model_dump()
    required = [n for n, p in inspect.signature(cls).parameters.items() if p.default is p.empty]
    needed = {name: defaults[name] for name in required if name in defaults}
    chosen = _construct(cls, (env,), needed, {"seed": 0}).given_settings
    if chosen.get("gamma") == defaults["gamma"]:  # it is always passed on, chosen or not
        del chosen["gamma"]
    return {name: value for name, value in chosen.items() if name not in needed}


def _construct(
    cls: Any,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    extra: dict[str, Any],
    stored: Mapping[str, Any] | None = None,
) -> Any:
    signature = inspect.signature(cls)
    try:
        signature.bind(*args, **kwargs)
    except TypeError as error:
        if "seed" not in extra:
            raise
        raise InputError(f"{cls.__name__} cannot be built from its settings: {error}") from None
    places = [n for n, p in signature.parameters.items() if p.kind is p.POSITIONAL_OR_KEYWORD]
    places = places or ["env"]
    arguments = {**dict(zip(places, args, strict=False)), **kwargs}
    agent = cls.__new__(cls)
    vars(agent)["_order"] = Order(arguments.pop(places[0], None), arguments, extra, stored)
    with _building(extra.get("seed", kwargs.get("seed"))):
        vars(agent)["build_network"] = with_body(agent, agent.build_network)
        agent.__init__(*args, **kwargs)
        agent.finish_construction()
        del agent.build_network
    agent._order.env = None  # a saved or copied agent must not hold the environment
    return agent


@contextmanager
def _building(seed: Any) -> Iterator[None]:
    """Keras seeds a new layer from Python's `random`, so that is seeded here, and put back."""
    with _BUILDING, in_float32():
        state = random.getstate()
        random.seed(int(seed) if isinstance(seed, int | np.integer) else None)
        try:
            yield
        finally:
            random.setstate(state)
