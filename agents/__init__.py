"""Policy-gradient agents in Keras, one file to an algorithm.

Classes load on first use, so `agents.settings` and `agents.errors` cost no TensorFlow import.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from agents.errors import DivergedError, InputError

if TYPE_CHECKING:
    from agents.a2c import AdvantageActorCriticAgent
    from agents.base import Agent
    from agents.saving import load

AGENT_MODULES = {
    "AdvantageActorCriticAgent": "a2c",
}
_MODULES = {**AGENT_MODULES, "Agent": "base", "load": "saving"}

__all__ = [
    "AdvantageActorCriticAgent",
    "Agent",
    "DivergedError",
    "InputError",
    "load",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'agents' has no attribute {name!r}")
    return getattr(import_module(f"agents.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
