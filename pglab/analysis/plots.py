"""Figures. They are drawn without pyplot, so they need no screen and change no global state."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from agents.errors import InputError
from agents.storage.archive import replacing
from pglab.curves import curves
from pglab.reproduction import BOOK, CHAPTER
from pglab.statistics import interquartile_mean

if TYPE_CHECKING:
    from pglab.analysis.comparison import Comparison
    from pglab.reproduction import Experiment

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999"]
BLUE, ORANGE, INK = COLOURS[0], COLOURS[1], "#222222"
X_LABELS = {"episode": "Training episode", "step": "Environment steps", "seconds": "Seconds"}


def two_panels(ratio: float) -> tuple[Figure, Axes, Axes]:
    figure = Figure(figsize=(11, 4.4), dpi=130, layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=[ratio, 1])
    for axes in left, right:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25, linewidth=0.6)
        axes.set_axisbelow(True)
    return figure, left, right


def label_curves(axes: Axes, x: str, log: bool = False) -> None:
    axes.set(xlabel=X_LABELS[x], ylabel="Return in training (sampled actions)")
    if log:
        axes.set_xscale("log")
    else:
        axes.set_xlim(left=0)
    if x == "step":
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def save_figure(figure: Figure, path: Path) -> None:
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"{path} should end in .png, .svg or .pdf")
    with replacing(path) as temporary:
        figure.savefig(temporary)


def experiment_figure(experiment: "Experiment") -> Figure:
    """The learning curve over the band of seeds, and the spread of test scores."""
    figure, left, right = two_panels(1.35)
    config = experiment.run.config
    verdict = experiment.verdict[1].partition(":")[0].rstrip(".")
    title = f"{verdict}: {config.agent} with the {config.preset} preset, on Acrobot-v1"
    figure.suptitle(title, fontweight="bold")
    _draw_learning(left, experiment)
    _draw_scores(right, experiment)
    return figure


def _draw_learning(axes: Axes, experiment: "Experiment") -> None:
    config = experiment.run.config
    x = "episode" if config.episodes else "step"
    if experiment.others:
        grid, returns = curves([run.episodes for run, _ in experiment.others], x)
        low, middle, high = np.percentile(returns, [5, 50, 95], axis=0)
        band = f"{len(returns)} other seeds: 5th to 95th percentile"
        axes.fill_between(grid, low, high, color=BLUE, alpha=0.2, linewidth=0, label=band)
        axes.plot(grid, middle, color=BLUE, linewidth=2, label="Their median")
    grid, (returns,) = curves([experiment.run.episodes], x)
    axes.plot(grid, returns, color=ORANGE, linewidth=1.2, label=f"This run (seed {config.seed})")
    axes.axhline(CHAPTER, color=INK, linestyle="--", linewidth=1, label=f"The chapter, {CHAPTER}")
    label_curves(axes, x)
    axes.set_title("Learning", loc="left")
    axes.legend(loc="lower right", frameon=False)


def _draw_scores(axes: Axes, experiment: "Experiment") -> None:
    test, scores = experiment.test, np.sort(experiment.scores)
    count = len(scores)
    # One row for each seed, from worst to best, with this run's on a row of its own below.
    if count:
        axes.plot(scores, np.arange(1, count + 1), "o", color=BLUE, ms=5, label="Other seeds")
    row = -max(0.08 * count, 0.5)
    error = test.mean - test.interval[0] if test.interval else 0.0
    label = f"This run, {test.mean:.1f}\n(95% interval)"
    axes.errorbar(test.mean, row, xerr=error, fmt="o", color=ORANGE, capsize=3, label=label)
    axes.axvline(CHAPTER, color=INK, linestyle="--", linewidth=1, label=f"The chapter, {CHAPTER}")
    axes.axvline(BOOK, color="#777777", linestyle=":", linewidth=1.2, label=f"The book, {BOOK}")
    actions = "greedy" if test.greedy else "sampled"
    axes.set(xlabel=f"Mean return of {len(test.returns):,} {actions} episodes", yticks=[])
    axes.set_ylabel("Seeds, ranked by score" if count else "")
    axes.set_ylim(2 * row, max(1.05 * count, count + 0.5) if count else 1.5)
    axes.spines["left"].set_visible(False)
    axes.set_title("Test", loc="left")
    axes.legend(loc="best", framealpha=1, edgecolor="none", fontsize=9)


def comparison_figure(comparison: "Comparison", against: str) -> Figure:
    """Each experiment's curve with the band of its seeds, and its final scores."""
    figure, left, right = two_panels(1.6)
    x, groups = {"steps": "step", "seconds": "seconds"}[against], comparison.groups
    lines, ends = [], []
    for row, group in enumerate(groups):
        colour, style = COLOURS[row % len(COLOURS)], ["-", "--", ":"][row // len(COLOURS)]
        grid, returns = curves(group.tables, x)
        ends.append(grid[-1])
        lines += left.plot(grid, interquartile_mean(returns, 0), color=colour, linestyle=style)
        low, high = np.percentile(returns, [5, 95], axis=0)
        left.fill_between(grid, low, high, color=colour, alpha=0.18, linewidth=0)
        right.plot(group.scores, np.full(len(group.scores), row + 0.2), "|", color=colour, ms=8)
        right.plot(group.iqm, row, "o", color=colour)
        if group.interval:
            right.plot(group.interval, [row, row], color=colour, linewidth=3, alpha=0.6)
    # Folders' names are only text: a dollar sign must not start a formula.
    names = [textwrap.fill(group.name, 24).replace("$", r"\$") for group in groups]
    label_curves(left, x, log=max(ends) > 20 * min(ends) > 0)  # or the short run would vanish
    left.set_title("Interquartile mean, and 5th to 95th percentile of seeds", loc="left", size=11)
    left.legend(lines, names, frameon=False, fontsize=9, ncols=1 + len(groups) // 8)
    right.set_yticks(range(len(groups)), names, fontsize=9)
    right.set(ylim=(len(groups) - 0.4, -0.6), xlabel="Return over the last tenth of training")
    right.set_title("IQM, its 95% interval, and each seed", loc="left", size=11)
    tasks = sorted({group.env or "a function's environment" for group in groups})
    figure.suptitle(textwrap.shorten(", ".join(tasks), 100), fontweight="bold", parse_math=False)
    return figure
