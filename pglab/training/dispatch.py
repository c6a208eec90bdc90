"""Where a run is trained: in this process, or by an engine's."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial

from pglab.envs.making import EnvMaker, make
from pglab.envs.vectors import refuse_jobs
from pglab.parallel.place import Place
from pglab.runs.config import Config
from pglab.runs.extras import Extras
from pglab.runs.folder import Run
from pglab.runs.signals import unwinding_on_signals
from pglab.text import tell


@contextmanager
def launched(
    config: Config, env: str | EnvMaker, place: Place, progress: bool, extras: Extras
) -> Iterator[Callable[[Run], object]]:
    """Yields a function that completes a run of `config`. By then every setting has been checked.

    Several processes share out a study's seeds, or one run's environments, or A3C's workers.
    """
    workers = config.settings.get("workers") if config.seeds is None else None
    tasks = workers or config.seeds or 1
    if place.scheduler is None and min(place.jobs, tasks) == 1:
        jobs = place.jobs if config.loop == "vector" else 1
        if jobs > 1:
            with closing(make(env, config.env_kwargs)) as example:
                refuse_jobs(example, jobs)
        elif place.jobs > 1:
            tell(f"one run on the {config.loop} loop uses one process; jobs are for --loop vector")
        # Imported late, so that TensorFlow loads only once all else has been checked.
        from pglab.training.session import Trainer

        trainer = Trainer(config, env, progress, extras, jobs)
        yield lambda run: list(trainer.complete(run))
        return

    from pglab.parallel import a3c_worker
    from pglab.parallel.job import Job
    from pglab.training import study

    job = Job.pack(config, env, extras)
    with unwinding_on_signals(), place.start(tasks) as engine:
        if workers is None:
            study.prepare(engine, job)
            yield partial(study.complete, engine, job, progress=progress)
            return
        for host in list(engine.hosts().values())[:workers]:
            host.submit(a3c_worker.load, job)  # while this process loads TensorFlow too

        from pglab.training.session import Trainer

        trainer = Trainer(config, env, progress, extras, workers=(engine, job))
        yield lambda run: list(trainer.complete(run))
