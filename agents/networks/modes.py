"""Keras's training mode: dropout drops, batch statistics move, and layers add their penalties."""

import inspect
from collections.abc import Callable, Sequence

import keras
import numpy as np
import tensorflow as tf

from agents.networks.heads import Logits
from agents.networks.network import Ending, Network, all_layers, inner_layers
from agents.networks.scaling import Scale

Layers = Sequence[keras.layers.Layer]


class TrainingPass:
    """The calls of some networks under one tape. No layer is applied twice to the same input."""

    def __init__(self, networks: Sequence[keras.Model], training: bool = True) -> None:
        self.networks, self._training = networks, training
        self._results: dict[tuple[int, int], tuple[tf.Tensor, tf.Tensor]] = {}
        self._penalties: dict[int, list[tf.Tensor]] = {}

    @property
    def penalties(self) -> list[tf.Tensor]:
        """The losses that the layers have added, such as their regularisers'."""
        return [loss for losses in self._penalties.values() for loss in losses]

    def apply(self, layers: Layers, x: tf.Tensor, through: Callable[..., tf.Tensor]) -> tf.Tensor:
        key = id(layers[-1]), id(x)
        if key not in self._results:
            # x is kept, so that no other tensor takes its id.
            self._results[key] = x, through(layers, x, self._training)
            for layer in layers if self._training else ():
                self._penalties[id(layer)] = [tf.cast(loss, tf.float32) for loss in layer.losses]
        return self._results[key][1]


def differ_in_training(network: keras.Model) -> list[str]:
    """The kinds of layer, such as Dropout, that make a network's outputs depend on the mode."""
    suspects = _with_a_mode(network)
    if not suspects:
        return []
    rng = np.random.default_rng(0)
    x = rng.normal(size=(8, network.input_shape[-1])).astype(np.float32)
    # Other weights, since some layers start at zero and would hide the difference. The scope also
    # keeps this try from changing the network.
    weights = [(w, w + rng.normal(0, 0.1, w.shape)) for w in network.trainable_weights]
    outputs = []
    for training in True, False:
        with keras.StatelessScope(weights):
            y = x
            for layer in inner_layers(network):
                y = layer(y, training=training)
            outputs.append(y)
    return [] if np.allclose(outputs[0], outputs[1], rtol=1e-5, atol=1e-7) else suspects


def need_training_mode(network: keras.Model) -> list[str]:
    """The kinds of layer that would do nothing if the network were never in training mode."""
    if not isinstance(network, Network) or _is_stock(network):
        return []
    x = np.zeros((2, network.input_shape[-1]), np.float32)
    for layer in inner_layers(network):
        x = layer(x)  # a layer adds some losses only when it is called
    penalised = ["a regulariser"] if any(layer.losses for layer in inner_layers(network)) else []
    return [*differ_in_training(network), *penalised]


def _is_stock(network: keras.Model) -> bool:
    return all(
        isinstance(layer, Scale | Ending | Logits)
        or (type(layer) is keras.layers.Dense and not (layer.losses or layer.activity_regularizer))
        for layer in network.layers
    )


def _with_a_mode(network: keras.Model) -> list[str]:
    layers = [layer for top in inner_layers(network) for layer in all_layers(top)]
    # A layer of the user's own may pass the mode on to layers inside it, without naming it.
    kinds = [
        type(layer).__name__
        for layer in layers
        if not type(layer).__module__.startswith(("keras.", "agents."))
        or (not isinstance(layer, keras.Model) and "training" in _parameters(layer))
    ]
    return [kind for kind in dict.fromkeys(kinds) if kind != "Dense"]


def _parameters(layer: keras.layers.Layer) -> list[str]:
    return list(inspect.signature(layer.call).parameters)
