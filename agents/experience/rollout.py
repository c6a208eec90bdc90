"""Experience, as every loop hands it to every agent."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from agents.errors import InputError
from agents.experience.spaces import Array

MAX_EPISODE_STEPS = 1_000_000


class Rollout(NamedTuple):
    """Transitions as float32 tensors shaped [time, envs, ...]. Flags are 0 or 1."""

    observations: tf.Tensor  # [T, E, observation size]
    actions: tf.Tensor  # [T, E, action size]: indices from 0, or unclipped reals
    next_observations: tf.Tensor  # [T, E, observation size], from before any reset
    rewards: tf.Tensor  # [T, E]
    terminated: tf.Tensor  # [T, E]: nothing follows, so there is no bootstrap
    truncated: tf.Tensor  # [T, E]: the episode was cut, and its future still counts
    valid: tf.Tensor  # [T, E]: 0 on the padding that follows a whole episode

    @property
    def ended(self) -> tf.Tensor:
        return tf.maximum(self.terminated, self.truncated)


class Layout:
    """A transition as one row of numbers, in `Rollout`'s order.

    Each argument of a compiled call has a price, so rollouts cross into TensorFlow as one table.
    """

    TRUNCATED = -2

    def __init__(self, observation_size: int, action_size: int) -> None:
        self._sizes = [observation_size, action_size, observation_size, 4]
        self._action = slice(observation_size, observation_size + action_size)
        self.width = sum(self._sizes)

    def row(
        self, x: Array, action: Any, next_x: Array, reward: float, done: bool, truncated: bool
    ) -> Array:
        row = np.empty(self.width, np.float32)
        row[: self._action.start] = x
        row[self._action] = action
        row[self._action.stop : -4] = next_x
        row[-4:] = reward, done, truncated, 1.0
        return row

    def pack(self, rollout: Rollout) -> tf.Tensor:
        return tf.concat([*rollout[:3], tf.stack(rollout[3:], axis=-1)], axis=-1)

    def unpack(self, table: tf.Tensor) -> Rollout:
        *vectors, scalars = tf.split(table, self._sizes, axis=-1)
        return Rollout(*vectors, *tf.unstack(scalars, axis=-1))


def side_by_side(episodes: Sequence[Sequence[Array]]) -> Array:
    """Whole episodes as a table [time, episodes, width], padded with zeros.

    The length is 64, or a power of two from 512. Compiling for a new shape takes as long as
    thousands of steps do, while the padding costs less than the steps that it stands for.
    """
    longest = max(map(len, episodes))
    length = 64 if longest <= 64 else max(512, 1 << (longest - 1).bit_length())
    table = np.zeros((length, len(episodes), len(episodes[0][0])), np.float32)
    for column, episode in enumerate(episodes):
        table[: len(episode), column] = episode
    return table


def require_end(steps: int) -> None:
    """Stop an agent that waits for the end of an episode from waiting for ever."""
    if steps > MAX_EPISODE_STEPS:
        raise InputError(
            f"an episode passed {MAX_EPISODE_STEPS:,} steps, and this agent learns from whole "
            "episodes; give the environment a time limit (max_episode_steps)"
        )


class Buffer:
    """Gathers one environment's transitions until they make the batch that an update wants."""

    def __init__(self, n_steps: int | None, envs: int) -> None:
        self._n_steps, self._envs = n_steps, envs
        self.rows: list[Array] = []
        self._bounds = [0]  # where each episode starts in `rows`

    def add(self, row: Array) -> Array | None:
        """Returns the batch, when this row completes one."""
        self.rows.append(row)
        if self._n_steps is not None:
            if len(self.rows) < self._n_steps * self._envs:
                return None
            table = np.array(self.rows)[:, np.newaxis]
        else:
            require_end(len(self.rows) - self._bounds[-1])
            if row[Layout.TRUNCATED - 1] or row[Layout.TRUNCATED]:
                self._bounds.append(len(self.rows))
            if len(self._bounds) <= self._envs:
                return None
            spans = zip(self._bounds, self._bounds[1:], strict=False)
            table = side_by_side([self.rows[start:stop] for start, stop in spans])
        self.rows, self._bounds = [], [0]
        return table

    def abandon_episode(self) -> None:
        """Keep an unfinished episode from running into the next one."""
        if self._n_steps is None:
            del self.rows[self._bounds[-1] :]
        elif self.rows:
            self.rows[-1][Layout.TRUNCATED] = 1.0


class PerEnv:
    """One number for each environment, carried from one rollout to the next within an episode."""

    def __init__(self, envs: int, initial: float) -> None:
        self._initial = np.full(envs, initial, np.float32)
        self.variable = tf.Variable(self._initial, trainable=False)

    def read(self, rollout: Rollout) -> tf.Tensor:
        # `learn` brings one environment, even to an agent that is set up for many.
        return self.variable[: rollout.rewards.shape[1]]

    def write(self, values: tf.Tensor) -> None:
        self.variable.assign(tf.concat([values, self._initial[values.shape[0] :]], axis=0))

    def restart(self) -> None:
        self.variable.assign(self._initial)
