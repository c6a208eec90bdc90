"""A study's seeds, spread over an engine's processes."""

import sys
from concurrent.futures import FIRST_COMPLETED, Future, as_completed, wait
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from pglab.parallel.engine import Engine
from pglab.parallel.job import Job
from pglab.parallel.shipping import pack_run, unpack_run
from pglab.runs import folder as runs
from pglab.runs.config import Config
from pglab.runs.progress import counted
from pglab.training import worker_tasks as tasks


def prepare(engine: Engine, job: Job) -> None:
    """Start every process, and wait until one has shown that the job can run."""
    count = min(engine.size(), job.config.seeds or 1)
    done, _ = wait([engine.submit(tasks.prepare, job) for _ in range(count)], None, FIRST_COMPLETED)
    engine.result(done.pop())


def complete(engine: Engine, job: Job, run: runs.Run, progress: bool) -> None:
    """Train whatever a run or a study still lacks, while the caller holds its lock."""
    config, is_study = run.config, run.config.seeds is not None
    if is_study:
        run.save_config()
    seeds = runs.study_seeds(config)
    waiting: dict[Future[Any], Path] = {}
    try:
        for seed in seeds:
            folder = runs.seed_folder(run.folder, seed) if is_study else run.folder
            if not _is_finished(folder, config.changed(seed=seed, seeds=None)):
                home = folder.absolute() if engine.shares_disk else pack_run(folder, board=False)
                waiting[engine.submit(tasks.train_seed, job, seed, home, engine.stop)] = folder
        ended = as_completed(waiting.copy())
        for future in counted(ended, len(waiting), "seeds") if progress else ended:
            if files := engine.result(future):
                waiting[future].mkdir(exist_ok=True)
                with runs.locked(waiting[future]) if is_study else nullcontext():
                    unpack_run(files, waiting[future])
            folder = waiting.pop(future)
            if progress:
                print(_summary(runs.Run(folder)), file=sys.stderr)
    except KeyboardInterrupt:
        raise KeyboardInterrupt(
            f"interrupted; the seeds that finished are saved in {run.folder}"
        ) from None


def _is_finished(folder: Path, config: Config) -> bool:
    if not (folder / runs.CONFIG).exists():
        return False
    run = runs.Run(folder)
    return run.config == config and run.finished


def _summary(run: runs.Run) -> str:
    position, returns = run.position, run.episodes["return"][-20:]
    score = f", return {returns.mean():.1f}" if len(returns) else ""
    return f"seed {run.config.seed}: {position.steps:,} steps in {position.seconds:.0f} s{score}"
