"""Running scales for observations and rewards.

Each is a Keras layer inside the networks, so `actor_net` and `critic_net` take raw observations
and answer in the environment's units, and every loop and saved file agrees on the scale.
"""

from typing import Any

import keras
import tensorflow as tf

from agents.experience.rollout import PerEnv, Rollout
from agents.xla import scan

CLIP = 10.0


class RunningScale(keras.layers.Layer):
    """Keeps a count, a sum and a sum of squares. Totals from several learners simply add."""

    def __init__(self, size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.size = size
        self.totals = self.add_weight((3, size), "zeros", "float64", trainable=False, name="totals")
        self.scale = self.add_weight((size,), "ones", trainable=False, name="scale")

    def observe(self, samples: tf.Tensor, valid: tf.Tensor) -> None:
        """Count `samples`, [time, envs, size], where `valid` is 1."""
        x = tf.cast(tf.reshape(samples, [-1, self.size]), tf.float64)
        weights = tf.broadcast_to(tf.cast(tf.reshape(valid, [-1, 1]), tf.float64), x.shape)
        self.add(tf.stack([tf.reduce_sum(p, 0) for p in (weights, weights * x, weights * x * x)]))

    def add(self, totals: tf.Tensor) -> None:
        self.totals.assign_add(totals)
        count, first, second = tf.unstack(tf.convert_to_tensor(self.totals))
        self._refresh(first / count, second / count)

    def _refresh(self, mean: tf.Tensor, mean_square: tf.Tensor) -> None:
        raise NotImplementedError

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "size": self.size}


@keras.saving.register_keras_serializable("pglab")
class Standardize(RunningScale):
    """A network's first layer: (x - mean) / std, clipped. Inputs past `size` are unchanged."""

    def __init__(self, size: int, **kwargs: Any) -> None:
        super().__init__(size, **kwargs)
        self.mean = self.add_weight((size,), "zeros", trainable=False, name="mean")

    def _refresh(self, mean: tf.Tensor, mean_square: tf.Tensor) -> None:
        variance = tf.maximum(mean_square - mean * mean, 0.0)
        self.mean.assign(tf.cast(mean, tf.float32))
        self.scale.assign(tf.cast(tf.math.rsqrt(variance + 1e-10), tf.float32))

    def call(self, x: tf.Tensor) -> tf.Tensor:
        scaled = tf.clip_by_value((x[..., : self.size] - self.mean) * self.scale, -CLIP, CLIP)
        return scaled if x.shape[-1] == self.size else tf.concat([scaled, x[..., self.size :]], -1)


@keras.saving.register_keras_serializable("pglab")
class ReturnUnits(RunningScale):
    """A critic's last layer: from the scaled returns that it learns, back to the real ones."""

    def _refresh(self, mean: tf.Tensor, mean_square: tf.Tensor) -> None:
        # The root mean square, unlike the standard deviation, is no trouble for constant returns.
        scale = tf.where(mean_square > 0, tf.sqrt(mean_square), tf.ones_like(mean_square))
        self.scale.assign(tf.cast(scale, tf.float32))

    def call(self, values: tf.Tensor) -> tf.Tensor:
        return values * self.scale


def scale_rewards(rollout: Rollout, units: ReturnUnits, running: PerEnv, gamma: float) -> Rollout:
    """Track the discounted sum of each episode's rewards so far, and divide rewards by its size."""
    goes_on = rollout.valid * (1.0 - rollout.ended)
    carried = tf.concat([tf.ones_like(goes_on[:1]), goes_on[:-1]], axis=0)
    returns = scan(
        lambda total, now: now[0] + gamma * now[1] * total,
        (rollout.rewards, carried),
        running.read(rollout),
    )
    running.write(returns[-1] * goes_on[-1])
    units.observe(returns, rollout.valid)
    return rollout._replace(rewards=rollout.rewards / units.scale)
