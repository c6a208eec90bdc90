"""`sweep`: search an agent's settings, and score the winner again on fresh seeds."""

import shlex
import sys
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

from agents.errors import InputError
from agents.storage.archive import StrPath
from pglab.analysis.evaluation import evaluate_seeds
from pglab.analysis.playing import Trial
from pglab.analysis.scores import StudyEvaluation
from pglab.envs.making import EnvMaker, missing_extra
from pglab.parallel.engine import Engine
from pglab.parallel.job import Job
from pglab.parallel.place import Place
from pglab.runs import config as configs
from pglab.runs.claiming import creating, locked, new_folder, require_free
from pglab.runs.events import note
from pglab.runs.folder import CONFIG, SWEEP, Run, study_seeds
from pglab.runs.matching import env_to_go_on_with
from pglab.runs.signals import saying_on_interruption, unwinding_on_signals
from pglab.sweeps.definition import Definition, going_on, read
from pglab.sweeps.space import changed, checked_space, default_space, flat
from pglab.training import study
from pglab.training.failures import SeedsFailedError
from pglab.training.planning import describe, plan

if TYPE_CHECKING:
    from pglab.sweeps.trials import Outcome

BEST = "best.json"
FIRST_SEED = 1000  # so that the seeds from 0, which `train` starts with, are fresh too


@dataclass(frozen=True)
class Sweep:
    trials: list["Outcome"]
    winner: "Outcome"
    config: Path  # the winner's, for `train(config=...)`
    study: Run  # the winner, trained on fresh seeds
    test: StudyEvaluation

    @property
    def failed_seeds(self) -> list[int]:
        """The winner's fresh seeds that failed, and so have no part in `test`."""
        return [seed for seed in study_seeds(self.study.config) if seed not in self.test.seeds]

    def to_dict(self) -> dict[str, Any]:
        trials = [asdict(trial) for trial in self.trials]
        files = {"config": str(self.config), "study": str(self.study.folder)}
        test = {"test": self.test.to_dict(), "failed_seeds": self.failed_seeds}
        return {"trials": trials, "winner": self.winner.number, **test, **files}

    def __str__(self) -> str:
        complete = sum(trial.state == "complete" for trial in self.trials)
        failed = [trial for trial in self.trials if trial.state not in ("complete", "pruned")]
        left_out = [f"seed {seed}: failed, so it is left out\n" for seed in self.failed_seeds]
        return (
            "".join(f"{trial}\n" for trial in failed)
            + f"{len(self.trials)} trials, of which {complete} ran every seed"
            + (f" and {len(failed)} failed" if failed else "")
            + ". The winner is\n"
            f"{self.winner}\n\n"
            f"It was chosen for that score, so trust this one, on fresh seeds "
            f"({self.study.config.length:,} {self.study.config.unit} each):\n"
            f"{''.join(left_out)}{self.test}\n\n"
            f"To train with it: pglab train --config {shlex.quote(str(self.config))}"
        )


def sweep(
    agent: str | type,
    env: str | EnvMaker,
    *,
    space: Mapping[str, Any] | None = None,
    trials: int = 20,
    seed: int = FIRST_SEED,
    seeds: int = 3,
    final_seeds: int = 5,
    test_episodes: int = 30,
    greedy: bool = False,
    out: StrPath | None = None,
    jobs: int = 1,
    scheduler: Any = None,
    progress: bool = True,
    **options: Any,
) -> Sweep:
    """Search with Optuna. A trial's score is the mean test return of `seeds` seeds from `seed`.

    `space` gives a list of choices, `(low, high)` or `(low, high, "log")` for each setting to
    search; by default they are those that usually matter. `options` are those of `plan`, and a
    setting among them stays fixed. If `out` holds the same sweep, it goes on, up to `trials`.
    """
    _require_optuna()
    place = Place.check({"jobs": jobs, "scheduler": scheduler})
    run = plan(agent, env, seed=seed, **options)
    for name in "init", "eval_env", "callbacks":
        if getattr(run, name):
            raise InputError(f"a sweep takes no {name}; give it when you train the winner")
    searched = default_space(run, options) if space is None else checked_space(run, space)
    if not searched:
        raise InputError("there is nothing to search; name some settings as the space")
    for name in searched.keys() & flat(options).keys():
        raise InputError(f"{name} is both fixed and in the space")
    counts = {"trials": trials, "seeds": seeds, "final_seeds": final_seeds}
    tests = {"test_episodes": test_episodes, "greedy": greedy}
    definition = Definition.check({"run": run, "space": searched, **counts, **tests})
    folder = Path(out) if out is not None else new_folder(f"sweep-{run.agent}")
    if not (folder / SWEEP).exists():
        require_free(folder)
    return _complete(folder, definition, env, place, progress)


def resume_sweep(folder: Path, env: str | EnvMaker | None, place: Place, progress: bool) -> Sweep:
    _require_optuna()
    definition = read(folder)
    env, doubt = env_to_go_on_with(definition.run, env, folder)
    if doubt:
        note(folder, f"{folder} goes on in an environment that has {doubt}")
    return _complete(folder, definition, env, place, progress)


def _require_optuna() -> None:
    if not find_spec("optuna"):
        raise missing_extra("a sweep", "optuna")


def _complete(
    folder: Path, definition: Definition, env: str | EnvMaker, place: Place, progress: bool
) -> Sweep:
    from pglab.sweeps.trials import searching  # which needs Optuna

    definition = going_on(folder, definition)
    if progress:
        print(f"sweeping {describe(definition.run)}, into {folder}", file=sys.stderr)
    job = Job.pack(definition.run, env)
    with ExitStack() as stack:
        stack.enter_context(unwinding_on_signals())
        # Even one job is another process, so that a trial that crashes cannot end the sweep.
        engine = stack.enter_context(place.start(max(definition.trials, definition.final_seeds)))
        study.prepare(engine, job)
        folder.mkdir(parents=True, exist_ok=True)
        stack.enter_context(locked(folder))
        going_on(folder, definition)  # checked again, now that nobody else can change it
        configs.write(definition, folder / SWEEP)
        search = stack.enter_context(searching(folder, definition))
        saved = f"the trials that ended are saved in {folder}"
        with saying_on_interruption(saved):
            search.run(engine, job, progress)
        trials = search.outcomes()
        winner = _winner(trials)
        config = changed(definition.run, winner.values)
        configs.write(config.changed(seed=0), folder / BEST)
        fresh = config.changed(seed=config.seed + definition.seeds, seeds=definition.final_seeds)
        run = _train(
            engine, job._replace(config=fresh), folder / f"trial-{winner.number}", progress
        )
    trial = Trial(
        episodes=definition.test_episodes, greedy=definition.greedy, seed=fresh.seed, max_steps=None
    )
    test = evaluate_seeds([member for member in run.runs if member.finished], env, {}, trial)
    return Sweep(trials, winner, folder / BEST, run, test)


def _winner(trials: list["Outcome"]) -> "Outcome":
    complete = [trial for trial in trials if trial.state == "complete"]
    if not complete:
        raise InputError(f"no trial could run all of its seeds; the last was {trials[-1].state}")
    return max(complete, key=lambda trial: fmean(trial.scores))


def _train(engine: Engine, job: Job, folder: Path, progress: bool) -> Run:
    begun = (folder / CONFIG).exists()
    with locked(folder) if begun else creating(folder, job.config):
        run = Run(folder)
        with suppress(SeedsFailedError):  # the result names them, and scores the others
            study.complete(engine, job, run, progress)
    return run
