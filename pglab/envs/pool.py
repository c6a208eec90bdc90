"""Several Gymnasium environments, stepped together."""

from collections.abc import Callable, Sequence

import numpy as np

from agents.base import Agent
from agents.spaces import Array, checked_reward
from pglab.envs.making import Env, make_distinct


class Pool:
    """Unlike Gymnasium's vector environments, a pool never resets by itself and can rest a member.

    So every step is a real transition, and whole episodes cost no steps past their end.
    """

    def __init__(self, make_env: Callable[[], Env], size: int, agent: Agent) -> None:
        self.envs = make_distinct(make_env, size)
        self._agent = agent
        self.x = np.zeros((size, agent.observations.size), np.float32)  # current observations
        self.returns = np.zeros(size)  # of the episodes under way
        self.lengths = np.zeros(size, np.int64)

    def reset(self, member: int, seed: int | None = None) -> None:
        observation, _ = self.envs[member].reset(seed=seed)
        self.x[member] = self._agent.observations.encode(observation)
        self.returns[member] = self.lengths[member] = 0

    def step(
        self, members: Sequence[int], rng: np.random.Generator | None
    ) -> tuple[Array, list[int]]:
        """Have the agent act in `members`. Returns their rows, and those whose episode ended."""
        index = slice(None) if len(members) == len(self.envs) else np.array(members)
        # The agent always sees every member, since a new batch size would be compiled anew.
        samples = self._agent.choose(self.x, rng)[index]
        actions = self._agent.actions.decode(samples)
        results = [self.envs[i].step(action) for i, action in zip(members, actions, strict=True)]
        next_x = self._agent.observations.encode_all([result[0] for result in results])
        scalars = np.array([(checked_reward(r), bool(a), bool(b), 1) for _, r, a, b, _ in results])
        rows = np.concatenate([self.x[index], samples, next_x, scalars], axis=1, dtype=np.float32)
        self.x[index] = next_x
        self.returns[index] += scalars[:, 0]
        self.lengths[index] += 1
        ended = [i for i, result in zip(members, results, strict=True) if result[2] or result[3]]
        return rows, ended

    def close(self) -> None:
        for env in self.envs:
            env.close()
