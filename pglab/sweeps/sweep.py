"""`sweep`: search an agent's settings, and score the winner again on fresh seeds."""

import shlex
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from agents.errors import InputError
from agents.settings import Checked
from agents.storage.archive import StrPath
from pglab.analysis.evaluation import Evaluation, StudyEvaluation, evaluate
from pglab.envs.making import EnvMaker, missing_extra
from pglab.parallel.engine import Engine, Place
from pglab.runs import config as configs
from pglab.runs import folder as runs
from pglab.runs.config import Config
from pglab.sweeps.space import Space, changed, checked_space, default_space, flat
from pglab.training.train import describe, plan, trusted_env

if TYPE_CHECKING:
    from pglab.parallel.job import Job
    from pglab.sweeps.trials import Outcome

FORMAT = 1
BEST = "best.json"
FIRST_SEED = 1000  # so that the seeds from 0, which `train` starts with, are fresh too

Several = Annotated[int, Field(ge=1, le=configs.MAX_SEEDS)]


class Definition(Checked):
    """The contents of `sweep.json`."""

    format: int = FORMAT
    run: Config  # what each trial changes; its seed is the first that is tuned on
    space: Space
    trials: Several
    seeds: Several
    final_seeds: Several
    test_episodes: Several
    greedy: bool

    def identity(self) -> dict[str, Any]:
        """What may not change when a sweep goes on."""
        own = self.model_dump(exclude={"format", "run", "trials"})
        return own | self.run.identity() | {self.run.unit: self.run.length}


@dataclass(frozen=True)
class Sweep:
    trials: list["Outcome"]
    winner: "Outcome"
    config: Path  # the winner's, for `train(config=...)`
    study: runs.Run  # the winner, trained on fresh seeds
    test: Evaluation | StudyEvaluation

    def to_dict(self) -> dict[str, Any]:
        trials = [asdict(trial) for trial in self.trials]
        files = {"config": str(self.config), "study": str(self.study.folder)}
        return {"trials": trials, "winner": self.winner.number, "test": self.test.to_dict()} | files

    def __str__(self) -> str:
        complete = sum(trial.state == "complete" for trial in self.trials)
        return (
            f"{len(self.trials)} trials, of which {complete} ran every seed. The winner is\n"
            f"{self.winner}\n\n"
            f"It was chosen for that score, so trust this one, on fresh seeds "
            f"({self.study.config.length:,} {self.study.config.unit} each):\n{self.test}\n\n"
            f"To train with it: pglab train --config {shlex.quote(str(self.config))}"
        )


def sweep(
    agent: str,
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
    searched = default_space(run, options) if space is None else checked_space(run, space)
    if not searched:
        raise InputError("there is nothing to search; name some settings as the space")
    for name in searched.keys() & flat(options).keys():
        raise InputError(f"{name} is both fixed and in the space")
    counts = {"trials": trials, "seeds": seeds, "final_seeds": final_seeds}
    tests = {"test_episodes": test_episodes, "greedy": greedy}
    definition = Definition.check({"run": run, "space": searched, **counts, **tests})
    folder = Path(out) if out is not None else runs.new_folder(f"sweep-{agent}")
    if not (folder / runs.SWEEP).exists():
        runs.require_free(folder)
    return _complete(folder, definition, env, place, progress)


def resume_sweep(folder: Path, env: str | EnvMaker | None, place: Place, progress: bool) -> Sweep:
    _require_optuna()
    definition = _read(folder)
    env = trusted_env(definition.run.env, env, folder)
    if (env if isinstance(env, str) else None) != definition.run.env:
        raise InputError(f"{folder} is a sweep on {definition.run.env or 'a function'}, not {env}")
    return _complete(folder, definition, env, place, progress)


def _require_optuna() -> None:
    if not find_spec("optuna"):
        raise missing_extra("a sweep", "optuna")


def _read(folder: Path) -> Definition:
    return Definition.check(configs.read(folder / runs.SWEEP, Definition))


def _complete(
    folder: Path, definition: Definition, env: str | EnvMaker, place: Place, progress: bool
) -> Sweep:
    from pglab.parallel.job import Job
    from pglab.sweeps.trials import searching
    from pglab.training import study

    _require_same(folder, definition)
    if progress:
        print(f"sweeping {describe(definition.run)}, into {folder}", file=sys.stderr)
    job = Job.pack(definition.run, env)
    # Even one job is another process, which can be replaced when compiled programs have filled it.
    with ExitStack() as stack:
        engine = stack.enter_context(place.start(max(definition.trials, definition.final_seeds)))
        study.prepare(engine, job)
        folder.mkdir(parents=True, exist_ok=True)
        stack.enter_context(runs.locked(folder))
        _require_same(folder, definition)  # again, now that nobody else can change it
        configs.write(definition, folder / runs.SWEEP)
        search = stack.enter_context(searching(folder, definition))
        try:
            search.run(engine, job, progress)
            trials = search.outcomes()
            winner = _winner(trials)
            config = changed(definition.run, winner.values)
            configs.write(config.changed(seed=0), folder / BEST)
            fresh = config.changed(
                seed=config.seed + definition.seeds, seeds=definition.final_seeds
            )
            run = _train(
                engine, job._replace(config=fresh), folder / f"trial-{winner.number}", progress
            )
        except KeyboardInterrupt:
            raise KeyboardInterrupt(
                f"interrupted; the trials that ended are saved in {folder}"
            ) from None
    test = evaluate(
        run, env, episodes=definition.test_episodes, greedy=definition.greedy, seed=fresh.seed
    )
    return Sweep(trials, winner, folder / BEST, run, test)


def _require_same(folder: Path, definition: Definition) -> None:
    if (folder / runs.SWEEP).exists():
        saved = _read(folder).identity()
        for key, value in definition.identity().items():
            if saved.get(key) != value:
                raise InputError(f"{folder} holds a sweep with other {key}; choose another folder")


def _winner(trials: list["Outcome"]) -> "Outcome":
    complete = [trial for trial in trials if trial.state == "complete"]
    if not complete:
        raise InputError(f"no trial could run all of its seeds; the last was {trials[-1].state}")
    return max(complete, key=lambda trial: fmean(trial.scores))


def _train(engine: Engine, job: "Job", folder: Path, progress: bool) -> runs.Run:
    from pglab.training import study

    begun = (folder / runs.CONFIG).exists()
    with runs.locked(folder) if begun else runs.creating(folder, job.config):
        run = runs.Run(folder)
        study.complete(engine, job, run, progress)
    return run
