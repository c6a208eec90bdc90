"""A study's seeds, spread over an engine's processes."""

import sys
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from agents.errors import InputError
from pglab.parallel.engine import Engine, WorkerLostError, as_they_end
from pglab.parallel.job import Job
from pglab.parallel.shipping import Files, pack_run, unpack_run
from pglab.runs.claiming import locked
from pglab.runs.config import Config
from pglab.runs.events import outcome, set_old_logs_aside
from pglab.runs.folder import CONFIG, Run, seed_folder, study_seeds
from pglab.runs.progress import counted
from pglab.runs.signals import saying_on_interruption
from pglab.text import score_text
from pglab.training import worker_tasks
from pglab.training.failures import Failure, Failures

Waiting = dict[Future[Any], tuple[int, Path]]  # each seed under way, and its folder


def prepare(engine: Engine, job: Job) -> None:
    """Start every process, and wait until one has shown that the job can run."""
    count = min(engine.size(), job.config.seeds or 1)
    futures = [engine.submit(worker_tasks.prepare, job) for _ in range(count)]
    engine.result(next(as_they_end(futures)))


def complete(engine: Engine, job: Job, run: Run, progress: bool) -> None:
    """Train whatever a run or a study still lacks, while the caller holds its lock."""
    config, is_study = run.config, run.config.seeds is not None
    if is_study:
        run.save_config()
    failures = Failures(run.folder, config.seeds or 1)
    waiting: Waiting = {}
    study = uuid.uuid4().hex  # a cluster's workers may be training other people's seeds too

    def fetch() -> None:
        if waiting:
            folders = dict(waiting.values())
            for found in engine.ask_each(worker_tasks.checkpoints, study):
                for seed in found.keys() & folders.keys():
                    _save(found[seed], folders[seed], is_study)

    with saying_on_interruption(f"each seed's latest checkpoint is saved in {run.folder}"):
        for seed in study_seeds(config):
            folder = seed_folder(run.folder, seed) if is_study else run.folder
            if not _is_finished(folder, config.changed(seed=seed, seeds=None)):
                home = folder.absolute() if engine.shares_disk else _packed(folder)
                task = worker_tasks.train_seed, job, study, seed, home, engine.stop
                waiting[engine.submit(*task)] = seed, folder
        ended = _ended(waiting, fetch, config.checkpoint_every)
        try:
            for future in counted(ended, len(waiting), "seeds") if progress else ended:
                seed, folder = waiting.pop(future)
                try:
                    files, failure = engine.result(future)
                except WorkerLostError as error:
                    files, failure = {}, Failure.of(error)
                _save(files, folder, is_study)
                if failure:
                    failures.add(seed, failure)
                elif progress:
                    print(_summary(Run(folder)), file=sys.stderr)
        except (KeyboardInterrupt, SystemExit):
            fetch()
            raise
    failures.raise_if_any()


def _save(files: Files, folder: Path, is_study: bool) -> None:
    if files:
        folder.mkdir(exist_ok=True)
        with locked(folder) if is_study else nullcontext():
            unpack_run(files, folder)


def _ended(waiting: Waiting, fetch: Callable[[], None], every: float) -> Iterator[Future[Any]]:
    """Each seed's future as it ends. Meanwhile, checkpoints are fetched from other machines."""
    pause = every
    while waiting:
        yield from as_they_end(list(waiting), pause)
        began = time.monotonic()
        fetch()
        pause = max(every, 50 * (time.monotonic() - began))  # a fiftieth of the time at most


def _packed(folder: Path) -> Files:
    set_old_logs_aside(folder)  # here, since the worker's logs will replace them
    return pack_run(folder, board=False)


def _is_finished(folder: Path, config: Config) -> bool:
    if not (folder / CONFIG).exists():
        return False
    try:
        run = Run(folder)
        # Its callbacks may have changed their minds, or its best agent's test been cut short.
        best, stopped = run.best, run.position.stopped
        is_concluded = not config.eval_every or bool(best and best.summary)
        return run.config == config and run.finished and stopped != "callback" and is_concluded
    except InputError:  # it is damaged, which its worker will report without stopping the others
        return False


def _summary(run: Run) -> str:
    position, returns = run.position, run.episodes["return"][-20:]
    score = f", return {score_text(returns.mean())}" if len(returns) else ""
    lines = [f"{position.steps:,} steps in {position.seconds:.0f} s{score}", *outcome(run)]
    return "\n".join(f"seed {run.config.seed}: {line}" for line in lines)
