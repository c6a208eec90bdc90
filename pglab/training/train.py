"""`train`: from a user's arguments to a finished run folder."""

import sys
from pathlib import Path
from typing import Any

from agents.storage.archive import StrPath
from pglab.envs.making import EnvMaker
from pglab.parallel.place import Place
from pglab.runs.board import require_tensorboard
from pglab.runs.claiming import creating, require_free
from pglab.runs.folder import Run
from pglab.runs.temporary import TemporaryFolder, kept_on_error
from pglab.training.dispatch import launched
from pglab.training.planning import describe, plan


def train(
    agent: str | type | None = None,
    env: str | EnvMaker | None = None,
    *,
    out: StrPath | None = None,
    progress: bool = True,
    tensorboard: bool = False,
    jobs: int = 1,
    scheduler: Any = None,
    **options: Any,
) -> Run:
    """Train an agent, given by its name or as a class of your own, and return its run.

    `env` is a Gymnasium ID, `module:Env-v0`, or a function that makes an environment. `options`
    are those of `plan`: `preset`, `steps`, `seed`, `seeds`, `loop` and so on, and the agent's
    settings. Without `out`, the run's folder is temporary, and lasts as long as the result does;
    after an error or an interruption it is kept.

    A study's seeds, or one A3C run's workers, are spread over `jobs` local processes, or over a
    Dask cluster, given as a `scheduler`'s address or as a client.
    """
    place = Place.check({"jobs": jobs, "scheduler": scheduler})
    config = plan(agent, env, **options)
    if tensorboard:
        require_tensorboard()
    temporary = TemporaryFolder() if out is None else None
    folder = Path(temporary.path if temporary else out)  # type: ignore[arg-type]
    require_free(folder)
    if progress:
        print(describe(config) + ("" if temporary else f", into {folder}"), file=sys.stderr)
    with (
        kept_on_error(folder),
        launched(config, env or str(config.env), place, progress, tensorboard) as complete,
        creating(folder, config) as run,
    ):
        complete(run)
    run.keeps_alive = temporary
    return run
