"""A3C's loop across processes: the global network is here, and each worker is somewhere else."""

import uuid
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import suppress
from itertools import cycle
from typing import Any, NamedTuple

from agents.a3c import A3CAgent
from pglab.envs.tally import Tally
from pglab.parallel import a3c_worker
from pglab.parallel.engine import Engine, WorkerLostError
from pglab.parallel.job import Job
from pglab.runs.events import note
from pglab.runs.folder import EVENTS
from pglab.runs.recorder import Recorder
from pglab.seeding import Use, derive

_SECONDS_TO_DISMISS = 2


class _Worker(NamedTuple):
    number: int
    key: str
    host: str
    version: int  # of the weights that it was last sent


class ProcessLoop:
    def __init__(self, agent: A3CAgent, engine: Engine, job: Job) -> None:
        self._agent, self._engine, self._job = agent, engine, job
        self._running: dict[Future[Any], _Worker] = {}

    def run(self, recorder: Recorder) -> None:
        self._hosts, self._recorder = self._engine.hosts(), recorder
        self._alive, weights = self._agent.settings.workers, self._agent.pull()
        recorder.tallies = [Tally() for _ in range(self._alive)]
        try:
            for i, host in zip(range(self._alive), cycle(self._hosts)):
                seed = derive(self._agent.seed, Use.WORKER, recorder.steps, i)
                worker = _Worker(i + 1, uuid.uuid4().hex, host, weights[1])
                self._send(worker, a3c_worker.begin, self._job, seed, weights)
            while not recorder.finished:
                ended, _ = wait(self._running, timeout=0.1, return_when=FIRST_COMPLETED)
                for future in ended:
                    if not recorder.finished:
                        self._receive(future)
                gone = self._engine.missing(self._hosts)
                for future in [f for f, worker in self._running.items() if worker.host in gone]:
                    future.cancel()
                    self._lose(self._running.pop(future))
                recorder.tick()
        finally:
            self._dismiss()

    def _receive(self, future: Future[Any]) -> None:
        worker, recorder = self._running.pop(future), self._recorder
        try:
            push: a3c_worker.Push = self._engine.result(future)
        except (BrokenExecutor, WorkerLostError):
            self._lose(worker)
            return
        if push.has_masks:
            self._agent.make_room_for_masks()
        weights, version = self._agent.push(push.message)
        before = recorder.steps
        recorder.steps += self._agent.settings.n_steps
        for at, total, length, info in push.episodes:
            recorder.add_episode(before + at, total, length, info)
        recorder.tallies[worker.number - 1] = Tally(*push.unfinished)
        recorder.add_update(push.diagnostics | {"staleness": version - 1 - worker.version})
        self._send(worker._replace(version=version), a3c_worker.exchange, (weights, version))
        recorder.between_updates()

    def _send(self, worker: _Worker, function: Any, *arguments: Any) -> None:
        try:
            future = self._hosts[worker.host].submit(function, worker.key, *arguments)
        except BrokenExecutor:
            self._lose(worker)
        else:
            self._running[future] = worker

    def _lose(self, worker: _Worker) -> None:
        self._alive -= 1
        recorder = self._recorder
        news = (
            f"A3C worker {worker.number} ({worker.host}) died at step {recorder.steps:,}; "
            f"{self._alive} of {self._agent.settings.workers} go on"
        )
        note(recorder.run.folder, news)
        if not self._alive:
            recorder.save()
            raise WorkerLostError(
                f"every A3C worker has died; the checkpoint is saved, and {EVENTS} says when"
            )

    def _dismiss(self) -> None:
        """End the workers' threads, since a cluster's processes outlive the run."""
        with suppress(Exception):  # a process or a cluster that has gone needs no telling
            hosts, workers = self._hosts, self._running.values()
            told = [hosts[w.host].submit(a3c_worker.dismiss, w.key) for w in workers]
            wait(told, _SECONDS_TO_DISMISS)
        self._running = {}
