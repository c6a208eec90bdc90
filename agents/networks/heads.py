"""An actor's last layer. Called, it gives probabilities or mean actions, as `actor_net` does.

Its `distribution` takes the same inputs, and gives the whole policy.
"""

import math
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from agents.experience.rollout import Rollout
from agents.experience.spaces import Choices, Reals
from agents.networks.network import Ending
from agents.policies import IMPOSSIBLE, Categorical, Gaussian, Squashed
from agents.settings import EpsilonSettings


@keras.saving.register_keras_serializable("pglab")
class Logits(keras.layers.Layer):
    """Undoes a softmax that the user's own model ends with."""

    def call(self, probabilities: tf.Tensor) -> tf.Tensor:
        return tf.math.log(probabilities + 1e-30)

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape


@keras.saving.register_keras_serializable("pglab")
class Probabilities(Ending):
    """An actor's last layer for discrete actions: a softmax over each part's choices."""

    def __init__(self, counts: list[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.counts = tuple(counts)

    def call(self, logits: tf.Tensor) -> tf.Tensor:
        parts = tf.split(logits, list(self.counts), axis=-1)
        return tf.concat([tf.nn.softmax(part) for part in parts], axis=-1)

    def distribution(self, logits: tf.Tensor, mask: Any = None) -> Categorical:
        return Categorical.from_logits(logits, list(self.counts), mask)

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "counts": list(self.counts)}


@keras.saving.register_keras_serializable("pglab")
class EpsilonGreedy(Ending):
    """From action values: the best action, or with probability epsilon any action."""

    def __init__(self, final: float, span: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.final, self.span = final, span
        self.steps = self.add_weight((), "zeros", "float64", trainable=False, name="steps")

    @classmethod
    def of(cls, settings: EpsilonSettings) -> Self:
        return cls(settings.final_epsilon, settings.exploration_steps, dtype="float32")

    @property
    def epsilon(self) -> tf.Tensor:
        """It falls in a line from 1 to `final`, over `span` steps."""
        left = tf.cast(tf.maximum(1.0 - self.steps / self.span, 0.0), tf.float32)
        # Never quite 1, so that the most likely action is always the best one.
        return tf.minimum(self.final + (1.0 - self.final) * left, 0.999)

    def count(self, rollout: Rollout) -> tf.Tensor:
        """Lower epsilon by a rollout's steps, and return it."""
        self.steps.assign_add(rollout.rewards.shape.num_elements())
        return self.epsilon

    def call(self, q: tf.Tensor) -> tf.Tensor:
        return self._probabilities(q, q.shape[-1])

    def distribution(self, q: tf.Tensor, mask: Any = None) -> Categorical:
        if mask is None:
            return Categorical(tf.math.log(self.call(q) + 1e-30)[..., tf.newaxis, :])
        allowed = tf.reduce_sum(tf.cast(mask, tf.float32), -1, keepdims=True)
        probabilities = self._probabilities(tf.where(mask, q, IMPOSSIBLE), allowed)
        return Categorical.from_logits(tf.math.log(probabilities + 1e-30), [q.shape[-1]], mask)

    def _probabilities(self, q: tf.Tensor, choices: Any) -> tf.Tensor:
        best = tf.cast(q >= tf.reduce_max(q, -1, keepdims=True), tf.float32)
        greedy = best / tf.reduce_sum(best, -1, keepdims=True)  # ties share
        broken = tf.math.is_nan(tf.reduce_sum(q, -1, keepdims=True))  # which a max would hide
        return tf.where(broken, math.nan, (1 - self.epsilon) * greedy + self.epsilon / choices)

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "final": self.final, "span": self.span}


class BoxHead(Ending):
    """For continuous actions. An output of 1 means `centre + radius`, and `std` is in radii."""

    def __init__(self, centre: list[float], radius: list[float], std: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.centre, self.radius = np.array(centre, np.float32), np.array(radius, np.float32)
        self.std, self.spread = std, std * self.radius

    @classmethod
    def over(cls, actions: Choices | Reals, std: float) -> Self:
        assert isinstance(actions, Reals)
        return cls(actions.centre.tolist(), actions.radius.tolist(), std, dtype="float32")

    def compute_output_shape(self, input_shape: Any) -> Any:
        return (*input_shape[:-1], len(self.centre))

    def get_config(self) -> dict[str, Any]:
        own = {"centre": self.centre.tolist(), "radius": self.radius.tolist(), "std": self.std}
        return {**super().get_config(), **own}


@keras.saving.register_keras_serializable("pglab")
class Means(BoxHead):
    """A Gaussian's mean, with a learned spread that is the same in every state."""

    def __init__(self, centre: list[float], radius: list[float], std: float, **kwargs: Any) -> None:
        super().__init__(centre, radius, std, **kwargs)
        initial = keras.initializers.Constant(math.log(std))
        self.log_std = self.add_weight((len(centre),), initializer=initial, name="log_std")

    def call(self, outputs: tf.Tensor) -> tf.Tensor:
        pi = self.distribution(outputs)
        return pi.mean + 0.0 * pi.log_std  # or `fit` warns that log_std has no gradient

    def distribution(self, outputs: tf.Tensor) -> Gaussian:
        log_std = tf.broadcast_to(self.log_std + np.log(self.radius), tf.shape(outputs))
        return Gaussian(outputs * self.radius + self.centre, log_std)


@keras.saving.register_keras_serializable("pglab")
class Bounded(BoxHead):
    """One action, which tanh keeps in range. It explores with noise of a fixed size."""

    def call(self, outputs: tf.Tensor) -> tf.Tensor:
        return tf.tanh(outputs) * self.radius + self.centre

    def distribution(self, outputs: tf.Tensor) -> Gaussian:
        log_std = tf.broadcast_to(np.log(self.spread), tf.shape(outputs))
        return Gaussian(self.call(outputs), log_std)


@keras.saving.register_keras_serializable("pglab")
class SquashedMeans(BoxHead):
    """A squashed Gaussian. Half of its inputs are the means, and half are the log spreads."""

    LOG_STD_RANGE = (-10.0, 2.0)

    def call(self, outputs: tf.Tensor) -> tf.Tensor:
        pi = self.distribution(outputs)
        return pi.squash(pi.u.mean)

    def distribution(self, outputs: tf.Tensor) -> Squashed:
        mean, log_std = tf.split(outputs, 2, axis=-1)
        log_std = tf.clip_by_value(log_std + math.log(self.std), *self.LOG_STD_RANGE)
        return Squashed(Gaussian(mean, log_std), self.centre, self.radius)
