"""`resume`: go on from a run's last checkpoint."""

import sys
from pathlib import Path
from typing import Any

from agents.errors import InputError
from agents.storage.archive import StrPath
from pglab.envs.making import EnvMaker
from pglab.parallel.engine import Place
from pglab.runs import folder as runs
from pglab.runs.board import require_tensorboard
from pglab.runs.config import Config
from pglab.runs.folder import Run
from pglab.sweeps.sweep import Sweep, resume_sweep
from pglab.training.dispatch import launched
from pglab.training.train import choose_loop, describe, trusted_env


def resume(
    folder: Run | StrPath,
    env: str | EnvMaker | None = None,
    *,
    steps: float | None = None,
    episodes: int | None = None,
    progress: bool = True,
    tensorboard: bool = False,
    jobs: int = 1,
    scheduler: Any = None,
) -> Run | Sweep:
    """Finish a run, a study or a sweep. A larger `steps` or `episodes` extends a run or a study.

    `env` is needed only for a run on `module:Env-v0`, or on a function's environment.
    """
    place = Place.check({"jobs": jobs, "scheduler": scheduler})
    if Path(folder, runs.SWEEP).exists():
        if steps or episodes or tensorboard:
            raise InputError(f"{folder} is a sweep; to extend it, sweep again with more trials")
        return resume_sweep(Path(folder), env, place, progress)
    if tensorboard:
        require_tensorboard()
    opened = runs.as_run(folder)
    with runs.locked(opened.folder):
        run = Run(opened.folder)  # read again, now that nobody else can change it
        env = trusted_env(run.config.env, env, run.folder)
        if isinstance(env, str) and env != run.config.env:
            trained_on = run.config.env or "a function's environment"
            raise InputError(f"{run.folder} was trained on {trained_on}, not {env}")
        if not isinstance(env, str) and run.config.loop == "compiled":
            raise InputError(f"{run.folder} runs on the port of {run.config.env}; leave out env")
        config = _extended(run.config, steps, episodes)
        if config.loop != choose_loop(config) or not config.length:
            raise InputError(f"{run.folder / runs.CONFIG} lacks the run's loop or its length")
        if progress:
            print(f"resuming {describe(config)}", file=sys.stderr)
        with launched(config, env, place, progress, tensorboard) as complete:
            run.config = config
            complete(run)
    opened.config = config
    return opened


def _extended(config: Config, steps: float | None, episodes: int | None) -> Config:
    if steps is None and episodes is None:
        return config
    longer = config.changed(steps=steps, episodes=episodes)
    if longer.unit != config.unit:
        raise InputError(f"this run is measured in {config.unit}; extend it in {config.unit}")
    if longer.length < config.length:
        raise InputError(
            f"the run is already set to {config.length:,} {config.unit}; "
            f"give a larger total than that, not {longer.length:,}"
        )
    return longer
