"""What a worker does for a study or a sweep. Importing this loads no TensorFlow."""

import tempfile
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from pglab.analysis.playing import Trial, open_at_once, play_trial
from pglab.envs.making import make
from pglab.parallel.engine import Stop
from pglab.parallel.job import Job
from pglab.parallel.shipping import Files, pack_run, unpack_run
from pglab.runs.claiming import creating
from pglab.runs.folder import CHECKPOINT
from pglab.training.failures import Failure

if TYPE_CHECKING:
    from pglab.training.session import Trainer

_kept = threading.local()  # a Dask worker may run several tasks at once
_under_way: dict[tuple[str, int], Path] = {}  # the folder of each study's seed that is training


def _trainer(job: Job, stop: Stop | None = None) -> "Trainer":
    """The same trainer for each seed of a job, so that its program is compiled once."""
    key = job._replace(config=job.config.model_copy(update={"seed": 0, "seeds": None}))
    if getattr(_kept, "key", None) != key:
        env = job.unpack()

        from pglab.training.session import Trainer

        _kept.trainer, _kept.key = Trainer(job.config, env, False, job.extras()), key
    trainer: Trainer = _kept.trainer
    trainer.stop = None if stop is None else stop.is_set
    return trainer


def prepare(job: Job) -> None:
    """Build the agent, which is the last check of the job's settings."""
    _trainer(job)


def train_seed(
    job: Job, study: str, seed: int, home: Path | Files, stop: Stop
) -> tuple[Files, Failure | None]:
    """Complete a seed's run: in its folder, or from its files, which are then sent back.

    A failure is returned, not raised, so that the checkpoint that it left is sent back too.
    """
    config, failure = job.config.changed(seed=seed, seeds=None), None
    with tempfile.TemporaryDirectory(prefix="pglab-") as scratch:
        folder = home if isinstance(home, Path) else unpack_run(home, Path(scratch))
        _under_way[study, seed] = folder
        try:
            _trainer(job, stop).train_member(folder, config)
        except KeyboardInterrupt:  # it was asked to stop, and raising that would end a Dask worker
            return {}, None
        except Exception as error:
            failure = Failure.of(error).portable()
        finally:
            _under_way.pop((study, seed), None)
        return {} if isinstance(home, Path) else pack_run(folder), failure


def checkpoints(study: str) -> dict[int, Files]:
    """The files of this study's seeds that are training here, as far as they have a checkpoint."""
    found = {}
    for (owner, seed), folder in _under_way.copy().items():
        with suppress(OSError):  # it may end, and be deleted, at any moment
            if owner == study and CHECKPOINT in (files := pack_run(folder, board=False)):
                found[seed] = files
    return found


def score_seed(job: Job, trial: Trial, stop: Stop) -> float | Failure | None:
    """Train the seed `trial.seed`, and return its mean test return. Nothing else is kept."""
    config = job.config.changed(seed=trial.seed, seeds=None)
    try:
        trainer, env = _trainer(job, stop), job.unpack()
        with (
            tempfile.TemporaryDirectory(prefix="pglab-") as scratch,
            creating(Path(scratch), config) as run,
        ):
            list(trainer.complete(run))
        make_env = partial(make, env, config.env_kwargs)
        return play_trial(trainer.agent, make_env, trial, open_at_once(env, config)).mean
    except KeyboardInterrupt:
        return None
    except Exception as error:
        return Failure.of(error).portable()
