"""Several environments stepped together, each with the x that the agent is to act on next."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from agents.base import Agent
from agents.experience.episode import require_allowed
from agents.experience.masks import checked_mask
from agents.experience.spaces import Array
from pglab.envs.copies import copies_of
from pglab.envs.making import Env
from pglab.envs.tally import Tally


class Pool:
    """Unlike Gymnasium's vector environments, a pool never resets by itself and can rest a member.

    So every step is a real transition, and whole episodes cost no steps past their end.
    """

    def __init__(self, make_env: Callable[[], Env], size: int, agent: Agent) -> None:
        self._agent, self._inputs = agent, agent.x_layout
        self.x = agent.x_layout.join(np.zeros((size, agent.observations.size), np.float32))
        self.tallies = [Tally() for _ in range(size)]  # of the episodes under way
        self.copies = copies_of(make_env, size, agent.wants_masks)

    def reset(self, member: int, seed: int | None = None) -> None:
        self.tallies[member].restart()
        observation, mask = self.copies.reset(member, seed)
        encoded, masks = self._agent.observations.encode(observation), self._masks([mask], [False])
        self.x[member] = self._inputs.join(encoded[np.newaxis], masks)[0]

    def step(self, members: Sequence[int], samples: Array) -> tuple[Array, list[int]]:
        """Act in `members`. Returns their rows, and those whose episode ended.

        `samples` are the policy's for all of `x`, since a new batch size would be compiled anew.
        """
        agent, inputs = self._agent, self._inputs
        index = slice(None) if len(members) == len(self.x) else np.array(members)
        samples = samples[index]
        # `decode` makes new arrays, so an environment that changes its action spoils no sample.
        actions = agent.actions.decode(samples)
        if inputs.mask_size:
            require_allowed(agent, self.x[index], samples)
        memories = agent.programs.advance(self.x)[index] if inputs.memory_size else 0.0

        results = self.copies.step(members, actions)
        observations, rewards, terminated, truncated, masks = zip(*results, strict=True)
        scalars = [
            (self.tallies[i].add(reward), 1.0 if done else 0.0, 1.0 if cut else 0.0, 1.0)
            for i, reward, done, cut in zip(members, rewards, terminated, truncated, strict=True)
        ]
        endings = [bool(row[1] or row[2]) for row in scalars]
        encoded, allowed = (
            agent.observations.encode_all([*observations]),
            self._masks(masks, endings),
        )
        next_x = inputs.join(encoded, allowed, memories)
        rows = np.concatenate([self.x[index], samples, next_x, scalars], axis=1, dtype=np.float32)
        self.x[index] = next_x
        return rows, [i for i, ended in zip(members, endings, strict=True) if ended]

    def _masks(self, masks: Sequence[Any], endings: list[bool]) -> Any:
        if all(mask is None for mask in masks):
            return 1.0
        agent, size = self._agent, self._agent.observations.size
        if not self._inputs.mask_size:
            agent.make_room_for_masks()
            self.x = self._inputs.join(self.x[:, :size], 1.0, self.x[:, size:])
        pairs = zip(masks, endings, strict=True)
        return [checked_mask(mask, agent.actions, ended) for mask, ended in pairs]

    def close(self) -> None:
        self.copies.close()
