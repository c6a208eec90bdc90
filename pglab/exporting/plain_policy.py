"""An agent's policy as a Keras model that needs nothing from this project."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from gymnasium import spaces

from agents.base import Agent
from agents.errors import InputError
from agents.experience import masks
from agents.experience.spaces import Choices
from agents.networks.forward import next_memory
from agents.networks.heads import EpsilonGreedy
from agents.networks.network import all_layers
from agents.policies import GREEDY, Categorical, Gaussian, Squashed
from agents.xla.plain import Programs
from pglab.exporting.translation import BATCH, Translation


def plain_policy(agent: Agent) -> keras.Model:
    """Keras's layers stay layers. All else that `policy` does becomes Keras's operations."""
    try:
        return _translated(agent, keep_custom_layers=False)
    except InputError:  # a layer of the user's own may be at fault, and can be kept as it is
        return _translated(agent, keep_custom_layers=True)


def input_sizes(agent: Agent) -> dict[str, int]:
    """What an export takes. A mask that is part of the observation is read from there."""
    sizes = {
        "observations": agent.observations.flat_size,
        "mask": 0 if _mask_in_observation(agent) else agent.x_layout.mask_size,
        "memory": agent.x_layout.memory_size,
    }
    return {name: size for name, size in sizes.items() if size}


def joined(agent: Agent, given: dict[str, Any]) -> Any:
    """x, from those inputs."""
    parts = given["observations"], mask_in(agent, given), given.get("memory")
    x = [part for part in parts if part is not None]
    return keras.ops.concatenate(x, axis=1) if len(x) > 1 else x[0]


def mask_in(agent: Agent, given: dict[str, Any]) -> Any:
    columns = _mask_in_observation(agent)
    return given["observations"][:, columns] if columns else given.get("mask")


def _mask_in_observation(agent: Agent) -> slice | None:
    space: Any = agent.observation_space
    if not (agent.x_layout.mask_size and masks.is_in_observation(space)):
        return None
    sizes = [spaces.flatdim(part) for part in space.values()]
    place = list(space).index(masks.KEY)
    start = sum(sizes[:place])
    return slice(start, start + sizes[place]) if sizes[place] == agent.x_layout.mask_size else None


def outputs(agent: Agent, x: tf.Tensor) -> dict[str, tf.Tensor]:
    """What an export gives for a batch of x. `action` is the greedy one."""
    codec, pi = agent.actions, agent.policy(x)
    named = {}
    if isinstance(pi, Categorical) and isinstance(codec, Choices):
        named["probabilities"] = tf.exp(pi.side_by_side(codec.counts))
    elif isinstance(pi, Gaussian):
        named = {"mean": pi.mean, "std": tf.exp(pi.log_std)}
    elif isinstance(pi, Squashed):
        named = {"mean": pi.squash(pi.u.mean), "u_mean": pi.u.mean, "u_std": tf.exp(pi.u.log_std)}
    if isinstance(agent.actor_net.layers[-1], EpsilonGreedy):
        units = agent.reward_scale.layer if agent.reward_scale else tf.identity
        named["q"] = units(agent.values(x))
    if agent.settings.memory:
        named["next_memory"] = next_memory(agent, x)

    action = agent.act(x, tf.fill([x.shape[0], codec.noise_size], GREEDY))
    if isinstance(codec, Choices):
        action = tf.cast(action, tf.int32) + codec.start.astype(np.int32)
    else:
        action = action if np.issubdtype(codec.space.dtype, np.floating) else tf.round(action)
        action = tf.clip_by_value(
            action, _inwards(codec.low, np.inf), _inwards(codec.high, -np.inf)
        )
    action = tf.reshape(action, [x.shape[0], *(codec.space.shape or ())])
    return {**named, "action": tf.cast(action, codec.space.dtype)}


def _inwards(bound: Any, direction: float) -> Any:
    """A bound in float32, rounded so that it is never outside a float64 space."""
    near = np.clip(bound, -3e38, 3e38).astype(np.float32)
    is_outside = near < bound if direction > 0 else near > bound
    return np.where(is_outside, np.nextafter(near, np.float32(direction)), near)


class _Marking(Programs):
    """Runs the networks the plain way, and notes where each layer that is to be kept stands."""

    def __init__(self, agent: Agent, keep_custom_layers: bool) -> None:
        super().__init__(agent)
        self._keep_custom_layers = keep_custom_layers
        self.kept: dict[str, tuple[Any, tf.Tensor]] = {}
        self._results: dict[tuple[int, str], tf.Tensor] = {}

    def through(self, layers: Sequence[Any], x: tf.Tensor, training: bool) -> tf.Tensor:
        if not layers:
            return x
        key = id(layers[-1]), x.name  # the policy is asked twice, and the model need run once
        if key not in self._results:
            self._results[key] = super().through([*map(self._marked, layers)], x, training)
        return self._results[key]

    def _marked(self, layer: Any) -> Any:
        is_ours = type(layer).__module__.startswith("agents.")
        if is_ours or not (self._keep_custom_layers or _is_all_keras(layer)):
            return layer

        def call(x: tf.Tensor, training: bool) -> tf.Tensor:
            y = tf.identity(layer(x, training=training))
            self.kept[y.name] = _without_optimizer(layer), x
            return y

        return call


def _is_all_keras(top: Any) -> bool:
    parts = [(type(layer), getattr(layer, "activation", None)) for layer in all_layers(top)]
    return all(
        kind is not keras.layers.Lambda
        and kind.__module__.startswith("keras.")
        and (activation is None or activation.__module__.startswith("keras."))
        for kind, activation in parts
    )


def _without_optimizer(layer: Any) -> Any:
    is_functional = type(layer).__name__ == "Functional"
    return keras.Model(layer.input, layer.output) if is_functional and layer.compiled else layer


def _translated(agent: Agent, keep_custom_layers: bool) -> keras.Model:
    marking, usual = _Marking(agent, keep_custom_layers), agent.programs
    given = {name: keras.Input((size,), name=name) for name, size in input_sizes(agent).items()}
    x = joined(agent, given)
    agent.programs = marking
    try:
        spec = tf.TensorSpec([BATCH, x.shape[1]])
        traced = tf.compat.v1.wrap_function(lambda x: outputs(agent, x), [spec])
    finally:
        agent.programs = usual
    translate = Translation(traced, x, marking.kept)
    results = {name: translate(tensor) for name, tensor in traced.graph.structured_outputs.items()}
    return keras.Model(given if len(given) > 1 else given["observations"], results, name="policy")
