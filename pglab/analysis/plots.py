"""Figures. They are drawn without pyplot, so they need no screen and change no global state."""

import textwrap
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from agents.errors import InputError
from agents.storage.archive import replacing
from pglab.analysis.groups import Group
from pglab.analysis.lettering import fonts_for, without
from pglab.analysis.scores import Evaluation
from pglab.curves import curves
from pglab.runs.folder import Run
from pglab.statistics import interquartile_mean

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999"]
BLUE, ORANGE, INK = COLOURS[0], COLOURS[1], "#222222"
X_LABELS = {"episode": "Training episode", "step": "Environment steps", "seconds": "Seconds"}


def panels(*widths: float) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(2 + 4.5 * len(widths), 4.4), dpi=130, layout="constrained")
    row = list(figure.subplots(1, len(widths), width_ratios=widths))
    for axes in row:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25, linewidth=0.6)
        axes.set_axisbelow(True)
    return figure, row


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


def experiment_figure(
    title: str,
    run: Run,
    test: Evaluation,
    others: list[tuple[Run, Evaluation]],
    chapter: float,
    book: float,
) -> Figure:
    """The learning curve over the band of seeds, and the spread of test scores."""
    figure, (left, right) = panels(1.35, 1)
    figure.suptitle(title, fontweight="bold")
    _draw_learning(left, run, [other for other, _ in others], chapter)
    _draw_scores(right, test, sorted(other.mean for _, other in others), chapter, book)
    return figure


def _draw_learning(axes: Axes, run: Run, others: list[Run], chapter: float) -> None:
    config = run.config
    x = "episode" if config.episodes else "step"
    if others:
        grid, returns = curves([other.episodes for other in others], x)
        low, middle, high = np.percentile(returns, [5, 50, 95], axis=0)
        band = f"{len(returns)} other seeds: 5th to 95th percentile"
        axes.fill_between(grid, low, high, color=BLUE, alpha=0.2, linewidth=0, label=band)
        axes.plot(grid, middle, color=BLUE, linewidth=2, label="Their median")
    grid, (returns,) = curves([run.episodes], x)
    axes.plot(grid, returns, color=ORANGE, linewidth=1.2, label=f"This run (seed {config.seed})")
    axes.axhline(chapter, color=INK, linestyle="--", linewidth=1, label=f"The chapter, {chapter}")
    label_curves(axes, x)
    axes.set_title("Learning", loc="left")
    axes.legend(loc="lower right", frameon=False)


def _draw_scores(
    axes: Axes, test: Evaluation, scores: list[float], chapter: float, book: float
) -> None:
    count = len(scores)
    # One row for each seed, from worst to best, with this run's on a row of its own below.
    if count:
        axes.plot(scores, np.arange(1, count + 1), "o", color=BLUE, ms=5, label="Other seeds")
    row = -max(0.08 * count, 0.5)
    error = test.mean - test.interval[0] if test.interval else 0.0
    label = f"This run, {test.mean:.1f}\n(95% interval)"
    axes.errorbar(test.mean, row, xerr=error, fmt="o", color=ORANGE, capsize=3, label=label)
    axes.axvline(chapter, color=INK, linestyle="--", linewidth=1, label=f"The chapter, {chapter}")
    axes.axvline(book, color="#777777", linestyle=":", linewidth=1.2, label=f"The book, {book}")
    actions = "greedy" if test.greedy else "sampled"
    axes.set(xlabel=f"Mean return of {len(test.returns):,} {actions} episodes", yticks=[])
    axes.locator_params(axis="x", nbins=5)  # more labels than this run into each other
    axes.set_ylabel("Seeds, ranked by score" if count else "")
    axes.set_ylim(2 * row, max(1.05 * count, count + 0.5) if count else 1.5)
    axes.spines["left"].set_visible(False)
    axes.set_title("Test", loc="left")
    axes.legend(loc="best", framealpha=1, edgecolor="none", fontsize=9)


def comparison_figure(groups: list[Group], against: str) -> Figure:
    """Each experiment's curve with the band of its seeds, and its final scores."""
    is_evaluated = any(group.evaluations for group in groups)
    figure, (left, *middle, right) = panels(*[1.6] * (1 + is_evaluated), 1)
    x = {"steps": "step", "seconds": "seconds"}[against]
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
    tasks = ", ".join(sorted({group.env or "a function's environment" for group in groups}))
    fonts, missing = fonts_for(tasks + "".join(group.name for group in groups))
    names = [_label(group.name, row, missing) for row, group in enumerate(groups)]
    label_curves(left, x, log=max(ends) > 20 * min(ends) > 0)  # or the short run would vanish
    left.set_title("Interquartile mean, and 5th to 95th percentile of seeds", loc="left", size=11)
    font = {"family": fonts, "size": 9}
    left.legend(lines, names, frameon=False, prop=font, ncols=1 + len(groups) // 8)
    for axes in middle:
        drawn = {
            f"{name} ({group.evaluated_on})": _draw_evaluations(axes, group, x, line)
            for name, group, line in zip(names, groups, lines, strict=True)
            if group.evaluations
        }
        label_curves(axes, x, log=left.get_xscale() == "log")
        axes.set_ylabel("Mean return in evaluation")
        axes.set_title("Evaluations: interquartile mean, and each seed", loc="left", size=11)
        axes.legend(drawn.values(), drawn, frameon=False, prop=font)
    right.set_yticks(range(len(groups)), names, fontproperties=font)
    right.set(ylim=(len(groups) - 0.4, -0.6), xlabel="Return over the last tenth of training")
    right.set_title("IQM, its 95% interval, and each seed", loc="left", size=11)
    title = textwrap.shorten(without(tasks, missing), 100)
    figure.suptitle(title, fontweight="bold", fontfamily=fonts, parse_math=False)
    return figure


def _draw_evaluations(axes: Axes, group: Group, x: str, like: Line2D) -> Line2D:
    colour, tables = like.get_color(), group.evaluations
    for table in tables:
        axes.plot(table[x], table["return"], color=colour, linewidth=0.7, alpha=0.3)
    grid = min((table[x] for table in tables), key=max)  # as far as all of the seeds go
    returns = [np.interp(grid, table[x], table["return"]) for table in tables]
    middle = interquartile_mean(np.array(returns), 0)
    return axes.plot(grid, middle, color=colour, ls=like.get_linestyle(), marker="o", ms=3)[0]


def _label(name: str, row: int, missing: set[str]) -> str:
    """A folder's name or, if no installed font can draw it, its place in the printed table."""
    if missing & set(name):
        rest = without(name, missing)
        name = f"row {row + 1} of the table" + (f" ({rest})" if rest != "…" else "")
    # A name is only text: a dollar sign must not start a formula.
    return textwrap.fill(name, 24).replace("$", r"\$")
