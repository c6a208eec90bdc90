"""The Keras models that an agent holds: the user's layers, between two of the library's.

[observation scale]  ->  what `build_network` made  ->  [a policy's head, or a critic's units]
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any

import keras
import tensorflow as tf

from agents.experience.spaces import Array


class Ending(keras.layers.Layer):
    """A last layer that the library adds. An update works with the outputs from before it."""


@keras.saving.register_keras_serializable("pglab")
class Network(keras.Sequential):
    """An ordinary Sequential model, which also takes observations in their own shape."""

    # The agent sets this, to hear that its policy is being taught by `fit`.
    prepare_fit: Callable[[Any], Any] | None = None
    mask_size = 0  # an x with a mask after its observation is taken too

    def fit(self, x: Any = None, *args: Any, **kwargs: Any) -> Any:
        return super().fit(self.prepare_fit(x) if self.prepare_fit else x, *args, **kwargs)

    def call(self, inputs: Any, training: bool | None = None, mask: Any = None) -> Any:
        if self.mask_size and inputs.shape[-1] == self.input_shape[-1] + self.mask_size:
            inputs = inputs[..., : self.input_shape[-1]]
        if len(inputs.shape) > 2:
            inputs = tf.reshape(inputs, [-1, self.input_shape[-1]])
        return super().call(inputs, training=training, mask=mask)


def inner_layers(network: keras.Model) -> list[keras.layers.Layer]:
    """What makes a network's outputs, up to the library's last layer. Another model stays whole."""
    if not isinstance(network, Network):
        return [network]
    layers: list[keras.layers.Layer] = network.layers
    return layers[:-1] if isinstance(layers[-1], Ending) else layers


def all_layers(layer: keras.layers.Layer) -> Iterator[keras.layers.Layer]:
    """A model and the layers in it, at any depth. Each comes before those that it holds."""
    yield layer
    for inner in layer.layers if isinstance(layer, keras.Model) else ():
        yield from all_layers(inner)


class Target:
    """A target network: the same layers as `network`, with weights of its own."""

    def __init__(self, network: keras.Model, shared: list[Any]) -> None:
        """`shared` are the weights that both use, such as the running scales'."""
        self.network, common = network, set(map(id, shared))
        self.weights = [
            w if id(w) in common else tf.Variable(w.numpy(), trainable=False)
            for w in network.weights
        ]
        # Each of the network's weights, and the target's own copy of it.
        self.pairs = [
            p for p in zip(network.weights, self.weights, strict=True) if p[0] is not p[1]
        ]

    def weights_in_use(self) -> AbstractContextManager[Any]:
        """Within this block, `network` computes with the target's weights."""
        scope: AbstractContextManager[Any] = keras.StatelessScope(self.pairs)
        return scope

    def __call__(self, x: Any) -> tf.Tensor:
        with self.weights_in_use():
            return self.network(x)

    def get_weights(self) -> list[Array]:
        return [weight.numpy() for weight in self.weights]
