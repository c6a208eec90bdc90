"""Whether an agent's programs go through XLA, or run as plain TensorFlow graphs."""

from typing import Any

import keras

from agents.networks.network import all_layers

_CONVOLUTIONS = (
    keras.layers.Conv2D,
    keras.layers.Conv3D,
    keras.layers.DepthwiseConv2D,
    keras.layers.SeparableConv2D,
)


def suits_xla(agent: Any) -> bool:
    """On a CPU, XLA's convolutions are far slower than TensorFlow's own.

    And a replay buffer keeps its images in Python, which XLA cannot call.
    """
    models = [network for network in agent.networks.values() if isinstance(network, keras.Model)]
    layers = (layer for model in models for layer in all_layers(model))
    return agent.frame_store is None and not any(isinstance(one, _CONVOLUTIONS) for one in layers)
