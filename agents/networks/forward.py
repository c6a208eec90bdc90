"""From x to a network's outputs, by way of its memory if it has one."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from agents.errors import InputError
from agents.networks.memory import Memory
from agents.networks.network import inner_layers

Layers = Sequence[Any]


def forward(
    agent: Any, size: int | None, layers: Layers, x: tf.Tensor, training: bool
) -> tf.Tensor:
    """Apply the first `layers` of a network whose inputs have `size`, which may be unknown."""
    through, inputs = agent.programs.through, agent.x_layout
    place = _place_of_memory(layers)
    if place is None:
        is_a_pair = size == x.shape[-1] and x.dtype != tf.uint8  # such as a Q network's inputs
        return through(layers, x if is_a_pair else inputs.observation(x), training)
    outputs = _states(agent, layers[: place + 1], x, training)[..., : layers[place].size]
    return through(layers[place + 1 :], outputs, training) if layers[place + 1 :] else outputs


def next_memory(agent: Any, x: tf.Tensor) -> tf.Tensor:
    """What the agent remembers once it has seen x, [..., memory_size]."""
    return tf.concat([_states(agent, layers, x, False) for layers in memories(agent)], axis=-1)


def memories(agent: Any) -> list[Layers]:
    """The actor's layers as far as its memory, and then the critic's if it has another."""
    found = {}
    for layers in (inner_layers(agent.networks[name]) for name in ("actor", "critic")):
        if (place := _place_of_memory(layers)) is not None:
            found[id(layers[place])] = layers[: place + 1]
    return list(found.values())


def _states(agent: Any, layers: Layers, x: tf.Tensor, training: bool) -> tf.Tensor:
    *front, memory = layers
    known, inputs = [own[-1] for own in memories(agent)], agent.x_layout
    if memory not in known:
        raise InputError(
            "only the actor and the critic can have memory, and this is a third network"
        )
    stored = tf.split(inputs.memory(x), len(known), axis=-1)[known.index(memory)]
    features = agent.programs.through(front, inputs.observation(x), training)
    return memory.states(features, stored, inputs.follows(x))


def _place_of_memory(layers: Layers) -> int | None:
    return next((i for i, layer in enumerate(layers) if isinstance(layer, Memory)), None)
