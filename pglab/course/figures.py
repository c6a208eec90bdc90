"""The notebooks' figure style, and the kinds of plot that recur in them."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.rcsetup import cycler
from numpy.typing import ArrayLike

from agents.experience.spaces import Array
from pglab.analysis.plots import COLOURS, INK
from pglab.runs.folder import Run


def use_style() -> None:
    """Set matplotlib's defaults, and NumPy's printing, for the rest of the process."""
    plt.rc("figure", dpi=100)
    plt.rc("font", size=10)
    plt.rc("axes", prop_cycle=cycler(color=COLOURS), grid=True, axisbelow=True)
    plt.rc("axes", titlelocation="left", titlesize=11)
    plt.rc("axes.spines", top=False, right=False)
    plt.rc("grid", alpha=0.25, linewidth=0.6)
    plt.rc("legend", frameon=False, fontsize=9)
    plt.rc("lines", linewidth=1.8)
    np.set_printoptions(precision=3, suppress=True)


def panels(count: int = 1, height: float = 3.6, **options: Any) -> Any:
    """A new figure's axes: one, or a row of `count`."""
    width = 7.0 if count == 1 else 10.0
    return plt.subplots(1, count, figsize=(width, height), layout="constrained", **options)[1]


def legend_below(*axes: Axes, columns: int = 4) -> None:
    """One legend for these axes, under the figure, where it can hide nothing."""
    entries: dict[str, Any] = {}
    for panel in axes:
        handles, labels = panel.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
    figure: Any = axes[0].figure
    figure.legend(list(entries.values()), list(entries), loc="outside lower center", ncols=columns)


def bars(axes: Axes, names: Sequence[str], series: Mapping[str, ArrayLike]) -> None:
    """For each name, one bar from each series."""
    width = 0.8 / len(series)
    for i, (label, values) in enumerate(series.items()):
        places = np.arange(len(names)) + (i + 0.5) * width - 0.4
        axes.bar(places, np.ravel(values), width, label=label)
    axes.set_xticks(range(len(names)), names)
    axes.axhline(0, color=INK, linewidth=0.8)
    axes.grid(axis="x", visible=False)


def returns_by_step(study: Run, points: int = 25) -> tuple[Array, Array]:
    """(thousands of steps, [seeds, points]): the mean return in each stretch of training.

    The stretches are few, since episodes that run side by side end in bursts, the shortest first.
    """
    tables = [run.episodes for run in study.runs]
    edges = np.linspace(0, study.config.steps or min(t["step"][-1] for t in tables), points + 1)
    middles, rows = (edges[:-1] + edges[1:]) / 2, []
    for table in tables:
        counts = np.histogram(table["step"], edges)[0]
        sums = np.histogram(table["step"], edges, weights=table["return"])[0]
        seen = counts > 0
        rows.append(np.interp(middles, middles[seen], sums[seen] / counts[seen]))
    return middles / 1000, np.array(rows)


def band(axes: Axes, x: ArrayLike, runs: ArrayLike, label: str, colour: str | None = None) -> None:
    """The median of `runs`, [seeds, x], in a band from the lowest seed to the highest."""
    low, middle, high = np.percentile(np.asarray(runs, float), [0, 50, 100], axis=0)
    (line,) = axes.plot(x, middle, label=label, color=colour)
    axes.fill_between(x, low, high, color=line.get_color(), alpha=0.18, linewidth=0)


def dots(
    axes: Axes, groups: Mapping[str, ArrayLike], middle: Any = np.median, name: str = "Median"
) -> None:
    """A row for each group, with a dot for each value and a bar, called `name`, at its `middle`."""
    for row, group in enumerate(groups.values()):
        values = np.asarray(group, float)
        offsets = np.linspace(-0.2, 0.2, len(values))  # so that equal values all show
        axes.plot(values, row + offsets, "o", ms=4.5, alpha=0.8, color=COLOURS[row % len(COLOURS)])
        axes.vlines(middle(values), row - 0.32, row + 0.32, color=INK, linewidth=1.5)
    axes.plot([], [], "|", color=INK, ms=12, mew=1.5, label=name)
    axes.set_yticks(range(len(groups)), list(groups))
    axes.set_ylim(len(groups) - 0.4, -0.6)
    axes.locator_params(axis="x", nbins=5)
    axes.grid(axis="y", visible=False)
