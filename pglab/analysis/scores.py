"""What an evaluation found, and how it is put in words."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from pglab.text import score_format


@dataclass(frozen=True)
class Evaluation:
    returns: list[float]
    lengths: list[int]
    greedy: bool
    seed: int
    max_steps: int
    cut: int  # episodes that had not ended after `max_steps`
    other_task: str | None = None  # how the environment differed from the one in training
    infos: list[dict[str, float]] = field(default_factory=list)  # each episode's last numbers

    @property
    def mean(self) -> float:
        return fmean(self.returns)

    @property
    def interval(self) -> tuple[float, float] | None:
        """The 95% confidence interval of this one agent's mean return."""
        return _interval(self.returns)

    @property
    def info(self) -> dict[str, float]:
        """The mean of each number in the episodes' last `info`, over those that have it."""
        return {name: fmean(values) for name, values in _by_name(self.infos).items()}

    def to_dict(self) -> dict[str, Any]:
        summary = {"mean": self.mean, "interval": self.interval, "episodes": len(self.returns)}
        return {**summary, "info": self.info, **vars(self)}

    def __str__(self) -> str:
        return self.summary + _info_line(self.infos) + _caution(self.other_task)

    @property
    def summary(self) -> str:
        actions = "greedy" if self.greedy else "sampled"
        count = len(self.returns)
        mean, interval = _in_words(self.mean, self.interval)
        text = f"mean return {mean} over {count:,} {actions} episode{'s' * (count > 1)}{interval}"
        if self.cut:
            text += f"; {self.cut:,} had not ended at the limit of {self.max_steps:,} steps"
        return text


@dataclass(frozen=True)
class StudyEvaluation:
    """Each seed's test. Here the interval is over seeds, so it speaks for the method."""

    seeds: dict[int, Evaluation]

    @property
    def mean(self) -> float:
        return fmean(test.mean for test in self.seeds.values())

    @property
    def interval(self) -> tuple[float, float] | None:
        return _interval([test.mean for test in self.seeds.values()])

    @property
    def other_task(self) -> str | None:
        return next(iter(self.seeds.values())).other_task

    @property
    def infos(self) -> list[dict[str, float]]:
        return [info for test in self.seeds.values() for info in test.infos]

    @property
    def info(self) -> dict[str, float]:
        """The mean of each number in the episodes' last `info`, over those that have it."""
        return {name: fmean(values) for name, values in _by_name(self.infos).items()}

    def to_dict(self) -> dict[str, Any]:
        seeds = {seed: test.to_dict() for seed, test in self.seeds.items()}
        summary = {"mean": self.mean, "interval": self.interval, "other_task": self.other_task}
        return {**summary, "info": self.info, "seeds": seeds}

    def __str__(self) -> str:
        lines = [f"seed {seed}: {test.summary}" for seed, test in self.seeds.items()]
        mean, interval = _in_words(self.mean, self.interval)
        overall = f"mean of {len(self.seeds)} seeds {mean}{interval}"
        return "\n".join([*lines, overall]) + _info_line(self.infos) + _caution(self.other_task)


def _interval(scores: list[float]) -> tuple[float, float] | None:
    from pglab.statistics import confidence_interval  # SciPy is slow to import

    return confidence_interval(scores)


def _in_words(mean: float, interval: tuple[float, float] | None) -> tuple[str, str]:
    form = score_format(*(interval or [mean]))
    ends = f" (95% interval {interval[0]:{form}} to {interval[1]:{form}})" if interval else ""
    return f"{mean:{form}}", ends


def _caution(other_task: str | None) -> str:
    return (
        f"\nThis is another task than the one trained on: it has {other_task}."
        if other_task
        else ""
    )


def _by_name(infos: Iterable[dict[str, float]]) -> dict[str, list[float]]:
    values = defaultdict(list)
    for info in infos:
        for name, value in info.items():
            values[name].append(value)
    return values


def _info_line(infos: list[dict[str, float]]) -> str:
    parts = [
        f"{name} {fmean(values):.4g}"
        + (f" (in {len(values):,} of {len(infos):,})" if len(values) < len(infos) else "")
        for name, values in _by_name(infos).items()
    ]
    return f"\nmeans of the episodes' last info: {', '.join(parts)}" if parts else ""
