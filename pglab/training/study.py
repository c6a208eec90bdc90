"""A study's seeds, spread over an engine's processes."""

import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from agents.errors import InputError
from pglab.parallel.engine import Engine, WorkerLostError
from pglab.parallel.job import Job
from pglab.parallel.shipping import Files, pack_run, unpack_run
from pglab.runs.claiming import locked
from pglab.runs.config import Config
from pglab.runs.events import set_old_logs_aside
from pglab.runs.folder import CONFIG, Run, seed_folder, study_seeds
from pglab.runs.progress import counted
from pglab.runs.signals import saying_on_interruption
from pglab.text import score_text
from pglab.training import worker_tasks
from pglab.training.failures import Failure, Failures


def prepare(engine: Engine, job: Job) -> None:
    """Start every process, and wait until one has shown that the job can run."""
    count = min(engine.size(), job.config.seeds or 1)
    futures = [engine.submit(worker_tasks.prepare, job) for _ in range(count)]
    engine.result(next(_as_they_end(futures)))


def complete(engine: Engine, job: Job, run: Run, progress: bool) -> None:
    """Train whatever a run or a study still lacks, while the caller holds its lock."""
    config, is_study = run.config, run.config.seeds is not None
    if is_study:
        run.save_config()
    failures = Failures(run.folder, config.seeds or 1)
    waiting: dict[Future[Any], tuple[int, Path]] = {}
    with saying_on_interruption(f"the seeds that finished are saved in {run.folder}"):
        for seed in study_seeds(config):
            folder = seed_folder(run.folder, seed) if is_study else run.folder
            if not _is_finished(folder, config.changed(seed=seed, seeds=None)):
                home = folder.absolute() if engine.shares_disk else _packed(folder)
                future = engine.submit(worker_tasks.train_seed, job, seed, home, engine.stop)
                waiting[future] = seed, folder
        ended = _as_they_end(list(waiting))
        for future in counted(ended, len(waiting), "seeds") if progress else ended:
            seed, folder = waiting.pop(future)
            try:
                files, failure = engine.result(future)
            except WorkerLostError as error:
                files, failure = {}, Failure.of(error)
            if files:
                folder.mkdir(exist_ok=True)
                with locked(folder) if is_study else nullcontext():
                    unpack_run(files, folder)
            if failure:
                failures.add(seed, failure)
            elif progress:
                print(_summary(Run(folder)), file=sys.stderr)
    failures.raise_if_any()


def _as_they_end(futures: Iterable[Future[Any]]) -> Iterator[Future[Any]]:
    waiting = set(futures)
    while waiting:
        # On Windows, a wait with no timeout is deaf to Ctrl-C.
        ended, waiting = wait(waiting, timeout=0.5, return_when=FIRST_COMPLETED)
        while ended:
            yield ended.pop()


def _packed(folder: Path) -> Files:
    set_old_logs_aside(folder)  # here, since the worker's logs will replace them
    return pack_run(folder, board=False)


def _is_finished(folder: Path, config: Config) -> bool:
    if not (folder / CONFIG).exists():
        return False
    try:
        run = Run(folder)
        return run.config == config and run.finished
    except InputError:  # it is damaged, which its worker will report without stopping the others
        return False


def _summary(run: Run) -> str:
    position, returns = run.position, run.episodes["return"][-20:]
    score = f", return {score_text(returns.mean())}" if len(returns) else ""
    return f"seed {run.config.seed}: {position.steps:,} steps in {position.seconds:.0f} s{score}"
