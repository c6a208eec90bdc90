"""Several Gymnasium environments, stepped together."""

from collections.abc import Callable, Sequence

import numpy as np

from agents.base import Agent
from agents.experience.spaces import Array, checked_reward
from pglab.envs.making import Env, make_distinct


class Pool:
    """Unlike Gymnasium's vector environments, a pool never resets by itself and can rest a member.

    So every step is a real transition, and whole episodes cost no steps past their end.
    """

    def __init__(self, make_env: Callable[[], Env], size: int, agent: Agent) -> None:
        self.envs = make_distinct(make_env, size)
        self._observations, self._actions = agent.observations, agent.actions
        self.x = np.zeros((size, agent.observations.size), np.float32)  # current observations
        self.returns = [0.0] * size  # of the episodes under way
        self.lengths = [0] * size

    def reset(self, member: int, seed: int | None = None) -> None:
        observation, _ = self.envs[member].reset(seed=seed)
        self.x[member] = self._observations.encode(observation)
        self.returns[member], self.lengths[member] = 0.0, 0

    def step(self, members: Sequence[int], samples: Array) -> tuple[Array, list[int]]:
        """Act in `members`. Returns their rows, and those whose episode ended.

        `samples` are the policy's for all of `x`, since a new batch size would be compiled anew.
        """
        index = slice(None) if len(members) == len(self.envs) else np.array(members)
        samples = samples[index]
        observations, scalars, ended = [], [], []
        for i, action in zip(members, self._actions.decode(samples), strict=True):
            observation, reward, terminated, truncated, _ = self.envs[i].step(action)
            reward = checked_reward(reward)
            observations.append(observation)
            scalars.append((reward, 1.0 if terminated else 0.0, 1.0 if truncated else 0.0, 1.0))
            self.returns[i] += reward
            self.lengths[i] += 1
            if terminated or truncated:
                ended.append(i)
        next_x = self._observations.encode_all(observations)
        rows = np.concatenate([self.x[index], samples, next_x, scalars], axis=1, dtype=np.float32)
        self.x[index] = next_x
        return rows, ended

    def close(self) -> None:
        for env in self.envs:
            env.close()
