"""pi(a | s): the distribution over actions that the actor's output describes.

Sampling takes its randomness as an argument, uniform on [0, 1), so that a loop can draw a whole
rollout's at once. Noise of exactly `GREEDY` gives the most likely action.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np
import tensorflow as tf

GREEDY = 0.5
IMPOSSIBLE = -1e30  # a log-probability. With minus infinity, 0 log 0 would be NaN.


def _open(noise: tf.Tensor) -> tf.Tensor:
    return tf.clip_by_value(noise, 1e-7, 1.0 - 1e-7)


def gumbel(noise: tf.Tensor) -> tf.Tensor:
    return -tf.math.log(-tf.math.log(_open(noise)))


def normal(noise: tf.Tensor) -> tf.Tensor:
    return tf.math.ndtri(_open(noise))


class Categorical(NamedTuple):
    """An independent choice for each part of the action. A Discrete action has one part."""

    log_probs: tf.Tensor  # [..., parts, choices]

    @classmethod
    def from_logits(cls, logits: tf.Tensor, counts: list[int], mask: Any = None) -> Self:
        """`logits` has the parts side by side. Where `mask` is false, a choice is impossible."""
        if mask is not None:
            logits = tf.where(mask, logits, IMPOSSIBLE)
        # A part with fewer choices than the widest is padded with impossible ones.
        inner = [[0, 0]] * (logits.shape.rank - 1)
        parts = [
            tf.pad(part, [*inner, [0, max(counts) - count]], constant_values=IMPOSSIBLE)
            for part, count in zip(tf.split(logits, counts, axis=-1), counts, strict=True)
        ]
        return cls(tf.nn.log_softmax(tf.stack(parts, axis=-2)))

    def side_by_side(self, counts: list[int]) -> tf.Tensor:
        """The log-probabilities without that padding: [..., sum of counts]."""
        return tf.concat([self.log_probs[..., i, :n] for i, n in enumerate(counts)], axis=-1)

    def sample(self, noise: tf.Tensor) -> tf.Tensor:
        return self.pick(gumbel(noise))

    def pick(self, draws: tf.Tensor) -> tf.Tensor:
        """The Gumbel-max trick. Gives NaN, not some valid-looking action, if the logits are NaN."""
        scores = self.log_probs + tf.reshape(draws, self.log_probs.shape)
        choice = tf.argmax(scores, axis=-1, output_type=tf.int32)
        broken = tf.math.is_nan(self.log_probs[..., 0])
        return tf.where(broken, math.nan, tf.cast(choice, tf.float32))

    def _one_hot(self, actions: tf.Tensor) -> tf.Tensor:
        return tf.one_hot(tf.cast(actions, tf.int32), self.log_probs.shape[-1])

    def log_prob(self, actions: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(self._one_hot(actions) * self.log_probs, axis=[-2, -1])

    def entropy(self) -> tf.Tensor:
        return -tf.reduce_sum(tf.exp(self.log_probs) * self.log_probs, axis=[-2, -1])

    def kl(self, other: Self) -> tf.Tensor:
        """KL(self, other)."""
        log_ratios = self.log_probs - other.log_probs
        return tf.reduce_sum(tf.exp(self.log_probs) * log_ratios, axis=[-2, -1])


class Gaussian(NamedTuple):
    """Independent normal components, with a mean from the network and a learned spread."""

    mean: tf.Tensor  # [..., size]
    log_std: tf.Tensor  # [..., size]

    def sample(self, noise: tf.Tensor) -> tf.Tensor:
        return self.pick(normal(noise))

    def pick(self, draws: tf.Tensor) -> tf.Tensor:
        return self.mean + tf.exp(self.log_std) * draws

    def log_prob(self, actions: tf.Tensor) -> tf.Tensor:
        z = (actions - self.mean) * tf.exp(-self.log_std)
        return tf.reduce_sum(-0.5 * z * z - self.log_std - 0.5 * math.log(2 * math.pi), axis=-1)

    def entropy(self) -> tf.Tensor:
        return tf.reduce_sum(self.log_std + 0.5 * math.log(2 * math.pi * math.e), axis=-1)

    def kl(self, other: Self) -> tf.Tensor:
        """KL(self, other)."""
        log_ratio = self.log_std - other.log_std
        z = (self.mean - other.mean) * tf.exp(-other.log_std)
        return tf.reduce_sum(0.5 * (tf.exp(2 * log_ratio) + z * z - 1) - log_ratio, axis=-1)


class Squashed(NamedTuple):
    """a = centre + radius tanh(u), for a Gaussian u. So every action is in range."""

    u: Gaussian
    centre: Any
    radius: Any

    def squash(self, u: tf.Tensor) -> tf.Tensor:
        return self.centre + self.radius * tf.tanh(u)

    def sample(self, noise: tf.Tensor) -> tf.Tensor:
        return self.pick(normal(noise))

    def pick(self, draws: tf.Tensor) -> tf.Tensor:
        return self.squash(self.u.pick(draws))

    def log_density(self, u: tf.Tensor) -> tf.Tensor:
        """log pi(squash(u)). It takes u, which cannot be had back from an action near a bound."""
        # log(1 - tanh(u) ** 2), in a form that stays finite where tanh rounds to 1.
        log_slope = 2.0 * (math.log(2.0) - u - tf.nn.softplus(-2.0 * u))
        return self.u.log_prob(u) - tf.reduce_sum(log_slope + np.log(self.radius), axis=-1)
