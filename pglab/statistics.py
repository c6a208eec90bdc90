"""Intervals and comparisons for scores."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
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


def interquartile_mean(values: ArrayLike, axis: int = -1) -> Any:
    """The mean of the middle half, which one failed seed cannot drag down."""
    return stats.trim_mean(np.asarray(values), 0.25, axis=axis)


def chance_to_beat(first: Any, second: Any, axis: int = -1) -> Any:
    """The chance that a run of `first` scores above a run of `second`, with ties as half."""
    n, m = np.shape(first)[axis], np.shape(second)[axis]
    return stats.mannwhitneyu(first, second, axis=axis, method="asymptotic").statistic / (n * m)


def bootstrap_interval(statistic: Callable[..., Any], *samples: Sequence[float]) -> Interval:
    """The 95% percentile interval, from resampling each of `samples` by itself.

    With few values the plain interval is too narrow, so it is widened as Student's t would be.
    """
    fewest = min(map(len, samples))
    level = 2 * stats.norm.cdf(stats.t.ppf(0.975, max(fewest - 1, 2))) - 1
    interval = stats.bootstrap(
        samples,
        statistic,
        n_resamples=2000,
        batch=100,
        confidence_level=level,
        method="percentile",
        rng=np.random.default_rng(0),
    ).confidence_interval
    return float(interval.low), float(interval.high)


def differ(first: Sequence[float], second: Sequence[float]) -> bool:
    """Whether the Mann-Whitney test tells two sets of scores apart, at the 5% level."""
    return bool(stats.mannwhitneyu(first, second).pvalue < 0.05)
