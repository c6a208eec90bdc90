"""The two layers that scale observations and returns. `running.py` decides their weights.

They are inside the networks, so `actor_net` and `critic_net` take raw observations and answer in
the environment's units, and every loop and saved file agrees on the scale.
"""

from typing import Any

import keras
import tensorflow as tf

from agents.networks.network import Ending

CLIP = 10.0  # a scaled observation is at most this many standard deviations from the mean


class Scale(keras.layers.Layer):
    def __init__(self, size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.size = size
        # The count, the mean and the sum of squared deviations of all that has been seen.
        self.totals = self.add_weight((3, size), "zeros", "float64", trainable=False, name="totals")
        self.scale = self.add_weight((size,), "ones", trainable=False, name="scale")

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "size": self.size}


@keras.saving.register_keras_serializable("pglab")
class Standardize(Scale):
    """A network's first layer: (x - mean) / std, clipped. Inputs past `size` are unchanged."""

    def __init__(self, size: int, **kwargs: Any) -> None:
        super().__init__(size, **kwargs)
        self.mean = self.add_weight((size,), "zeros", trainable=False, name="mean")

    def call(self, x: tf.Tensor) -> tf.Tensor:
        scaled = tf.clip_by_value((x[..., : self.size] - self.mean) * self.scale, -CLIP, CLIP)
        return scaled if x.shape[-1] == self.size else tf.concat([scaled, x[..., self.size :]], -1)


@keras.saving.register_keras_serializable("pglab")
class ReturnUnits(Scale, Ending):
    """A critic's last layer: from the scaled returns that it learns, back to the real ones."""

    def call(self, values: tf.Tensor) -> tf.Tensor:
        return values * self.scale
