"""A sweep's trials: Optuna proposes settings and prunes, and an engine trains and scores seeds."""

import json
import sys
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

import optuna
import sqlalchemy
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from agents.errors import DivergedError, InputError
from pglab.analysis.playing import Trial
from pglab.parallel.engine import Engine, WorkerLostError
from pglab.parallel.job import Job
from pglab.runs.events import note
from pglab.seeding import Use, derive
from pglab.sweeps.definition import Definition
from pglab.sweeps.space import Dimension, changed, flat
from pglab.text import score_format
from pglab.training import worker_tasks
from pglab.training.failures import Failure

DATABASE = "trials.db"
_TRIALS_BEFORE_PRUNING = 4
_TRIALS_AT_RANDOM = 8


@dataclass(frozen=True)
class Outcome:
    number: int
    state: str  # complete, pruned, or why it failed
    values: dict[str, Any]
    scores: list[float]  # one for each seed that was trained

    def __str__(self) -> str:
        seeds = f"{len(self.scores)} seed{'s' * (len(self.scores) != 1)}"
        score = ""
        if self.scores:
            form = score_format(min(self.scores), max(self.scores))
            score = f"{fmean(self.scores):{form}} on {seeds}, "
        return f"trial {self.number}: {score}{self.state} ({in_words(self.values)})"


def in_words(values: dict[str, Any]) -> str:
    return ", ".join(
        f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in values.items()
    )


@dataclass
class _Running:
    trial: optuna.Trial
    job: Job
    scores: list[float] = field(default_factory=list)


class Search:
    def __init__(self, study: optuna.Study, definition: Definition, folder: Path) -> None:
        self._study, self._definition, self._folder = study, definition, folder
        self._space = {name: _distribution(d) for name, d in definition.space.items()}
        self._running: dict[Future[Any], _Running] = {}

    def outcomes(self) -> list[Outcome]:
        """The trials that have ended."""
        ended = self._study.get_trials(False, (TrialState.COMPLETE, TrialState.PRUNED))
        return [self._outcome(trial) for trial in ended]

    def run(self, engine: Engine, job: Job, progress: bool) -> None:
        """Run trials, as many at once as the engine has room for, until there are enough."""
        self._begin()
        left = self._definition.trials - len(self.outcomes())
        while left > 0 or self._running:
            if left > 0 and len(self._running) < engine.size():
                left -= 1
                ended = self._ask(engine, job)
            else:
                done, _ = wait(self._running, timeout=1, return_when=FIRST_COMPLETED)
                ended = self._advance(engine, done.pop()) if done else None
            if ended is not None and progress:
                print(self._outcome(ended), file=sys.stderr)

    def _begin(self) -> None:
        trials = self._study.get_trials(False)
        # The seed depends on the trials so far, or a resumed sweep would draw the same points.
        seed = derive(self._definition.run.seed, Use.SEARCH, len(trials))
        self._study.sampler = optuna.samplers.TPESampler(
            n_startup_trials=_TRIALS_AT_RANDOM, seed=seed, constant_liar=True
        )
        if not trials:
            self._study.enqueue_trial(self._preset())
        for trial in trials:
            if trial.state == TrialState.RUNNING:  # when the sweep was stopped
                self._study.tell(trial.number, state=TrialState.FAIL)
                self._study.enqueue_trial(trial.params)

    def _preset(self) -> dict[str, Any]:
        """The preset's own values, as far as the space holds them. They are the first trial."""
        settings, inside = flat(self._definition.run.settings), {}
        for name, dimension in self._definition.space.items():
            value, choices = settings[name], dimension.choices
            if choices and value in choices:
                inside[name] = _stored(value)
            elif not choices and value is not None and dimension.low <= value <= dimension.high:
                inside[name] = value
        return inside

    def _ask(self, engine: Engine, job: Job) -> optuna.trial.FrozenTrial | None:
        trial = self._study.ask(self._space)
        try:
            config = changed(job.config, self._values(trial.params))
        except InputError as error:  # each value is valid, but not these together
            return self._tell(_Running(trial, job), f"invalid: {error}")
        self._submit(engine, _Running(trial, job._replace(config=config)))
        return None

    def _submit(self, engine: Engine, running: _Running) -> None:
        definition = self._definition
        test = Trial(
            episodes=definition.test_episodes,
            greedy=definition.greedy,
            seed=definition.run.seed + len(running.scores),
            max_steps=None,
        )
        self._running[engine.submit(worker_tasks.score_seed, running.job, test, engine.stop)] = (
            running
        )

    def _advance(self, engine: Engine, future: Future[Any]) -> optuna.trial.FrozenTrial | None:
        running = self._running.pop(future)
        try:
            score = engine.result(future)
        except WorkerLostError as error:
            score = Failure.of(error)
        if isinstance(score, Failure):
            if isinstance(score.error, DivergedError):
                return self._tell(running, "diverged")
            note(self._folder, f"trial {running.trial.number} failed: {score.cause}", score.details)
            return self._tell(running, f"failed: {score.cause}")
        running.scores.append(score)
        # Every trial meets the same seeds in the same order, so their means so far compare fairly.
        running.trial.report(fmean(running.scores), len(running.scores))
        if len(running.scores) == self._definition.seeds:
            return self._tell(running, "complete")
        if running.trial.should_prune():
            return self._tell(running, "pruned")
        self._submit(engine, running)
        return None

    def _tell(self, running: _Running, state: str) -> optuna.trial.FrozenTrial:
        running.trial.set_user_attr("outcome", {"state": state, "scores": running.scores})
        if state == "complete":
            return self._study.tell(running.trial, fmean(running.scores))
        # Not FAIL, which the sampler would learn nothing from.
        return self._study.tell(running.trial, state=TrialState.PRUNED)

    def _outcome(self, trial: optuna.trial.FrozenTrial) -> Outcome:
        values = self._values(trial.params)
        return Outcome(trial.number, values=values, **trial.user_attrs["outcome"])

    def _values(self, params: dict[str, Any]) -> dict[str, Any]:
        return {
            name: next(c for c in d.choices if _stored(c) == params[name])
            if d.choices
            else params[name]
            for name, d in self._definition.space.items()
        }


def _stored(choice: Any) -> Any:
    """Optuna keeps only numbers and text, and layer sizes are a list."""
    return json.dumps(choice) if isinstance(choice, list) else choice


def _distribution(dimension: Dimension) -> optuna.distributions.BaseDistribution:
    low, high = dimension.low, dimension.high
    if dimension.choices:
        return CategoricalDistribution([_stored(choice) for choice in dimension.choices])
    if isinstance(low, int) and isinstance(high, int):
        return IntDistribution(low, high, dimension.log)
    return FloatDistribution(low, high, dimension.log)


@contextmanager
def searching(folder: Path, definition: Definition) -> Iterator[Search]:
    """The search whose trials are stored in `folder`, with Optuna's own log turned down."""
    path, verbosity = (folder / DATABASE).absolute(), optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        url = sqlalchemy.URL.create("sqlite", database=str(path)).render_as_string()
        storage = optuna.storages.RDBStorage(url, {"poolclass": sqlalchemy.NullPool})
        study = optuna.create_study(
            storage=storage,
            study_name="sweep",
            direction="maximize",
            pruner=optuna.pruners.MedianPruner(_TRIALS_BEFORE_PRUNING),
            load_if_exists=True,
        )
        yield Search(study, definition, folder)
    except (sqlalchemy.exc.DatabaseError, optuna.exceptions.StorageInternalError) as error:
        raise InputError(f"cannot use {path}: {getattr(error, 'orig', error)}") from None
    finally:
        optuna.logging.set_verbosity(verbosity)
