"""pi(a | s): the distribution over actions that the actor's output describes.

Sampling takes its randomness as an argument, uniform on [0, 1), so that a loop can draw a whole
rollout's at once. Noise of exactly `GREEDY` gives the most likely action.
"""

import math
from typing import Any, NamedTuple, Self

import keras
import numpy as np
import tensorflow as tf

GREEDY = 0.5


def _open(noise: tf.Tensor) -> tf.Tensor:
    return tf.clip_by_value(noise, 1e-7, 1.0 - 1e-7)


class Categorical(NamedTuple):
    """An independent choice for each part of the action. A Discrete action has one part."""

    log_probs: tf.Tensor  # [..., parts, choices]

    @classmethod
    def from_logits(cls, logits: tf.Tensor, counts: list[int]) -> Self:
        # A part with fewer choices than the widest is padded with impossible ones.
        inner = [[0, 0]] * (logits.shape.rank - 1)
        parts = [
            tf.pad(part, [*inner, [0, max(counts) - count]], constant_values=-1e30)
            for part, count in zip(tf.split(logits, counts, axis=-1), counts, strict=True)
        ]
        return cls(tf.nn.log_softmax(tf.stack(parts, axis=-2)))

    def sample(self, noise: tf.Tensor) -> tf.Tensor:
        """The Gumbel-max trick. Gives NaN, not some valid-looking action, if the logits are NaN."""
        gumbel = -tf.math.log(-tf.math.log(_open(tf.reshape(noise, self.log_probs.shape))))
        choice = tf.argmax(self.log_probs + gumbel, axis=-1, output_type=tf.int32)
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
        return self.mean + tf.exp(self.log_std) * tf.math.ndtri(_open(noise))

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


@keras.saving.register_keras_serializable("pglab")
class Probabilities(keras.layers.Layer):
    """An actor's last layer for discrete actions: a softmax over each part's choices."""

    def __init__(self, counts: list[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.counts = tuple(counts)

    def call(self, logits: tf.Tensor) -> tf.Tensor:
        parts = tf.split(logits, list(self.counts), axis=-1)
        return tf.concat([tf.nn.softmax(part) for part in parts], axis=-1)

    def distribution(self, logits: tf.Tensor) -> Categorical:
        return Categorical.from_logits(logits, list(self.counts))

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "counts": list(self.counts)}


@keras.saving.register_keras_serializable("pglab")
class Means(keras.layers.Layer):
    """An actor's last layer for continuous actions: the mean, in the environment's units."""

    def __init__(self, centre: list[float], radius: list[float], std: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.centre, self.radius = np.array(centre, np.float32), np.array(radius, np.float32)
        self.std = std
        initial = keras.initializers.Constant(math.log(std))
        self.log_std = self.add_weight((len(centre),), initializer=initial, name="log_std")

    def call(self, outputs: tf.Tensor) -> tf.Tensor:
        return outputs * self.radius + self.centre

    def distribution(self, outputs: tf.Tensor) -> Gaussian:
        log_std = self.log_std + np.log(self.radius)
        return Gaussian(self.call(outputs), tf.broadcast_to(log_std, outputs.shape))

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        own = {"centre": self.centre.tolist(), "radius": self.radius.tolist(), "std": self.std}
        return {**super().get_config(), **own}
