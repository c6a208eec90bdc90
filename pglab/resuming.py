"""`resume`: go on from a run's last checkpoint."""

import sys
from pathlib import Path
from typing import Any

from agents.errors import InputError
from agents.storage.archive import StrPath
from pglab.envs.making import EnvMaker
from pglab.parallel.place import Place
from pglab.runs.board import require_tensorboard
from pglab.runs.claiming import locked
from pglab.runs.config import Config
from pglab.runs.events import note
from pglab.runs.folder import CONFIG, SWEEP, Run, as_run
from pglab.runs.matching import env_to_go_on_with
from pglab.runs.temporary import kept_on_error
from pglab.sweeps.sweep import Sweep, resume_sweep
from pglab.training.dispatch import launched
from pglab.training.planning import choose_loop, describe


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
    Another task than the run's own is refused.
    """
    place = Place.check({"jobs": jobs, "scheduler": scheduler})
    if Path(folder, SWEEP).exists():
        if steps or episodes or tensorboard:
            raise InputError(f"{folder} is a sweep; to extend it, sweep again with more trials")
        return resume_sweep(Path(folder), env, place, progress)
    if tensorboard:
        require_tensorboard()
    opened = as_run(folder)
    with locked(opened.folder):
        run = Run(opened.folder)  # read again, now that nobody else can change it
        env, doubt = env_to_go_on_with(run.config, env, run.folder, run)
        config = _extended(run.config, steps, episodes)
        if config.loop != choose_loop(config) or not config.length:
            raise InputError(f"{run.folder / CONFIG} lacks the run's loop or its length")
        if progress:
            print(f"resuming {describe(config)}", file=sys.stderr)
        if doubt:
            note(run.folder, f"{run.folder} goes on in an environment that has {doubt}")
        with (
            kept_on_error(run.folder),
            launched(config, env, place, progress, tensorboard) as complete,
        ):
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
