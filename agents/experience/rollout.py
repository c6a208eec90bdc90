"""Experience, as every loop hands it to every agent."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from agents.experience.spaces import Array
from agents.experience.x_layout import XLayout


class Rollout(NamedTuple):
    """Transitions as float32 tensors shaped [time, envs, ...]. Flags are 0 or 1.

    An observation is an x of `x_layout.py`. A lone image stays bytes, in its own shape.
    """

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

    def padded_with_real_steps(self) -> "Rollout":
        """With each episode's observations repeated over its padding, in place of zeros."""
        lengths = tf.maximum(tf.cast(tf.reduce_sum(self.valid, axis=0), tf.int32), 1)
        times = tf.range(self.valid.shape[0])[tf.newaxis] % lengths[:, tf.newaxis]
        swap = [1, 0, *range(2, self.observations.shape.rank)]
        by_episode = tf.gather(tf.transpose(self.observations, swap), times, batch_dims=1)
        return self._replace(observations=tf.transpose(by_episode, swap))


class Layout:
    """A transition as one row of numbers, in `Rollout`'s order. Buffers and files hold these."""

    TERMINATED, TRUNCATED = -3, -2

    def __init__(self, inputs: XLayout, action_size: int) -> None:
        self._inputs, self._action_size = inputs, action_size
        self.measure()

    def measure(self) -> None:
        """Work out the columns. They move once, if the agent makes room for masks."""
        size, words = self._inputs.size, self._inputs.observations.words
        self._sizes = [size, self._action_size, size, 4]
        self._action = slice(size, size + self._action_size)
        self.next_observation = slice(self._action.stop, -4)
        self.width = sum(self._sizes)
        # A row as: an image's bytes, numbers, the next image's bytes, and more numbers.
        self.spans = [words, self._action.stop - words, words, size - words + 4]

    def row(
        self, x: Array, action: Any, next_x: Array, reward: float, done: bool, truncated: bool
    ) -> Array:
        row = np.empty(self.width, np.float32)
        row[: self._action.start] = x
        row[self._action] = action
        row[self.next_observation] = next_x
        row[-4:] = reward, done, truncated, 1.0
        return row

    def pack(self, rollout: Rollout) -> tf.Tensor:
        x, next_x = map(self._inputs.compress, (rollout.observations, rollout.next_observations))
        return tf.concat([x, rollout.actions, next_x, tf.stack(rollout[3:], axis=-1)], axis=-1)

    def unpack(self, table: tf.Tensor) -> Rollout:
        x, actions, next_x, scalars = tf.split(table, self._sizes, axis=-1)
        x, next_x = map(self._inputs.expand, (x, next_x))
        return Rollout(x, actions, next_x, *tf.unstack(scalars, axis=-1))

    def numbers(self, rows: Array) -> Array:
        """The rows without their images."""
        if not self.spans[0]:
            return rows
        return np.concatenate(np.split(rows, np.cumsum(self.spans[:-1]), axis=-1)[1::2], axis=-1)

    def words(self, rows: Array) -> Array:
        """The rest of them: [rows, 2, words]."""
        return np.stack(np.split(rows, np.cumsum(self.spans[:-1]), axis=-1)[::2], axis=-2)

    def rows(self, numbers: Array, words: Array) -> Array:
        """The reverse of those two."""
        first, second = np.split(numbers, [self.spans[1]], axis=-1)
        return np.concatenate([words[:, 0], first, words[:, 1], second], axis=-1)

    def widened(self, rows: Array, with_images: bool = True) -> Array:
        """Rows from before the first mask, with masks that allow everything. Others are kept."""
        inputs, absent = self._inputs, 0 if with_images else self.spans[0]
        if not inputs.mask_size or rows.shape[-1] != self.width - 2 * (inputs.mask_size + absent):
            return rows
        first = inputs.observations.size - absent
        second = 2 * first + inputs.memory_size + self._action_size
        return np.insert(rows, np.repeat([first, second], inputs.mask_size), 1.0, axis=-1)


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
