"""Experience, as every loop hands it to every agent."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from agents.experience.spaces import Array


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

    def padded_with_real_steps(self) -> "Rollout":
        """With each episode's observations repeated over its padding, in place of zeros."""
        lengths = tf.maximum(tf.cast(tf.reduce_sum(self.valid, axis=0), tf.int32), 1)
        times = tf.range(self.valid.shape[0])[tf.newaxis] % lengths[:, tf.newaxis]
        by_episode = tf.gather(tf.transpose(self.observations, [1, 0, 2]), times, batch_dims=1)
        return self._replace(observations=tf.transpose(by_episode, [1, 0, 2]))


class Layout:
    """A transition as one row of numbers, in `Rollout`'s order. Buffers and files hold these."""

    TERMINATED, TRUNCATED = -3, -2

    def __init__(self, observation_size: int, action_size: int) -> None:
        self._sizes = [observation_size, action_size, observation_size, 4]
        self._action = slice(observation_size, observation_size + action_size)
        self.next_observation = slice(self._action.stop, -4)
        self.width = sum(self._sizes)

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
        return tf.concat([*rollout[:3], tf.stack(rollout[3:], axis=-1)], axis=-1)

    def unpack(self, table: tf.Tensor) -> Rollout:
        *vectors, scalars = tf.split(table, self._sizes, axis=-1)
        return Rollout(*vectors, *tf.unstack(scalars, axis=-1))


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
