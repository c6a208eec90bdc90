"""The notes' loop as a recorded run: `play_qlearning`, episode after episode."""

from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

import gymnasium as gym

from agents.base import Agent
from agents.experience.spaces import checked_reward
from pglab.envs.making import Env
from pglab.runs.recorder import Recorder
from pglab.seeding import Use, derive
from play import play_qlearning


class Stop(Exception):  # noqa: N818 - it is no error
    """Leaves `play_qlearning` in the middle of an episode, when the run is over."""


class Recorded(gym.Wrapper[Any, Any, Any, Any]):
    """An environment that reports to a recorder, so that `play_qlearning` needn't."""

    def __init__(self, env: Env, recorder: Recorder, agent: Agent) -> None:
        super().__init__(env)
        self._recorder, self._agent = recorder, agent
        self._updates = agent.updates
        self._return, self._length = 0.0, 0

    def reset(self, **kwargs: Any) -> Any:
        self._return, self._length = 0.0, 0
        return self.env.reset(**kwargs)

    def step(self, action: Any) -> Any:
        # Here the agent has learnt from every step so far, which makes it the time to save it.
        self.record_update()
        self.before_step()
        result = _, reward, terminated, truncated, _ = self.env.step(action)
        self._return += checked_reward(reward)
        self._length += 1
        with self._recorder.lock:
            self._recorder.steps += 1
            if terminated or truncated:
                self._recorder.add_episodes([(self._recorder.steps, self._return, self._length)])
        return result

    @property
    def finished(self) -> bool:
        """As on the other loops, a run's length is rounded up to a whole update."""
        return self._recorder.finished and not self._agent.buffer.rows

    def before_step(self) -> None:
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
        self.env.close()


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
        play_until_stopped(Recorded(self._make_env(), recorder, self._agent), self._agent, seed)
