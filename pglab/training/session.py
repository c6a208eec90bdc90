"""One agent and one loop, put together from a config and reused for each of its seeds."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path

from agents.a3c import A3CAgent
from agents.base import Agent
from agents.errors import InputError
from agents.storage.warm_start import warm_start
from agents.subclassing.construction import rebuild
from pglab import catalogue
from pglab.analysis.playing import open_at_once
from pglab.envs import load_port
from pglab.envs.faults import environments_own
from pglab.envs.making import EnvMaker, Maker
from pglab.loops.compiled import CompiledLoop
from pglab.loops.play import PlayLoop
from pglab.loops.processes import ProcessLoop
from pglab.loops.threads import ThreadLoop
from pglab.loops.vector import VectorLoop
from pglab.parallel.engine import Engine
from pglab.parallel.job import Job
from pglab.runs.claiming import creating, locked
from pglab.runs.config import Config
from pglab.runs.events import outcome
from pglab.runs.extras import Extras
from pglab.runs.folder import CONFIG, Run, seed_folder, study_seeds
from pglab.runs.recorder import Recorder
from pglab.seeding import seeded_globals
from pglab.text import tell
from pglab.training.callbacks import Callbacks
from pglab.training.failures import Failure, Failures
from pglab.training.validation import Validation
from pglab.training.watchers import eval_arguments


class Trainer:
    def __init__(
        self,
        config: Config,
        env: str | EnvMaker,
        progress: bool,
        extras: Extras | None = None,
        jobs: int = 1,
        workers: tuple[Engine, Job] | None = None,
    ) -> None:
        """The environments step in `jobs` processes. A3C runs in `workers`, or else in threads."""
        self.stop: Callable[[], bool] | None = None
        self._progress, self._extras, self._jobs = progress, extras or Extras(), jobs
        self._config, self._workers = config, workers
        self._make_env = Maker(env, config.env_kwargs)
        self._build(config.seed)

    def _build(self, seed: int) -> None:
        config, make_env, workers = self._config, self._make_env, self._workers
        cls, settings = catalogue.class_of(config.agent), config.agent_settings().model_dump()
        with closing(make_env()) as example:
            self.agent: Agent = rebuild(cls, example, settings, seed)
        self._warm_start()
        self._used = False
        self._copy: Agent | None = None  # the one that is evaluated
        self.loop: CompiledLoop | VectorLoop | ThreadLoop | ProcessLoop | PlayLoop
        if config.loop == "compiled":
            self.loop = CompiledLoop(self.agent, load_port(str(config.env)))
        elif config.loop == "vector":
            self.loop = VectorLoop(self.agent, make_env, self._jobs, advise=self._progress)
        elif isinstance(self.agent, A3CAgent):
            self.loop = (
                ProcessLoop(self.agent, *workers) if workers else ThreadLoop(self.agent, make_env)
            )
        else:
            self.loop = PlayLoop(self.agent, make_env)

    def complete(self, run: Run) -> Iterator[Run]:
        """Train whatever a run or a study still lacks, while the caller holds its lock.

        Yields each run as it ends, and until the next begins, `self.agent` is that run's agent.
        A study's seed that fails does not stop the others: the error comes after the last.
        """
        if run.config.seeds is None:
            yield self._train(run)
            return
        run.save_config()
        failures = Failures(run.folder, run.config.seeds)
        for seed in study_seeds(run.config):
            config = run.config.changed(seed=seed, seeds=None)
            try:
                member = self.train_member(seed_folder(run.folder, seed), config)
            except Exception as error:
                failures.add(seed, Failure.of(error))
            else:
                yield member
        failures.raise_if_any()

    def train_member(self, folder: Path, config: Config) -> Run:
        """Begin or finish one seed's run, under its own lock."""
        if not (folder / CONFIG).exists():
            with creating(folder, config) as run:
                return self._train(run)
        with locked(folder):
            run = Run(folder)
            if run.config.length > config.length:
                raise InputError(f"{folder} was extended by itself; extend the study as far")
            run.config = config
            return self._train(run)

    def _train(self, run: Run) -> Run:
        if self._used or self.agent.seed != run.config.seed:
            # A class of the user's own may hold anything, and a callback may have changed
            # anything, which only a new agent is sure to drop.
            if catalogue.own_class(run.config.agent) or self._extras.callbacks:
                self._build(run.config.seed)
            else:
                self.agent.reset(run.config.seed)
                self._warm_start()
        self._used = True
        recorder = Recorder(run, self.agent, self._progress, self._extras.tensorboard, self.stop)
        with recorder, ExitStack() as stack:
            run.save_config()  # a new length is kept only once the checkpoint has proved sound
            validation = None
            if run.config.eval_every:
                validation = stack.enter_context(closing(self._validation(recorder)))
                recorder.invite(validation)
            if self._extras.callbacks:
                recorder.invite(Callbacks(recorder, self._extras.callbacks, validation))
            recorder.between_updates()  # a resumed run may have been stopped just before a visit
            if not recorder.finished:
                self.loop.run(recorder)
            if validation is not None:
                with environments_own():
                    validation.conclude()
        if self._progress:
            for line in outcome(run):
                tell(f"seed {run.config.seed}: {line}")
        return run

    def _warm_start(self) -> None:
        if self._extras.init is not None:
            warm_start(self.agent, self._extras.init)

    def _validation(self, recorder: Recorder) -> Validation:
        config, env = self._config, self._extras.eval_env or self._make_env.env
        make_env = Maker(env, eval_arguments(config))
        with seeded_globals(config.seed):
            self._copy = self._copy or self.agent.sibling(config.seed)
        return Validation(recorder, self._copy, make_env, open_at_once(env, config), self._jobs)
