"""Memory: a recurrent layer, which carries a state from each step of an episode to the next.

    features, state  <-  cell(observation's features, state)

To act, the cell takes one step from the state that x holds. To learn, it is run again along the
rollout, so that the gradient reaches the earlier steps that put something into the state.
"""

from typing import Any

import keras
import tensorflow as tf

from agents.xla import scan

_CELLS = {"lstm": keras.layers.LSTMCell, "gru": keras.layers.GRUCell}


@keras.saving.register_keras_serializable("pglab")
class Memory(keras.layers.Layer):
    """Called as a plain layer, it takes each input for the first of an episode."""

    def __init__(self, kind: str, size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.kind, self.size, self.cell = kind, size, _CELLS[kind](size)
        self.parts = 2 if kind == "lstm" else 1  # the output comes first; an LSTM adds its carry

    def build(self, input_shape: Any) -> None:
        self.cell.build(input_shape)

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        blank = tf.zeros([tf.shape(inputs)[0], self.parts * self.size])
        return self.step(inputs, blank)[:, : self.size]

    def step(self, inputs: tf.Tensor, state: tf.Tensor) -> tf.Tensor:
        """The next state, [batch, parts x size]."""
        _, parts = self.cell(inputs, tf.split(state, self.parts, axis=-1))
        return tf.concat(parts, axis=-1)

    def states(self, inputs: tf.Tensor, stored: tf.Tensor, follows: tf.Tensor | None) -> tf.Tensor:
        """The state after each input. `stored` is the one that the agent had before it.

        Where `follows` is true, the state computed for the step before is used in its place. So
        nothing passes an episode's end, and the gradient passes everything else.
        """
        if follows is None:
            rows = (tf.reshape(part, [-1, part.shape[-1]]) for part in (inputs, stored))
            return tf.reshape(self.step(*rows), stored.shape)

        def advance(state: tf.Tensor, now: tuple[tf.Tensor, ...]) -> tf.Tensor:
            features, own, goes_on = now
            return self.step(features, tf.where(goes_on, state, own))

        return scan(advance, (inputs, stored, follows), stored[0])

    def compute_output_shape(self, input_shape: Any) -> Any:
        return (*input_shape[:-1], self.size)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "kind": self.kind, "size": self.size}
