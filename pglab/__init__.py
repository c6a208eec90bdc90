"""The workbench: train, resume, evaluate, compare, watch and export agents.

Names load on first use, so that `--help` and the like answer at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pglab.evaluation import evaluate
    from pglab.runs import Run, load_agent
    from pglab.runtime import configure
    from pglab.training import plan, train

__version__ = "0.1.0"

_MODULES = {
    "Run": "runs",
    "configure": "runtime",
    "evaluate": "evaluation",
    "load_agent": "runs",
    "plan": "training",
    "train": "training",
}

__all__ = ["Run", "configure", "evaluate", "load_agent", "plan", "train"]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'pglab' has no attribute {name!r}")
    return getattr(import_module(f"pglab.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return list(_MODULES)
