"""Several environments stepped together, each with the x that the agent is to act on next."""

from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from agents.base import Agent
from agents.experience.episode import require_allowed
from agents.experience.masks import checked_mask
from agents.experience.spaces import Array
from pglab.envs import atari
from pglab.envs.copies import Copies, OneByOne
from pglab.envs.faults import close_all
from pglab.envs.in_processes import InProcesses
from pglab.envs.making import Env, Maker, make_distinct, time_limit
from pglab.envs.tally import Tally
from pglab.envs.vectors import FirstMember, Together


class Pool:
    """Unlike Gymnasium's vector environments, a pool never resets by itself and can rest a member.

    So every step is a real transition, and whole episodes cost no steps past their end. A vector
    environment of the user's own has its own size and cannot rest; see `Copies.restless`.
    """

    def __init__(
        self,
        make_env: Callable[[], Env],
        size: int,
        agent: Agent,
        jobs: int = 1,
        training: bool = False,
    ) -> None:
        self._agent, self._inputs = agent, agent.x_layout
        self.copies = _copies(make_env, size, agent.wants_masks, min(jobs, size), training)
        size = self.copies.size
        self.x = agent.x_layout.join(np.zeros((size, agent.observations.size), np.float32))
        self.tallies = [Tally() for _ in range(size)]  # of the episodes under way
        self._resetting: list[int] = []  # the members whose next step is their reset

    def reset(self, members: Sequence[int], seeds: Sequence[int | None] | None = None) -> None:
        starts = self.copies.reset(members, seeds or [None] * len(members))
        for member, start in zip(members, starts, strict=True):
            self.tallies[member].restart()
            if start is None:
                self._resetting.append(member)
                continue
            encoded = self._agent.observations.encode(start[0])
            masks = self._masks([start[1]], [False])
            self.x[member] = self._inputs.join(encoded[np.newaxis], masks)[0]

    def step(
        self, members: Sequence[int], samples: Array
    ) -> tuple[Array, dict[int, dict[str, float]]]:
        """Act in `members`. Returns their rows, and the last info of each episode that ended.

        `samples` are the policy's for all of `x`, since a new batch size would be compiled anew.
        A row whose last column is 0 is no transition: its environment spent the step on a reset.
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
        observations, rewards, terminated, truncated, masks, infos = zip(*results, strict=True)
        scalars = [
            (self.tallies[i].add(reward), 1.0 if done else 0.0, 1.0 if cut else 0.0, 1.0)
            for i, reward, done, cut in zip(members, rewards, terminated, truncated, strict=True)
        ]
        encoded = agent.observations.encode_all([*observations])
        allowed = self._masks(masks, [info is not None for info in infos])
        next_x = inputs.join(encoded, allowed, memories)
        rows = np.concatenate([self.x[index], samples, next_x, scalars], axis=1, dtype=np.float32)
        self.x[index] = next_x
        while self._resetting:
            member = self._resetting.pop()
            rows[member, -1] = self.x[member, inputs.memory_columns] = 0.0
            self.tallies[member].restart()
        return rows, {i: info for i, info in zip(members, infos, strict=True) if info is not None}

    def _masks(self, masks: Sequence[Any], endings: list[bool]) -> Any:
        if all(mask is None for mask in masks):
            return 1.0
        agent, size = self._agent, self._agent.observations.size
        if not self._inputs.mask_size:
            agent.make_room_for_masks()
        if self.x.shape[1] < self._inputs.size:
            self.x = self._inputs.join(self.x[:, :size], 1.0, self.x[:, size:])
        pairs = zip(masks, endings, strict=True)
        return [checked_mask(mask, agent.actions, ended) for mask, ended in pairs]

    def close(self) -> None:
        self.copies.close()


def _copies(
    make_env: Callable[[], Env], size: int, with_masks: bool, jobs: int, training: bool
) -> Copies:
    if isinstance(make_env, Maker) and atari.can_step_together(make_env.env, make_env.env_kwargs):
        return atari.games(str(make_env.env), make_env.env_kwargs, size, jobs if jobs > 1 else 0)
    if jobs > 1:
        with closing(make_env()) as example:
            is_vector = isinstance(example, FirstMember)
        if not is_vector:
            return InProcesses(make_env, example, size, with_masks, jobs, restart=training)
    envs = make_distinct(make_env, size)
    if not isinstance(envs[0], FirstMember):
        return OneByOne(envs, with_masks)
    try:
        return Together(envs[0].vector, with_masks, time_limit(envs[0]))
    except BaseException:
        close_all(envs)
        raise
