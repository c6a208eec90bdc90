"""Where a run is trained: in this process, or by an engine's."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from pglab.envs.making import EnvMaker
from pglab.parallel.place import Place
from pglab.runs.config import Config
from pglab.runs.folder import Run
from pglab.runs.signals import unwinding_on_signals


@contextmanager
def launched(
    config: Config, env: str | EnvMaker, place: Place, progress: bool, tensorboard: bool
) -> Iterator[Callable[[Run], object]]:
    """Yields a function that completes a run of `config`. By then every setting has been checked.

    Several processes share out a study's seeds or, for one run of A3C, its workers.
    """
    workers = config.settings.get("workers") if config.seeds is None else None
    tasks = workers or config.seeds or 1
    if place.scheduler is None and min(place.jobs, tasks) == 1:
        # Imported late, so that TensorFlow loads only once all else has been checked.
        from pglab.training.session import Trainer

        trainer = Trainer(config, env, progress, tensorboard)
        yield lambda run: list(trainer.complete(run))
        return

    from pglab.parallel import a3c_worker
    from pglab.parallel.job import Job
    from pglab.training import study

    job = Job.pack(config, env, tensorboard)
    with unwinding_on_signals(), place.start(tasks) as engine:
        if workers is None:
            study.prepare(engine, job)
            yield partial(study.complete, engine, job, progress=progress)
            return
        for host in list(engine.hosts().values())[:workers]:
            host.submit(a3c_worker.load, job)  # while this process loads TensorFlow too

        from pglab.training.session import Trainer

        trainer = Trainer(config, env, progress, tensorboard, (engine, job))
        yield lambda run: list(trainer.complete(run))
