"""A3C's loop: a thread for each worker, running `play_qlearning` on its own environment."""

import threading
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import Any

from agents.a3c import A3CAgent, A3CWorker
from pglab.envs.making import Env, make_distinct
from pglab.loops.play import Recorded, Stop, play_until_stopped
from pglab.runs.recorder import Recorder
from pglab.seeding import Use, derive


class _WorkerEnv(Recorded):
    def __init__(
        self, env: Env, recorder: Recorder, worker: A3CWorker, stop: threading.Event, lock: Any
    ) -> None:
        super().__init__(env, recorder, worker)
        self._stop, self._lock = stop, lock

    def before_step(self) -> None:
        self.record_update()
        if self._recorder.is_visit_due and not (self._agent.buffer.rows or self._stop.is_set()):
            with self._lock:  # the other workers wait, so the global network stands still
                self._recorder.between_updates()
        if self._stop.is_set() or self.finished:
            raise Stop


class ThreadLoop:
    def __init__(self, agent: A3CAgent, make_env: Callable[[], Env]) -> None:
        self._agent, self._make_env = agent, make_env

    def run(self, recorder: Recorder) -> None:
        """Whatever ends the run (its length, a signal, a worker's exception) ends every thread."""
        count, stop = self._agent.settings.workers, threading.Event()
        seeds = [derive(self._agent.seed, Use.WORKER, recorder.steps, i) for i in range(count)]
        workers = [self._agent.worker(seed) for seed in seeds]
        envs = [
            _WorkerEnv(env, recorder, worker, stop, self._agent.lock)
            for env, worker in zip(make_distinct(self._make_env, count), workers, strict=True)
        ]
        with ThreadPoolExecutor(count, thread_name_prefix="a3c-worker") as threads:
            try:
                jobs = zip(envs, workers, seeds, strict=True)
                running = {threads.submit(play_until_stopped, *job) for job in jobs}
                while running:
                    ended, running = wait(running, timeout=0.1, return_when=FIRST_EXCEPTION)
                    for thread in ended:
                        thread.result()  # raises what the worker raised
                    with self._agent.lock:  # no push lands halfway through a checkpoint
                        recorder.tick()
            finally:
                stop.set()
