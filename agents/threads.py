"""TensorFlow's threads: small networks are fastest on one, and convolutions on all."""

import os
import sys
from contextlib import suppress

import psutil

VARIABLE = "TF_NUM_INTRAOP_THREADS"

_chosen_here = False


def start_with_one() -> None:
    """Unless the user has chosen a number."""
    global _chosen_here
    if VARIABLE not in os.environ:
        os.environ[VARIABLE], _chosen_here = "1", True


def use_all() -> None:
    """Raise what `start_with_one` chose. TensorFlow reads it once, as it first computes."""
    if not _chosen_here or os.environ.get(VARIABLE) != "1":
        return
    cores = len(allowed_cores())
    with suppress(RuntimeError):  # it has computed already, and its workers must be as it is
        if tf := sys.modules.get("tensorflow"):
            tf.config.threading.set_intra_op_parallelism_threads(cores)
        os.environ[VARIABLE] = str(cores)


def allowed_cores() -> list[int]:
    allowed = getattr(psutil.Process(), "cpu_affinity", None)  # macOS has none
    return list(allowed() if allowed else range(os.cpu_count() or 1))


def keep() -> None:
    """The number is now someone else's choice."""
    global _chosen_here
    _chosen_here = False
