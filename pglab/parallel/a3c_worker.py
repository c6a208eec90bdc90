"""An A3C worker in another process. Importing this loads no TensorFlow.

The worker runs `play_qlearning` in a thread, just as it would beside the global network. When it
pushes, the gradient becomes the result of a task, and the next task brings the new weights.
"""

import threading
from contextlib import closing, suppress
from importlib import import_module
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from agents.experience.spaces import Array
from pglab import catalogue
from pglab.envs.making import Env, make
from pglab.envs.tally import Tallied, numbers_in
from pglab.parallel.engine import WorkerLostError
from pglab.parallel.job import Job
from play import play_qlearning

Weights = tuple[Array, int]  # and their version
Ended = tuple[int, float, int, dict[str, float]]  # (the step within a push, return, length, info)

_SECONDS_UNTIL_FORGOTTEN = 3600  # by a global network that was killed


class Push(NamedTuple):
    message: Array
    diagnostics: dict[str, float]
    episodes: list[Ended]
    unfinished: tuple[float, int]  # the return and the length of the episode under way
    has_masks: bool


class _Dismissed(Exception):  # noqa: N818 - it is no error
    pass


class _WorkerEnv(Tallied):
    """Notes the episodes that end between pushes."""

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self._steps = 0
        self._episodes: list[Ended] = []

    def after_step(self, episode: tuple[float, int] | None, info: Any) -> None:
        self._steps += 1
        if episode:
            self._episodes.append((self._steps, *episode, numbers_in(info)))

    def take(self) -> list[Ended]:
        episodes, self._episodes, self._steps = self._episodes, [], 0
        return episodes


class _Link:
    """What the worker takes for the global network."""

    def __init__(self) -> None:
        self.inbox: SimpleQueue[Weights | None] = SimpleQueue()
        self.outbox: SimpleQueue[Push | BaseException] = SimpleQueue()
        self._has_masks = False

    def work(self, key: str, job: Job, env: Any, seed: int) -> None:
        from agents.a3c import worker_class
        from agents.subclassing.construction import rebuild

        try:
            with closing(_WorkerEnv(make(env, job.config.env_kwargs))) as self._env:
                cls = worker_class(catalogue.class_of(job.config.agent))
                settings = job.config.agent_settings().model_dump()
                self._worker = rebuild(cls, self._env, settings, seed)
                self._worker.join(self)
                play_qlearning(self._env, self._worker, train=True, seed=seed)
                while True:
                    play_qlearning(self._env, self._worker, train=True)
        except _Dismissed:
            self.outbox.put(WorkerLostError("it was dismissed"))
        except BaseException as error:
            self.outbox.put(error)
        finally:
            del _links[key]

    def pull(self) -> Weights:
        with suppress(Empty):
            if weights := self.inbox.get(timeout=_SECONDS_UNTIL_FORGOTTEN):
                return weights
        raise _Dismissed

    def push(self, message: Array) -> Weights:
        unfinished = self._env.tally.total, self._env.tally.length
        diagnostics = dict(self._worker.diagnostics)
        self.outbox.put(Push(message, diagnostics, self._env.take(), unfinished, self._has_masks))
        return self.pull()

    def make_room_for_masks(self) -> None:
        self._has_masks = True


_links: dict[str, _Link] = {}


def load(job: Job) -> None:
    job.unpack()
    import_module("agents.a3c")


def begin(key: str, job: Job, seed: int, weights: Weights) -> Push:
    """Start a worker, known from now on by `key`, and return its first push."""
    env, _links[key] = job.unpack(), _Link()
    threading.Thread(target=_links[key].work, args=(key, job, env, seed), daemon=True).start()
    return exchange(key, weights)


def exchange(key: str, weights: Weights) -> Push:
    """Give a worker new weights, and return its next push."""
    if (link := _links.get(key)) is None:
        raise WorkerLostError("its process was restarted")
    link.inbox.put(weights)
    push = link.outbox.get()
    if isinstance(push, BaseException):
        raise push
    return push


def dismiss(key: str) -> None:
    if link := _links.get(key):
        link.inbox.put(None)
