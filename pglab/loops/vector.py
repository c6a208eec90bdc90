"""The vector loop: any Gymnasium environment, many copies at a time."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial

import numpy as np

from agents.base import Agent
from agents.experience.rollout import require_end, side_by_side
from agents.experience.spaces import Array
from agents.xla import lite
from pglab.envs.making import Env
from pglab.envs.pool import Pool
from pglab.runs.recorder import Recorder
from pglab.seeding import Use, derive


class VectorLoop:
    def __init__(self, agent: Agent, make_env: Callable[[], Env]) -> None:
        self._agent, self._make_env = agent, make_env
        envs = agent.settings.batch[1]
        self._lite = lite.LitePolicy(agent, envs) if lite.suits(agent, envs) else None
        self._choose: Callable[[Array], Array] = self._lite or partial(agent.choose, rng=agent.rng)

    def run(self, recorder: Recorder) -> None:
        agent = self._agent
        n_steps, envs = agent.settings.batch
        with closing(Pool(self._make_env, envs, agent)) as pool:
            recorder.tallies = pool.tallies
            for i in range(envs):
                pool.reset(i, derive(recorder.run.config.seed, Use.RESET, recorder.steps, i))
            agent.begin_episode()  # a resumed run cannot go on with the episodes that it was in
            if n_steps == 1 and agent.keeps("choose", "learn_from"):
                self._update_at_every_step(pool, recorder)
            else:
                self._update_on_rollouts(pool, recorder)

    def _update_at_every_step(self, pool: Pool, recorder: Recorder) -> None:
        """Each update also draws the next actions, which halves the calls into TensorFlow."""
        samples = self._choose(pool.x)
        while not recorder.finished:
            rows, _ = self._step(pool, range(len(samples)), samples, recorder)
            diagnostics, samples = self._agent.learn_and_choose(rows, pool.x)
            recorder.add_update(diagnostics)

    def _update_on_rollouts(self, pool: Pool, recorder: Recorder) -> None:
        n_steps, envs = self._agent.settings.batch
        if self._lite:
            self._lite.begin()
        while not recorder.finished:
            if n_steps is None:
                table = self._whole_episodes(pool, recorder)
            else:
                steps = (
                    self._step(pool, range(envs), self._choose(pool.x), recorder)[0]
                    for _ in range(n_steps)
                )
                table = np.array(list(steps))
            recorder.add_update(self._agent.learn_from(table))
            if self._lite:
                self._lite.refresh()

    def _whole_episodes(self, pool: Pool, recorder: Recorder) -> Array:
        episodes: list[list[Array]] = [[] for _ in pool.envs]
        running = list(range(len(episodes)))
        while running:
            rows, ended = self._step(pool, running, self._choose(pool.x), recorder)
            for i, row in zip(running, rows, strict=True):
                episodes[i].append(row)
            require_end(len(episodes[running[0]]))
            running = [i for i in running if i not in ended]
        return side_by_side(episodes)

    def _step(
        self, pool: Pool, members: Sequence[int], samples: Array, recorder: Recorder
    ) -> tuple[Array, list[int]]:
        recorder.tick()  # at every step, since one rollout of a slow environment can take long
        rows, ended = pool.step(members, samples)
        recorder.steps += len(members)
        for i in ended:
            recorder.add_episodes([(recorder.steps, *pool.tallies[i].restart())])
            pool.reset(i)
        return rows, ended
