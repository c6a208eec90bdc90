"""The actor's loss in `actor_net.fit(observations, actions)`: learn to act as a teacher did."""

from typing import Any

import keras
import tensorflow as tf

from agents.errors import InputError
from agents.experience import space_json
from agents.experience.spaces import Reals, action_codec


@keras.saving.register_keras_serializable("pglab")
class Imitation(keras.losses.Loss):
    """Cross-entropy for discrete actions, and for a Box the squared error in half-widths.

    The targets are actions as the environment takes them. Discrete ones may also be one-hot.
    """

    def __init__(self, action_space: dict[str, Any]) -> None:
        super().__init__(name="imitation", dtype="float32")
        self._description = action_space
        self._actions = action_codec(space_json.rebuild(action_space))

    def call(self, taught: tf.Tensor, outputs: tf.Tensor) -> tf.Tensor:
        actions, width = self._actions, taught.shape[1:].num_elements()
        if width not in (actions.size, actions.output_size):
            raise InputError(f"actions of shape {taught.shape[1:]} are not in {actions.space}")
        taught = tf.reshape(taught, [-1, width])
        if isinstance(actions, Reals):
            return tf.reduce_mean(tf.square((taught - outputs) / actions.radius), axis=-1)
        if width == actions.size:
            choices = tf.unstack(tf.cast(taught, tf.int32) - actions.start, axis=-1)
            parts = zip(choices, actions.counts, strict=True)
            taught = tf.concat([tf.one_hot(choice, count) for choice, count in parts], axis=-1)
        return -tf.reduce_sum(taught * tf.math.log(outputs + 1e-30), axis=-1)

    def get_config(self) -> dict[str, Any]:
        return {"action_space": self._description}
