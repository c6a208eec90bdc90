"""The vector loop: any Gymnasium environment, many copies at a time."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing

import numpy as np

from agents.base import Agent
from agents.errors import InputError
from agents.experience.buffer import require_end, side_by_side
from agents.experience.spaces import Array
from pglab.envs.making import Env
from pglab.envs.pool import Pool
from pglab.loops.waiting import Waiting
from pglab.runs.recorder import Recorder
from pglab.seeding import Use, derive

_MAX_LEAD = 16  # steps that an environment may hold over for later rollouts


class VectorLoop:
    def __init__(
        self, agent: Agent, make_env: Callable[[], Env], jobs: int = 1, advise: bool = False
    ) -> None:
        """The environments step in `jobs` processes. With `advise`, it says if more would help."""
        self._agent, self._make_env, self._jobs = agent, make_env, jobs
        self._advise = advise

    def run(self, recorder: Recorder) -> None:
        agent = self._agent
        n_steps, envs = agent.settings.batch
        with ExitStack() as stack:
            pool = Pool(self._make_env, envs, agent, self._jobs, training=True)
            stack.enter_context(closing(pool))
            if len(pool.x) != envs:
                raise InputError(f"the run has {envs} environments, and this vector {len(pool.x)}")
            self._waiting = None
            if self._advise and not pool.copies.restless and self._jobs < envs:
                self._waiting, self._advise = Waiting(self._jobs, envs), False
            recorder.tallies = pool.tallies
            seed = recorder.run.config.seed
            pool.reset(
                range(envs), [derive(seed, Use.RESET, recorder.steps, i) for i in range(envs)]
            )
            agent.begin_episode()  # a resumed run cannot go on with the episodes that it was in
            stack.enter_context(agent.programs.left_alone(envs))
            ahead: list[list[Array]] = [[] for _ in range(envs)]
            while not recorder.finished:
                if n_steps is None:
                    table = self._whole_episodes(pool, recorder)
                elif pool.copies.restless:
                    table = self._uneven_steps(pool, recorder, n_steps, ahead)
                else:
                    steps = [self._step_all(pool, recorder) for _ in range(n_steps)]
                    table = np.array([*map(agent.layout.widened, steps)])
                agent.programs.expect(pool.x)
                recorder.add_update(agent.learn_from(table))
                recorder.between_updates()

    def _whole_episodes(self, pool: Pool, recorder: Recorder) -> Array:
        episodes: list[list[Array]] = [[] for _ in pool.tallies]
        running = list(range(len(episodes)))
        while running:
            rows, ended = self._step(pool, running, recorder)
            for i, row in zip(running, rows, strict=True):
                episodes[i].append(row)
            require_end(len(episodes[running[0]]), self._agent.settings, self._agent.network_sizes)
            running = [i for i in running if i not in ended]
        pool.reset(range(len(episodes)))
        return side_by_side([[*map(self._agent.layout.widened, rows)] for rows in episodes])

    def _uneven_steps(
        self, pool: Pool, recorder: Recorder, n_steps: int, ahead: list[list[Array]]
    ) -> Array:
        """A rollout from environments that may spend a step on a reset, and so fall behind.

        Meanwhile the others' steps wait in `ahead`, and open their next rollout.
        """
        while min(map(len, ahead)) < n_steps:
            for rows, row in zip(ahead, self._step_all(pool, recorder), strict=True):
                rows += [row] if row[-1] else []
        widened = self._agent.layout.widened
        table = np.array([[widened(rows[t]) for rows in ahead] for t in range(n_steps)])
        for rows in ahead:
            # Steps from a policy that is several updates old would mislead the next one.
            del rows[: n_steps if len(rows) - n_steps <= _MAX_LEAD else None]
        return table

    def _step_all(self, pool: Pool, recorder: Recorder) -> Array:
        rows, ended = self._step(pool, range(len(pool.x)), recorder)
        if ended:
            pool.reset(ended)
        return rows

    def _step(
        self, pool: Pool, members: Sequence[int], recorder: Recorder
    ) -> tuple[Array, list[int]]:
        recorder.tick()  # at every step, since one rollout of a slow environment can take long
        samples = self._agent.choose(pool.x, self._agent.rng)
        if self._waiting is None:
            rows, ended = pool.step(members, samples)
        else:
            with self._waiting:
                rows, ended = pool.step(members, samples)
            self._waiting = None if self._waiting.has_decided else self._waiting
        recorder.steps += int(rows[:, -1].sum()) if pool.copies.restless else len(members)
        for i, info in ended.items():
            recorder.add_episode(recorder.steps, *pool.tallies[i].restart(), info)
        return rows, list(ended)
