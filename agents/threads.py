"""TensorFlow's threads: one is fastest for small networks, and more for wide ones and images."""

import os
import sys
from contextlib import suppress

import psutil

from agents.settings import Settings

VARIABLE = "TF_NUM_INTRAOP_THREADS"
# The variables that can change TensorFlow's arithmetic, down to its rounding.
NUMERICS = ("XLA_FLAGS", "TF_ENABLE_ONEDNN_OPTS", VARIABLE, "TF_NUM_INTEROP_THREADS")

_PRODUCTS_FOR_A_THREAD = 4_000_000  # in one layer. With fewer, a thread gains little.

_chosen_here = False


def start_with_one() -> None:
    """Unless the user has chosen a number."""
    global _chosen_here
    if VARIABLE not in os.environ:
        os.environ[VARIABLE], _chosen_here = "1", True


def suit(settings: Settings, sees_images: bool) -> None:
    """Raise what `start_with_one` chose. TensorFlow reads it once, as it first computes."""
    count = len(allowed_cores())
    if not sees_images:
        count = min(count, settings.products // _PRODUCTS_FOR_A_THREAD)
    if count < 2 or not _chosen_here or os.environ.get(VARIABLE) != "1":
        return
    with suppress(RuntimeError):  # it has computed already, and its workers must be as it is
        if tf := sys.modules.get("tensorflow"):
            tf.config.threading.set_intra_op_parallelism_threads(count)
        os.environ[VARIABLE] = str(count)


def allowed_cores() -> list[int]:
    allowed = getattr(psutil.Process(), "cpu_affinity", None)  # macOS has none
    return list(allowed() if allowed else range(os.cpu_count() or 1))


def keep() -> None:
    """The number is now someone else's choice."""
    global _chosen_here
    _chosen_here = False
