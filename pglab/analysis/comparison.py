"""`compare`: runs and studies side by side, with what their seeds can and cannot show."""

from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any, Literal

from agents.errors import InputError
from agents.storage.archive import StrPath
from pglab import statistics
from pglab.analysis.groups import FINAL_SHARE, MIN_SEEDS, Group, group_of, pooled
from pglab.runs.folder import Run, as_run
from pglab.runs.matching import same_task
from pglab.statistics import Interval
from pglab.text import score_format, score_text, text_table

MAX_GROUPS = 20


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
        logs = "tables", "evaluations"
        groups = [{k: v for k, v in vars(group).items() if k not in logs} for group in self.groups]
        return {"groups": groups, "contests": list(map(vars, self.contests)), "notes": self.notes}

    def _format(self, group: Group) -> str:
        """Enough digits for its interval, and to tell it from the nearest other group."""
        others = [other.iqm for other in self.groups if other is not group]
        nearest = min(others, key=lambda iqm: abs(iqm - group.iqm), default=group.iqm)
        pairs = group.interval or [group.iqm], [group.iqm, nearest]
        forms = (score_format(*pair) for pair in pairs)
        return max(forms, key=lambda form: int(form[1:-1]))

    def __str__(self) -> str:
        rows = [
            [
                group.name,
                str(len(group.scores)),
                f"{group.steps:,.0f}",
                f"{group.seconds:,.1f}",
                f"{group.iqm:{self._format(group)}}",
                _span(group.interval, self._format(group)),
            ]
            for group in self.groups
        ]
        header = ["run", "seeds", "steps", "seconds", "IQM", "95% interval"]
        if any(group.best for group in self.groups):
            header.append("best agents, on fresh episodes")
            for row, group in zip(rows, self.groups, strict=True):
                iqm = float(statistics.interquartile_mean(group.best or [0.0]))
                row.append(f"{score_text(iqm)} ({group.evaluated_on})" if group.best else "")
        parts = [text_table(header, rows)]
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
    pools = pooled([as_run(folder) for folder in folders], notes)
    if len(pools) > MAX_GROUPS:
        raise InputError(f"compare at most {MAX_GROUPS} experiments at once, not {len(pools)}")
    groups = [group_of(name, runs, notes) for name, runs in pools.items()]
    groups.sort(key=lambda group: -group.iqm)
    if any(len(group.scores) < MIN_SEEDS for group in groups):
        notes.append(f"Too few seeds to tell: it takes {MIN_SEEDS} or more (--seeds {MIN_SEEDS}).")
    pairs = list(combinations(groups, 2))
    contests = [_contest(a, b) for a, b in pairs if same_task(pools[a.name][0], pools[b.name][0])]
    if len(contests) < len(pairs):
        notes.append("Runs on different environments are not ranked against each other.")
    comparison = Comparison(groups, contests, notes)
    if out is not None:
        from pglab.analysis.plots import comparison_figure, save_figure

        save_figure(comparison_figure(groups, x), Path(out))
    return comparison


def _contest(a: Group, b: Group) -> Contest:
    chance = float(statistics.chance_to_beat(a.scores, b.scores))
    if min(len(a.scores), len(b.scores)) < MIN_SEEDS:
        return Contest(a.name, b.name, chance, None, "cannot tell")
    interval = statistics.bootstrap_interval(statistics.chance_to_beat, a.scores, b.scores)
    # With few seeds a bootstrap interval is too narrow, so the verdict rests on an exact test.
    winner = "A is better" if chance > 0.5 else "B is better"
    verdict = winner if statistics.differ(a.scores, b.scores) else "no clear difference"
    return Contest(a.name, b.name, chance, interval, verdict)
