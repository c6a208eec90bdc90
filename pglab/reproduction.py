"""Whether an experiment on Acrobot reproduces the published score, and the report that says so."""

import json
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean, median, stdev
from typing import TYPE_CHECKING, Any

import gymnasium as gym

from agents.storage.archive import replacing
from pglab.analysis.playing import Trial, play_trial
from pglab.analysis.scores import Evaluation
from pglab.runs.claiming import creating
from pglab.runs.config import Config
from pglab.runs.folder import Run
from pglab.runs.progress import counted
from pglab.statistics import confidence_interval, prediction_interval
from pglab.training.failures import SeedsFailedError
from pglab.training.planning import describe

if TYPE_CHECKING:
    from agents.base import Agent

ENV = "Acrobot-v1"

# Each is one training run of the chapter's A2C, tested on 100 sampled episodes.
CHAPTER = -93.9
BOOK = -94.77

MIN_SEEDS = 5
# A wide enough spread covers any score, so the typical seed must also come this close.
TOLERANCE = 0.1


def reproduces(scores: list[float]) -> tuple[bool | None, str]:
    """Could the chapter's one run have been one more of these seeds? None if too few to tell."""
    spread = prediction_interval(scores)
    if spread is None or len(scores) < MIN_SEEDS:
        return None, f"Cannot tell: seeds differ, so it takes at least {MIN_SEEDS} further ones."
    low, high = spread
    expected = f"the range expected of one run ({low:.1f} to {high:.1f})"
    if not low <= CHAPTER <= high:
        side = "above" if high < CHAPTER else "below"
        return False, f"Not reproduced: the chapter's {CHAPTER} is {side} {expected}."
    if abs(median(scores) - CHAPTER) > TOLERANCE * abs(CHAPTER):
        return False, (
            f"Not reproduced: the median seed scores {median(scores):.1f}, "
            f"more than {TOLERANCE:.0%} from the chapter's {CHAPTER}."
        )
    return True, f"Reproduced: the chapter's {CHAPTER} is within {expected}."


def beats(scores: list[float], over: str) -> tuple[bool | None, str]:
    """Is the mean of `scores` above the chapter's score? None if its interval holds that score."""
    interval = confidence_interval(scores)
    if interval is None:
        return None, "Cannot tell from one score."
    evidence = f"the 95% interval of the mean over {over} is {interval[0]:.1f} to {interval[1]:.1f}"
    if interval[0] > CHAPTER:
        return True, f"Beats the chapter's {CHAPTER}: {evidence}."
    if interval[1] < CHAPTER:
        return False, f"Falls short of the chapter's {CHAPTER}: {evidence}."
    return None, f"Cannot tell it from the chapter's {CHAPTER}: {evidence}."


def run_test(agent: "Agent", seed: int, greedy: bool) -> Evaluation:
    """The chapter's test: 100 episodes of Gymnasium's Acrobot, with no learning."""
    trial = Trial(episodes=100, greedy=greedy, seed=seed, max_steps=None)
    return play_trial(agent, partial(gym.make, ENV), trial)


def further_seeds(study: Config, out: Path, greedy: bool) -> list[tuple[Run, Evaluation]]:
    """Train and test each of a study's seeds, all through one compiled program."""
    from pglab.training.session import Trainer

    print(describe(study), file=sys.stderr)
    trainer = Trainer(study, ENV, progress=False)
    tested = []
    # The seeds that failed have been reported by now, and the verdict can rest on the others.
    with creating(out, study) as folder, suppress(SeedsFailedError):
        for run in counted(trainer.complete(folder), study.seeds or 1, "seeds"):
            tested.append((run, run_test(trainer.agent, run.config.seed, greedy)))
    return tested


@dataclass(frozen=True)
class Experiment:
    """One run and its test, with the further seeds that show how much of its score is luck."""

    run: Run
    test: Evaluation
    others: list[tuple[Run, Evaluation]]

    @property
    def scores(self) -> list[float]:
        return [test.mean for _, test in self.others]

    @property
    def verdict(self) -> tuple[bool | None, str]:
        if self.run.config.preset == "notes" and not self.test.greedy:
            return reproduces(self.scores)
        if not self.others:
            return beats(self.test.returns, "this one run's test episodes")
        return beats([self.test.mean, *self.scores], f"all {len(self.others) + 1} seeds")

    def report(self) -> str:
        config, scores = self.run.config, self.scores
        steps = self.run.episodes["length"].sum() if config.episodes else config.steps
        lines = [f"This run     seed {config.seed}, {steps:,.0f} steps: {self.test}"]
        if scores:
            first, last = self.others[0][0].config.seed, self.others[-1][0].config.seed
            spread = f"SD {stdev(scores):.1f}, " if len(scores) > 1 else ""
            lines.append(
                f"Other seeds  {len(scores)} ({first} to {last}): mean {fmean(scores):.1f}, "
                f"{spread}from {min(scores):.1f} to {max(scores):.1f}"
            )
        for source, score in ("The chapter", CHAPTER), ("The book", BOOK):
            reach = f"; {sum(s >= score for s in scores)} of the {len(scores)} other seeds reach it"
            lines.append(f"{source:13}{score} (one run, sampled){reach if scores else ''}")
        lines += ["", self.verdict[1]]
        if len(scores) >= MIN_SEEDS and (expected := prediction_interval(scores)):
            usual = expected[0] <= self.test.mean <= expected[1]
            kind = "an ordinary draw from" if usual else "unusual: it lies outside"
            lines.append(f"This run's {self.test.mean:.1f} is {kind} the other seeds' spread.")
        return "\n".join(lines)

    def to_dict(self) -> dict[str, Any]:
        return {
            "published": {"chapter": CHAPTER, "book": BOOK},
            "test": self.test.to_dict(),
            "other_seeds": {run.config.seed: test.mean for run, test in self.others},
            "passed": self.verdict[0],
            "verdict": self.verdict[1],
        }

    def save(self) -> Path:
        """Write `result.json` and the figure into the run's folder. Returns the figure's path."""
        from pglab.analysis.plots import experiment_figure, save_figure

        with replacing(self.run.folder / "result.json") as temporary:
            temporary.write_text(json.dumps(self.to_dict(), indent=2) + "\n", "utf-8")
        figure = self.run.folder / "result.png"
        config, verdict = self.run.config, self.verdict[1].partition(":")[0].rstrip(".")
        title = f"{verdict}: {config.agent} with the {config.preset} preset, on {ENV}"
        drawn = experiment_figure(title, self.run, self.test, self.others, CHAPTER, BOOK)
        save_figure(drawn, figure)
        return figure
