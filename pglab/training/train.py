"""`train`: from a user's arguments to a finished run folder."""

import sys
from pathlib import Path
from typing import Any

from agents.storage import archive
from agents.storage.archive import StrPath
from pglab.envs.making import EnvMaker
from pglab.parallel.place import Place
from pglab.runs.board import require_tensorboard
from pglab.runs.claiming import creating, require_free
from pglab.runs.extras import Extras
from pglab.runs.folder import INIT, Run
from pglab.runs.temporary import TemporaryFolder, kept_on_error
from pglab.training.dispatch import launched
from pglab.training.origin import Init, kept_with
from pglab.training.planning import describe, plan
from pglab.training.watchers import as_callbacks, held_out, require_callbacks


def train(
    agent: str | type | None = None,
    env: str | EnvMaker | None = None,
    *,
    out: StrPath | None = None,
    progress: bool = True,
    tensorboard: bool = False,
    jobs: int = 1,
    scheduler: Any = None,
    init: Any = None,
    eval_env: str | EnvMaker | None = None,
    callbacks: Any = None,
    **options: Any,
) -> Run:
    """Train an agent, given by its name or as a class of your own, and return its run.

    `env` is a Gymnasium ID, `module:Env-v0`, or a function that makes an environment or a vector
    environment. The other arguments are those of `plan`: `preset`, `steps`, `seeds`, `init`,
    `eval_every`, `callbacks` and so on, and the agent's settings. Without `out`, the run's folder
    is temporary, and lasts as long as the result does; an error or an interruption keeps it.

    `jobs` local processes share out a study's seeds, or one run's environments, or A3C's workers.
    Seeds and workers can go to a Dask cluster instead, given as a `scheduler`'s address or client.
    """
    place = Place.check({"jobs": jobs, "scheduler": scheduler})
    init, file = None if init is None else Init(init), options.get("config")
    config = plan(agent, env, init=init, eval_env=eval_env, callbacks=callbacks, **options)
    require_callbacks(config.callbacks if callbacks is None else [], file)
    state = init.state if init else kept_with(Path(file or "").parent, config)
    extras = Extras(
        tensorboard, held_out(config, eval_env, file), as_callbacks(callbacks or []), state
    )
    if tensorboard:
        require_tensorboard()
    temporary = TemporaryFolder() if out is None else None
    folder = Path(temporary.path if temporary else out)  # type: ignore[arg-type]
    require_free(folder)
    if progress:
        print(describe(config) + ("" if temporary else f", into {folder}"), file=sys.stderr)
    with (
        kept_on_error(folder),
        launched(config, env or str(config.env), place, progress, extras) as complete,
        creating(folder, config) as run,
    ):
        if state is not None:  # so that the run needs its origin no more
            archive.write(folder / INIT, *state)
        complete(run)
    run.keeps_alive, run.extras = temporary, extras._replace(init=None)
    return run
