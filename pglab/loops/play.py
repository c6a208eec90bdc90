"""The notes' loop as a recorded run: `play_qlearning`, episode after episode."""

from collections.abc import Callable
from contextlib import closing, nullcontext, suppress
from typing import Any

from agents.base import Agent
from agents.subclassing.overrides import overridden
from pglab.envs.making import Env
from pglab.envs.tally import Tallied, numbers_in
from pglab.runs.recorder import Recorder
from pglab.seeding import Use, derive, seeded_globals
from play import play_qlearning


class Stop(Exception):  # noqa: N818 - it is no error
    """Leaves `play_qlearning` in the middle of an episode, when the run is over."""


class Recorded(Tallied):
    """An environment that reports to a recorder, so that `play_qlearning` needn't."""

    def __init__(self, env: Env, recorder: Recorder, agent: Agent) -> None:
        super().__init__(env)
        self._recorder, self._agent = recorder, agent
        self._updates = agent.updates
        recorder.tallies.append(self.tally)

    def after_step(self, episode: tuple[float, int] | None, info: Any) -> None:
        with self._recorder.lock:
            self._recorder.steps += 1
            if episode:
                self._recorder.add_episode(self._recorder.steps, *episode, numbers_in(info))

    @property
    def finished(self) -> bool:
        """As on the other loops, a run's length is rounded up to a whole update."""
        return self._recorder.finished and not self._agent.buffer.rows

    def before_step(self) -> None:
        self.record_update()
        if not self._agent.buffer.rows:
            self._recorder.between_updates()
        if self.finished:
            raise Stop
        self._recorder.tick()

    def record_update(self) -> None:
        if self._agent.updates > self._updates:
            self._updates = self._agent.updates
            with self._recorder.lock:
                self._recorder.add_update(self._agent.diagnostics)

    def close(self) -> None:
        self.record_update()  # the one that followed the last step
        super().close()


def play_until_stopped(env: Recorded, agent: Agent, seed: int) -> None:
    with closing(env), suppress(Stop):
        play_qlearning(env, agent, train=True, seed=seed)
        while True:
            play_qlearning(env, agent, train=True)


class PlayLoop:
    def __init__(self, agent: Agent, make_env: Callable[[], Env]) -> None:
        self._agent, self._make_env = agent, make_env

    def run(self, recorder: Recorder) -> None:
        # A resumed run must not meet the start states of its first episodes again.
        seed = recorder.run.config.seed
        seed = derive(seed, Use.RESET, recorder.steps) if recorder.steps else seed
        env = Recorded(self._make_env(), recorder, self._agent)
        is_own = overridden(self._agent, "decide", "learn")
        with seeded_globals(derive(seed, Use.NOISE)) if is_own else nullcontext():
            play_until_stopped(env, self._agent, seed)
