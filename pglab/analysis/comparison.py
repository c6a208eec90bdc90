"""`compare`: runs and studies side by side, with what their seeds can and cannot show."""

from collections import Counter
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

import numpy as np

from agents.errors import InputError
from agents.storage.archive import StrPath
from pglab import statistics
from pglab.runs.folder import Run, Table, as_run
from pglab.statistics import Interval
from pglab.text import text_table

MIN_SEEDS = 5
MAX_GROUPS = 20
FINAL_SHARE = 0.1


@dataclass(frozen=True)
class Group:
    """The seeds of one experiment."""

    name: str
    env: str | None
    tables: list[Table]  # each seed's episodes
    scores: list[float]
    iqm: float
    interval: Interval | None


@dataclass(frozen=True)
class Contest:
    """`chance` is that of a run of `first` scoring above a run of `second`."""

    first: str
    second: str
    chance: float
    interval: Interval | None
    verdict: str


@dataclass(frozen=True)
class Comparison:
    groups: list[Group]
    contests: list[Contest]
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        groups = [{k: v for k, v in vars(group).items() if k != "tables"} for group in self.groups]
        return {"groups": groups, "contests": list(map(vars, self.contests)), "notes": self.notes}

    def __str__(self) -> str:
        rows = [
            [
                group.name,
                str(len(group.scores)),
                f"{fmean(table['step'][-1] for table in group.tables):,.0f}",
                f"{fmean(table['seconds'][-1] for table in group.tables):,.1f}",
                f"{group.iqm:.1f}",
                _span(group.interval, ".1f"),
            ]
            for group in self.groups
        ]
        parts = [text_table(["run", "seeds", "steps", "seconds", "IQM", "95% interval"], rows)]
        if self.contests:
            rows = [
                [c.first, c.second, f"{c.chance:.2f}", _span(c.interval, ".2f"), c.verdict]
                for c in self.contests
            ]
            parts.append(text_table(["A", "B", "P(A beats B)", "95% interval", "verdict"], rows))
        method = (
            f"A seed's score is its mean return over the last {FINAL_SHARE:.0%} of its training "
            "steps, with sampled actions.\nIQM is the interquartile mean of the seeds' scores. "
            "Intervals are bootstrapped over seeds."
        )
        return "\n\n".join([*parts, "\n".join([method, *self.notes])])


def _span(interval: Interval | None, form: str) -> str:
    return "too few seeds" if interval is None else f"{interval[0]:{form}} to {interval[1]:{form}}"


def compare(
    *folders: Run | StrPath, x: Literal["steps", "seconds"] = "steps", out: StrPath | None = None
) -> Comparison:
    """Compare runs and studies. Folders that differ only in their seeds are pooled.

    With `out`, a figure is saved there, with its curves against `x`.
    """
    if not folders:
        raise InputError("name at least one run or study")
    if x not in ("steps", "seconds"):
        raise InputError(f"x should be 'steps' or 'seconds', not {x!r}")
    notes: list[str] = []
    pools = _pools([as_run(folder) for folder in folders], notes)
    if len(pools) > MAX_GROUPS:
        raise InputError(f"compare at most {MAX_GROUPS} experiments at once, not {len(pools)}")
    groups = [_group(name, runs, notes) for name, runs in pools.items()]
    groups.sort(key=lambda group: -group.iqm)
    if any(len(group.scores) < MIN_SEEDS for group in groups):
        notes.append(f"Too few seeds to tell: it takes {MIN_SEEDS} or more (--seeds {MIN_SEEDS}).")
    if len({group.env for group in groups}) > 1:
        notes.append("Runs on different environments are not ranked against each other.")
    contests = [_contest(a, b) for a, b in combinations(groups, 2) if a.env == b.env]
    comparison = Comparison(groups, contests, notes)
    if out is not None:
        from pglab.analysis.plots import comparison_figure, save_figure

        save_figure(comparison_figure(comparison, x), Path(out))
    return comparison


def _pools(given: list[Run], notes: list[str]) -> dict[str, list[Run]]:
    """The runs of each experiment, under its folders' names."""
    pools: list[tuple[object, list[Path], dict[int, Run]]] = []
    for source in given:
        config = source.config
        # Two functions' environments look alike in a config, so such folders are never pooled.
        key = config.model_dump(exclude={"seed", "seeds", "checkpoint_every"})
        key["env"] = config.env or source.folder.resolve()
        pool = next((pool for pool in pools if pool[0] == key), None)
        if pool is None:
            pools.append(pool := (key, [], {}))
        pool[1].append(source.folder)
        for run in source.runs:
            # The same seed again is the same run again, and no new evidence.
            if pool[2].setdefault(run.config.seed, run) is not run:
                notes.append(f"{run.folder} repeats seed {run.config.seed}, so it is left out.")
        if missing := (config.seeds or 1) - len(source.runs):
            notes.append(f"{source.folder} has {missing} seeds that have not begun.")
    firsts = [folders[0] for _, folders, _ in pools]
    taken = Counter(folder.resolve().name for folder in firsts)
    named = {}
    for first, (_, folders, seeds) in zip(firsts, pools, strict=True):
        name = first.resolve().name if taken[first.resolve().name] == 1 else str(first)
        named[name + (f" (+{len(folders) - 1})" if folders[1:] else "")] = list(seeds.values())
    return named


def _group(name: str, runs: list[Run], notes: list[str]) -> Group:
    tables = [run.episodes for run in runs]
    # A seed that has only begun would drag its study down, so finished ones stand alone.
    unfinished = [run for run in runs if not run.finished]
    if unfinished and len(unfinished) < len(runs):
        notes += [f"{run.folder} is unfinished, so it is left out." for run in unfinished]
        tables = [table for run, table in zip(runs, tables, strict=True) if run not in unfinished]
    elif unfinished:
        notes.append(f"{name} is unfinished, so its score is only the latest.")
    if not tables or not all(len(table["step"]) for table in tables):
        raise InputError(f"{name} has a run with no finished episode to compare")
    scores = [
        float(np.mean(table["return"][table["step"] >= (1 - FINAL_SHARE) * table["step"][-1]]))
        for table in tables
    ]
    interval = None
    if len(scores) >= MIN_SEEDS:
        interval = statistics.bootstrap_interval(statistics.interquartile_mean, scores)
    config = runs[0].config
    env = f"{config.env} {config.env_kwargs}" if config.env_kwargs else config.env
    return Group(name, env, tables, scores, float(statistics.interquartile_mean(scores)), interval)


def _contest(a: Group, b: Group) -> Contest:
    chance = float(statistics.chance_to_beat(a.scores, b.scores))
    if min(len(a.scores), len(b.scores)) < MIN_SEEDS:
        return Contest(a.name, b.name, chance, None, "cannot tell")
    interval = statistics.bootstrap_interval(statistics.chance_to_beat, a.scores, b.scores)
    # With few seeds a bootstrap interval is too narrow, so the verdict rests on an exact test.
    winner = "A is better" if chance > 0.5 else "B is better"
    verdict = winner if statistics.differ(a.scores, b.scores) else "no clear difference"
    return Contest(a.name, b.name, chance, interval, verdict)
