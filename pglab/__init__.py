"""The workbench. Each verb of the `pglab` command is a function of the same name here.

Names load on first use, so that `--help` and the like answer at once. This table is for users:
the package's own modules import each name from where it is defined.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pglab.version import __version__ as __version__

if TYPE_CHECKING:
    from pglab.analysis.comparison import compare
    from pglab.analysis.evaluation import evaluate
    from pglab.analysis.watching import watch
    from pglab.course.grading import grade as grade
    from pglab.exporting.export import export
    from pglab.listing import listing
    from pglab.model_based.beam import BeamSearchAgent
    from pglab.model_based.fitted_value import FittedValueAgent
    from pglab.model_based.guided import GuidedPolicyAgent
    from pglab.resuming import resume
    from pglab.runs.folder import Run, load_agent
    from pglab.runtime import configure
    from pglab.sweeps.sweep import sweep
    from pglab.training.planning import plan
    from pglab.training.train import train

    list = listing

_SOURCES = {
    "BeamSearchAgent": "model_based.beam.BeamSearchAgent",
    "FittedValueAgent": "model_based.fitted_value.FittedValueAgent",
    "GuidedPolicyAgent": "model_based.guided.GuidedPolicyAgent",
    "Run": "runs.folder.Run",
    "compare": "analysis.comparison.compare",
    "configure": "runtime.configure",
    "evaluate": "analysis.evaluation.evaluate",
    "export": "exporting.export.export",
    "grade": "course.grading.grade",
    "list": "listing.listing",
    "load_agent": "runs.folder.load_agent",
    "plan": "training.planning.plan",
    "resume": "resuming.resume",
    "sweep": "sweeps.sweep.sweep",
    "train": "training.train.train",
    "watch": "analysis.watching.watch",
}

# Without `list`, which a star import must not put in place of Python's own.
__all__ = [
    "BeamSearchAgent",
    "FittedValueAgent",
    "GuidedPolicyAgent",
    "Run",
    "compare",
    "configure",
    "evaluate",
    "export",
    "grade",
    "load_agent",
    "plan",
    "resume",
    "sweep",
    "train",
    "watch",
]


def __getattr__(name: str) -> Any:
    if name not in _SOURCES:
        raise AttributeError(f"module 'pglab' has no attribute {name!r}")
    module, attribute = _SOURCES[name].rsplit(".", 1)
    return getattr(import_module(f"pglab.{module}"), attribute)


def __dir__() -> Any:
    return [*_SOURCES]
