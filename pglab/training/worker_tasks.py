"""What a worker does for a study or a sweep. Importing this loads no TensorFlow."""

import tempfile
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pglab.analysis.evaluation import Trial, agent_and_env, play_trial
from pglab.parallel.engine import Stop
from pglab.parallel.job import Job
from pglab.parallel.shipping import Files, pack_run, unpack_run
from pglab.runs import folder as runs

if TYPE_CHECKING:
    from pglab.training.session import Trainer

_kept = threading.local()  # a Dask worker may run several tasks at once


def _trainer(job: Job, stop: Stop | None = None) -> "Trainer":
    """The same trainer for each seed of a job, so that its program is compiled once."""
    key = job._replace(config=job.config.model_copy(update={"seed": 0, "seeds": None}))
    if getattr(_kept, "key", None) != key:
        env = job.unpack()

        from pglab.training.session import Trainer

        _kept.trainer, _kept.key = Trainer(job.config, env, False, job.tensorboard), key
    trainer: Trainer = _kept.trainer
    trainer.stop = None if stop is None else stop.is_set
    return trainer


def prepare(job: Job) -> None:
    """Build the agent, which is the last check of the job's settings."""
    _trainer(job)


def train_seed(job: Job, seed: int, home: Path | Files, stop: Stop) -> Files:
    """Complete a seed's run: in its folder, or from its files, which are then sent back."""
    trainer, config = _trainer(job, stop), job.config.changed(seed=seed, seeds=None)
    with tempfile.TemporaryDirectory(prefix="pglab-") as scratch:
        folder = home if isinstance(home, Path) else unpack_run(home, Path(scratch))
        try:
            trainer.train_member(folder, config)
        except KeyboardInterrupt:  # it was asked to stop, and raising that would end a Dask worker
            return {}
        return {} if isinstance(home, Path) else pack_run(folder)


def score_seed(job: Job, trial: Trial, stop: Stop) -> Any:
    """Train the seed `trial.seed`, and return its mean test return. Nothing else is kept."""
    trainer, config = _trainer(job, stop), job.config.changed(seed=trial.seed, seeds=None)
    with tempfile.TemporaryDirectory(prefix="pglab-") as scratch:
        try:
            with runs.creating(Path(scratch), config) as run:
                list(trainer.complete(run))
        except KeyboardInterrupt:
            return None
    return play_trial(*agent_and_env(trainer.agent, job.unpack(), config.env_kwargs), trial).mean
