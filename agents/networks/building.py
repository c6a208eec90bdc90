"""From whatever model `build_network` returns to a network on flat observations."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

import keras
import numpy as np
from gymnasium import Space, spaces

from agents.errors import InputError
from agents.networks.bodies import body_model, in_own_shape
from agents.networks.functions import lookup
from agents.networks.network import Network, all_layers
from agents.subclassing.overrides import accepted

Layers = list[keras.layers.Layer]

# What the library passes to `build_network`, where an override has a place for it.
_OFFERED = (
    "hidden_sizes",
    "output_size",
    "input_size",
    "activation",
    "output_activation",
    "loss",
    "learning_rate",
)


@contextmanager
def in_float32() -> Iterator[None]:
    """Layers made in this block compute in float32, whatever Keras's global settings are."""
    floatx, policy = keras.config.floatx(), keras.config.dtype_policy()
    keras.config.set_floatx("float32")
    keras.config.set_dtype_policy("float32")
    try:
        yield
    finally:
        keras.config.set_floatx(floatx)
        keras.config.set_dtype_policy(policy)


def with_body(agent: Any, build_network: Callable[..., Any]) -> Callable[..., keras.Model]:
    """An agent's `build_network`, made to take the settings that the chapter's does not know."""

    @wraps(build_network)
    def build(*args: Any, body: Any = None, output_gain: float = 1.0, **kwargs: Any) -> keras.Model:
        agent.ensure_set_up()
        if args:  # the user's own call, in the order of the user's own parameters
            return build_network(*args, **kwargs)
        space, observed = agent.observation_space, agent.observations.flat_size
        size = kwargs.get("input_size") or observed
        front = [agent.shared_layers] if agent.shared_layers and size == observed else []
        if body is not None:
            if front:
                raise InputError("give shared_body, or a body for each network, and not both")
            front = [body_model(body, agent, size)]
        features = front[0].output_shape[-1] if front else size
        if agent.settings.memory is not None:
            front, features = [*front, agent.new_memory()], agent.settings.memory_size

        kwargs = {"output_activation": None, "loss": "mse", **kwargs, "input_size": features}
        for kind in kwargs.keys() & {"activation", "output_activation", "loss"}:
            function = lookup(kind, kwargs[kind])  # refuses a misspelt name
            if isinstance(kwargs[kind], str) and ">" in kwargs[kind]:  # a registered function's
                kwargs[kind] = function
        taken = accepted(build_network, _OFFERED)
        model = build_network(
            **{n: v for n, v in kwargs.items() if n in taken or n not in _OFFERED}
        )

        layers = on_flat_inputs(model, features, None if front else space)
        _shrink_last_layer(layers, output_gain)
        if not front and model.compiled:
            return model
        whole = keras.Sequential([keras.Input((size,)), *front, *layers])
        optimizer = model.optimizer if model.compiled else None
        optimizer = optimizer or keras.optimizers.Adam(kwargs.get("learning_rate", 0.01))
        whole.compile(optimizer, getattr(model, "loss", None) or lookup("loss", kwargs["loss"]))
        return whole

    return build


def on_flat_inputs(model: Any, size: int, space: Space[Any] | None) -> Layers:
    """Layers that apply `model` to vectors of `size`, built and ready for a Sequential model.

    If the model wants observations in their own shape, and `space` is given, they get it back.
    """
    if not isinstance(model, keras.Model):
        raise InputError(f"build_network should return a Keras model, not {model!r:.60}")
    is_list = type(model) in (keras.Sequential, Network) and model.activity_regularizer is None
    layers: Layers = model.layers if is_list else [model]
    declared = getattr(model, "input_shape", None)
    if declared == (None, size):
        return layers
    problem = f"its input has the shape {declared}"
    flat = keras.Input((size,))
    forms = [] if declared else [flat]
    if space is not None and spaces.flatdim(space) == size:
        forms.append(in_own_shape(flat, space))
    for inputs in forms:
        try:
            outputs = model(inputs)
        except (ValueError, TypeError, KeyError, RuntimeError) as error:
            problem = str(error).strip().splitlines()[0]
            if is_list and not declared:  # a failed try leaves its input shape in the model
                model = keras.Sequential(layers)
            continue
        return layers if inputs is flat else [keras.Model(flat, outputs)]
    raise InputError(f"build_network's model does not take inputs of size {size}: {problem}")


def _shrink_last_layer(layers: Layers, gain: float) -> None:
    """Apply `output_gain`, unless the user has chosen that layer's weights or its initialiser."""
    dense = [d for top in layers for d in all_layers(top) if isinstance(d, keras.layers.Dense)]
    if (
        gain != 1
        and dense
        and type(dense[-1].kernel_initializer) is keras.initializers.GlorotUniform
    ):
        kernel = dense[-1].kernel
        if np.array_equal(kernel, dense[-1].kernel_initializer(kernel.shape, "float32")):
            kernel.assign(gain * kernel)


def require_outputs(layers: Layers, size: int, outputs: int, name: str) -> None:
    y = keras.Input((size,))
    for layer in layers:
        y = layer(y)
    if (shape := keras.tree.map_structure(lambda part: part.shape, y)) != (None, outputs):
        raise InputError(
            f"the {name}'s model should give {outputs} number{'s' * (outputs > 1)} for each input, "
            f"but its output has the shape {shape}"
        )


def ends_in_softmax(layers: Layers, size: int) -> bool:
    """Whether a model gives probabilities, as the chapter's actor does, and not logits."""
    if getattr(layers[-1], "activation", None) is keras.activations.linear:
        return False
    y = np.random.default_rng(0).normal(size=(4, size)).astype(np.float32)
    for layer in layers:
        y = layer(y)
    # A softmax over each part of a MultiDiscrete action sums to the number of parts.
    totals = np.asarray(y, np.float64).sum(axis=1)
    return bool(np.min(y) >= 0 and np.allclose(totals, max(1, round(totals[0])), atol=1e-3))
