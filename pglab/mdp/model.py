"""A finite MDP and its exact solvers. A policy is a table of probabilities, [states, actions]."""

from dataclasses import dataclass
from typing import Any, Self

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from agents.errors import InputError
from agents.experience.spaces import Array

_ROUNDING = 1e-6  # a policy may come from a float32 network
_MAX_SWEEPS = 100_000


def distributions(name: str, values: ArrayLike, shape: tuple[int, ...]) -> Array:
    """`values`, if it has this shape and each row along its last axis is a distribution."""
    table = np.asarray(values, np.float64)
    if table.shape != shape:
        raise InputError(f"{name} should have shape {shape}, not {table.shape}")
    totals = table.sum(axis=-1, keepdims=True)
    if not (np.all(table >= 0) and np.all(np.abs(totals - 1) < 10 * _ROUNDING)):
        raise InputError(f"{name} should hold probabilities that sum to 1")
    return np.asarray(table / totals)


@dataclass(frozen=True, eq=False)
class MDP:
    """What `transitions[s, a]` lacks of summing to 1 is the chance that the episode ends there."""

    transitions: Array  # [states, actions, next states]
    rewards: Array  # [states, actions], in expectation
    start: Array  # [states]
    gamma: float
    state_names: tuple[str, ...] = ()
    action_names: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name in "transitions", "rewards":
            object.__setattr__(self, name, np.array(getattr(self, name), np.float64))
        if self.rewards.ndim != 2 or not np.isfinite(self.rewards).all():
            raise InputError("rewards should be finite numbers, shaped [states, actions]")
        if self.transitions.shape != (shape := (*self.rewards.shape, self.states)):
            raise InputError(f"transitions should have shape {shape}, not {self.transitions.shape}")
        if not (np.all(self.transitions >= 0) and self.transitions.sum(-1).max() < 1 + _ROUNDING):
            raise InputError("transitions should hold probabilities that sum to at most 1")
        if not 0 <= self.gamma <= 1:
            raise InputError(f"gamma should be from 0 to 1, not {self.gamma}")
        object.__setattr__(self, "start", distributions("start", self.start, (self.states,)))

    @classmethod
    def from_env(cls, env: gym.Env[Any, Any], gamma: float) -> Self:
        """The MDP in a toy-text environment's own tables. Its time limit is no part of it."""
        task: Any = env.unwrapped
        if not (hasattr(task, "P") and hasattr(task, "initial_state_distrib")):
            raise InputError(f"{task} has no tables P and initial_state_distrib to read")
        states, actions = task.observation_space.n, task.action_space.n
        transitions, rewards = np.zeros((states, actions, states)), np.zeros((states, actions))
        for s, a in np.ndindex(states, actions):
            for chance, following, reward, terminated in task.P[s][a]:
                rewards[s, a] += chance * reward
                if not terminated:
                    transitions[s, a, following] += chance
        return cls(transitions, rewards, task.initial_state_distrib, gamma)

    @property
    def states(self) -> int:
        return int(self.rewards.shape[0])

    @property
    def actions(self) -> int:
        return int(self.rewards.shape[1])

    @property
    def uniform(self) -> Array:
        """The policy that tosses a fair die in every state."""
        return np.full(self.rewards.shape, 1 / self.actions)

    @property
    def outcomes(self) -> Array:
        """`transitions` with one more column, for the end of the episode."""
        ending = 1 - self.transitions.sum(axis=-1, keepdims=True)
        table = np.concatenate([self.transitions, np.where(ending > _ROUNDING, ending, 0)], -1)
        return np.asarray(table / table.sum(axis=-1, keepdims=True))

    def checked(self, policy: ArrayLike) -> Array:
        return distributions("the policy", policy, self.rewards.shape)

    def chain(self, policy: ArrayLike) -> Array:
        """p(s' | s) under the policy, [states, next states]."""
        return np.asarray(np.einsum("sa,san->sn", self.checked(policy), self.transitions))

    def pair_chain(self, policy: ArrayLike) -> Array:
        """p(s', a' | s, a) = p(s' | s, a) pi(a' | s'), [pairs, next pairs]."""
        pairs = np.einsum("san,nb->sanb", self.transitions, self.checked(policy))
        return np.asarray(pairs.reshape(self.rewards.size, self.rewards.size))

    def v(self, policy: ArrayLike) -> Array:
        """V, from the Bellman equation V = r + gamma P V, which is linear."""
        rewards = np.sum(self.checked(policy) * self.rewards, axis=1)
        return np.linalg.solve(self._bellman_matrix(policy), rewards)

    def q(self, policy: ArrayLike) -> Array:
        """Q(s, a) = r(s, a) + gamma E[V(s')]."""
        return np.asarray(self.rewards + self.gamma * self.transitions @ self.v(policy))

    def advantage(self, policy: ArrayLike) -> Array:
        """A(s, a) = Q(s, a) - V(s)."""
        return np.asarray(self.q(policy) - self.v(policy)[:, np.newaxis])

    def objective(self, policy: ArrayLike) -> float:
        """J, the expected discounted return of an episode."""
        return float(self.start @ self.v(policy))

    def visits(self, policy: ArrayLike) -> Array:
        """d(s), an episode's expected visits to each state, with step t counting gamma ** t."""
        return np.linalg.solve(self._bellman_matrix(policy).T, self.start)

    def gradient(self, policy: ArrayLike) -> Array:
        """The gradient of J in the logits of a softmax policy: d(s) pi(a | s) A(s, a)."""
        weights = self.visits(policy)[:, np.newaxis] * self.checked(policy)
        return np.asarray(weights * self.advantage(policy))

    def surrogate(self, old: ArrayLike, new: ArrayLike) -> float:
        """J(new) - J(old), if the new policy visited the states that the old one does."""
        return float(self.visits(old) @ np.sum(self.checked(new) * self.advantage(old), axis=1))

    def kl(self, old: ArrayLike, new: ArrayLike) -> float:
        """KL(old, new), averaged over the states that the old policy visits."""
        p, q, visits = self.checked(old), self.checked(new), self.visits(old)
        weights = visits[:, np.newaxis] / visits.sum() * p
        seen = weights > 0
        with np.errstate(divide="ignore"):  # it is infinite if `new` rules out what `old` does
            return float(weights[seen] @ np.log(p[seen] / q[seen]))

    def optimal_q(self) -> Array:
        """Q*, by value iteration."""
        q = np.zeros_like(self.rewards)
        for _ in range(_MAX_SWEEPS):
            q, before = self.rewards + self.gamma * (self.transitions @ q.max(axis=1)), q
            if np.abs(q - before).max() <= 1e-14 * np.abs(q).max():
                return np.asarray(q)
        raise InputError("the optimal values do not settle; use a lower gamma")

    def _bellman_matrix(self, policy: ArrayLike) -> Array:
        matrix = np.eye(self.states) - self.gamma * self.chain(policy)
        if self.gamma == 1 and np.linalg.matrix_rank(matrix, tol=1e-12) < self.states:
            raise InputError("this policy can go on for ever, so its values need a gamma below 1")
        return matrix


def softmax(logits: ArrayLike) -> Array:
    """The policy that a table of logits stands for."""
    weights = np.exp(np.asarray(logits) - np.max(logits, axis=-1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def greedy(q: Array) -> Array:
    """The policy that always takes the action with the highest Q, the first of any that tie."""
    best = q >= q.max(axis=1, keepdims=True) - 1e-12 * np.abs(q).max()
    return np.asarray(np.eye(q.shape[1])[best.argmax(axis=1)])


def stationary(chain: Array) -> Array:
    """The distribution mu that a step leaves unchanged: mu @ chain = mu."""
    chain = distributions("a chain that never ends", chain, (len(chain), len(chain)))
    values, vectors = np.linalg.eig(chain.T)
    (ones,) = np.nonzero(np.abs(values - 1) < 1e-9)
    if len(ones) != 1:
        raise InputError("the chain has separate parts, so where it settles depends on its start")
    mu = np.abs(vectors[:, ones[0]])
    return np.asarray(mu / mu.sum())
