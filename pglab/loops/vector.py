"""The vector loop: any Gymnasium environment, many copies at a time."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing

import numpy as np

from agents.base import Agent
from agents.experience.buffer import require_end, side_by_side
from agents.experience.spaces import Array
from pglab.envs.making import Env
from pglab.envs.pool import Pool
from pglab.runs.recorder import Recorder
from pglab.seeding import Use, derive


class VectorLoop:
    def __init__(self, agent: Agent, make_env: Callable[[], Env]) -> None:
        self._agent, self._make_env = agent, make_env

    def run(self, recorder: Recorder) -> None:
        agent = self._agent
        n_steps, envs = agent.settings.batch
        with ExitStack() as stack:
            pool = stack.enter_context(closing(Pool(self._make_env, envs, agent)))
            recorder.tallies = pool.tallies
            for i in range(envs):
                pool.reset(i, derive(recorder.run.config.seed, Use.RESET, recorder.steps, i))
            agent.begin_episode()  # a resumed run cannot go on with the episodes that it was in
            stack.enter_context(agent.programs.left_alone(envs))
            while not recorder.finished:
                if n_steps is None:
                    table = self._whole_episodes(pool, recorder)
                else:
                    steps = [self._step(pool, range(envs), recorder)[0] for _ in range(n_steps)]
                    table = np.array([*map(agent.layout.widened, steps)])
                agent.programs.expect(pool.x)
                recorder.add_update(agent.learn_from(table))

    def _whole_episodes(self, pool: Pool, recorder: Recorder) -> Array:
        episodes: list[list[Array]] = [[] for _ in pool.tallies]
        running = list(range(len(episodes)))
        while running:
            rows, ended = self._step(pool, running, recorder)
            for i, row in zip(running, rows, strict=True):
                episodes[i].append(row)
            require_end(len(episodes[running[0]]), self._agent.settings, self._agent.network_sizes)
            running = [i for i in running if i not in ended]
        return side_by_side([[*map(self._agent.layout.widened, rows)] for rows in episodes])

    def _step(
        self, pool: Pool, members: Sequence[int], recorder: Recorder
    ) -> tuple[Array, list[int]]:
        recorder.tick()  # at every step, since one rollout of a slow environment can take long
        rows, ended = pool.step(members, self._agent.choose(pool.x, self._agent.rng))
        recorder.steps += len(members)
        for i in ended:
            recorder.add_episodes([(recorder.steps, *pool.tallies[i].restart())])
            pool.reset(i)
        return rows, ended
