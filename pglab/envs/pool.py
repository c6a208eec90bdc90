"""Several Gymnasium environments, stepped together."""

from collections.abc import Callable, Sequence

import numpy as np

from agents.base import Agent
from agents.experience.spaces import Array
from pglab.envs.faults import blame_environment, close_all
from pglab.envs.making import Env, make_distinct
from pglab.envs.tally import Tally
from play import explain_old_gym, first_observation


class Pool:
    """Unlike Gymnasium's vector environments, a pool never resets by itself and can rest a member.

    So every step is a real transition, and whole episodes cost no steps past their end.
    """

    def __init__(self, make_env: Callable[[], Env], size: int, agent: Agent) -> None:
        self._observations, self._actions = agent.observations, agent.actions
        self.x = np.zeros((size, agent.observations.size), np.float32)  # current observations
        self.tallies = [Tally() for _ in range(size)]  # of the episodes under way
        self.envs = make_distinct(make_env, size)

    def reset(self, member: int, seed: int | None = None) -> None:
        self.tallies[member].restart()
        try:
            observation = first_observation(self.envs[member], seed)
        except BaseException as error:
            blame_environment(error)
            raise
        self.x[member] = self._observations.encode(observation)

    def step(self, members: Sequence[int], samples: Array) -> tuple[Array, list[int]]:
        """Act in `members`. Returns their rows, and those whose episode ended.

        `samples` are the policy's for all of `x`, since a new batch size would be compiled anew.
        """
        index = slice(None) if len(members) == len(self.envs) else np.array(members)
        samples = samples[index]
        observations, scalars, ended = [], [], []
        # `decode` makes new arrays, so an environment that changes its action spoils no sample.
        for i, action in zip(members, self._actions.decode(samples), strict=True):
            try:
                observation, reward, terminated, truncated, _ = self.envs[i].step(action)
            except BaseException as error:
                if isinstance(error, ValueError):
                    explain_old_gym(error)
                blame_environment(error)
                raise
            reward = self.tallies[i].add(reward)
            observations.append(observation)
            scalars.append((reward, 1.0 if terminated else 0.0, 1.0 if truncated else 0.0, 1.0))
            if terminated or truncated:
                ended.append(i)
        next_x = self._observations.encode_all(observations)
        rows = np.concatenate([self.x[index], samples, next_x, scalars], axis=1, dtype=np.float32)
        self.x[index] = next_x
        return rows, ended

    def close(self) -> None:
        close_all(self.envs)
