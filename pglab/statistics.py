"""Intervals and comparisons for scores."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

Interval = tuple[float, float]


def _t_interval(values: Sequence[float], added_variance: float) -> Interval | None:
    n = len(values)
    if n < 2:
        return None
    half = stats.t.ppf(0.975, n - 1) * np.std(values, ddof=1) * np.sqrt(added_variance + 1 / n)
    return float(np.mean(values) - half), float(np.mean(values) + half)


def confidence_interval(values: Sequence[float]) -> Interval | None:
    """Student's 95% interval for the mean. One value gives none."""
    return _t_interval(values, 0.0)


def prediction_interval(values: Sequence[float]) -> Interval | None:
    """Where 95% of further values would fall, if they are about normal."""
    return _t_interval(values, 1.0)
