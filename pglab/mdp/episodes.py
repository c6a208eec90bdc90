"""An MDP's episodes as arrays: a sample of them, or every one with its probability."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from agents.errors import InputError
from agents.experience.spaces import Array
from pglab.mdp.model import MDP

_MAX_EPISODES = 100_000
_MAX_LISTED_STEPS = 100
_MAX_SAMPLED_STEPS = 10_000

Pairs = list[tuple[int, int]]  # an episode's states and actions so far


class Episodes(NamedTuple):
    """Whole episodes side by side, [time, episodes], padded with zeros as a `Rollout` is."""

    states: Array
    actions: Array
    rewards: Array
    valid: Array
    shares: Array  # [episodes]: each one's probability, or 1 / N in a sample

    @property
    def terminated(self) -> Array:
        """1 on each episode's last step."""
        return np.asarray(-np.diff(self.valid, axis=0, append=0))

    @property
    def next_states(self) -> Array:
        """After an episode's last step there is no state, and the entry means nothing."""
        return np.roll(self.states, -1, axis=0)

    def mean(self, values: ArrayLike) -> Array:
        """The expectation of `values`, [episodes, ...]. Over all episodes, it is exact."""
        return np.tensordot(self.shares, np.asarray(values), axes=1)

    def gradients(self, policy: Array, weights: ArrayLike) -> Array:
        """Each episode's sum_t weights_t grad log pi(a_t | s_t), [episodes, states, actions].

        The gradient is in the logits of a softmax policy. `weights` broadcasts to [time, episodes].
        """
        states, actions = policy.shape
        scores = np.eye(actions)[self.actions] - policy[self.states]
        weighted = self.valid * np.asarray(weights)
        visited = np.eye(states)[self.states]
        return np.asarray(np.einsum("tn,tns,tna->nsa", weighted, visited, scores))


def all_episodes(mdp: MDP, policy: ArrayLike) -> Episodes:
    """Every episode that can happen, for an MDP that has few and no loops."""
    pi, outcomes = mdp.checked(policy), mdp.outcomes

    def extend(path: Pairs, chance: float, s: int) -> Iterator[tuple[Pairs, float]]:
        if s == mdp.states:
            yield path, chance
            return
        if len(path) == _MAX_LISTED_STEPS:
            raise InputError("the episodes are too long to list; sample them instead")
        steps = pi[s, :, np.newaxis] * outcomes[s]
        for a, following in np.argwhere(steps):
            yield from extend([*path, (s, a)], chance * steps[a, following], following)

    found = []
    for first in np.flatnonzero(mdp.start):
        for episode in extend([], mdp.start[first], int(first)):
            found.append(episode)
            if len(found) > _MAX_EPISODES:
                raise InputError("the episodes are too many to list; sample them instead")
    table = np.zeros((max(len(path) for path, _ in found), len(found), 3), np.int64)
    for n, (path, _) in enumerate(found):
        table[: len(path), n] = [(s, a, 1) for s, a in path]
    return _episodes(mdp, table, np.array([chance for _, chance in found]))


def sample_episodes(mdp: MDP, policy: ArrayLike, count: int, rng: np.random.Generator) -> Episodes:
    """`count` independent episodes, each played to its end."""
    pi, outcomes = mdp.checked(policy), mdp.outcomes

    def draw(chances: Array) -> Array:
        return np.asarray(
            (chances.cumsum(axis=-1)[..., :-1] <= rng.random((count, 1))).sum(axis=-1)
        )

    s, valid, rows = draw(mdp.start), np.ones(count, np.int64), []
    for _ in range(_MAX_SAMPLED_STEPS):
        a = valid * draw(pi[s])
        rows.append(np.stack([s, a, valid], axis=-1))
        s = draw(outcomes[s, a])
        valid = valid * (s < mdp.states)
        s = valid * s
        if not valid.any():
            return _episodes(mdp, np.array(rows), np.full(count, 1 / count))
    raise InputError(f"an episode had not ended after {_MAX_SAMPLED_STEPS:,} steps")


def _episodes(mdp: MDP, table: Array, shares: Array) -> Episodes:
    states, actions, valid = np.moveaxis(table, -1, 0)
    return Episodes(states, actions, valid * mdp.rewards[states, actions], 1.0 * valid, shares)
