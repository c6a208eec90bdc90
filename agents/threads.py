"""TensorFlow's threads: small networks are fastest on one, and convolutions on all."""

import os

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
    if _chosen_here and os.environ.get(VARIABLE) == "1":
        allowed = getattr(psutil.Process(), "cpu_affinity", None)  # macOS has none
        os.environ[VARIABLE] = str(len(allowed()) if allowed else os.cpu_count())


def keep() -> None:
    """The number is now someone else's choice."""
    global _chosen_here
    _chosen_here = False
