"""A body: the user's function from an observation, in its own shape, to features."""

from collections.abc import Callable
from typing import Any

import keras
from gymnasium import Space, spaces

from agents.errors import InputError
from agents.experience.images import parts_of, unit_factors
from agents.networks.cnn import cnn
from agents.settings.common import CNN
from agents.subclassing.names import body_name, find_body


def in_own_shape(flat: Any, space: Space[Any]) -> Any:
    """Undo the flattening of Keras inputs: a Box gets its shape back, and a Dict its parts."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts, start = [], 0
        for part in space.values() if isinstance(space, spaces.Dict) else space.spaces:
            stop = start + spaces.flatdim(part)
            parts.append(in_own_shape(flat[:, start:stop], part))
            start = stop
        return dict(zip(space, parts, strict=True)) if isinstance(space, spaces.Dict) else parts
    if isinstance(space, spaces.Box | spaces.MultiBinary) and len(space.shape) > 1:
        return keras.layers.Reshape(space.shape)(flat)
    return flat  # a vector already, or one-hot


def body_model(body: Callable[[Any], Any] | str, agent: Any, size: int) -> keras.Model:
    """A model from `size` flat inputs to features. Inputs past the observation join them as is."""
    space, observed = agent.observation_space, agent.observations.flat_size
    inputs = keras.Input((size,))
    x = inputs if size == observed else inputs[:, :observed]
    if agent.observation_scale is None and (factors := unit_factors(space)) is not None:
        x = keras.layers.Rescaling(factors)(x)
    if body == CNN:
        parts = parts_of(space)
        flat = [x[:, part.flat] for part in parts] if len(parts) > 1 else [x]
        features = cnn([in_own_shape(y, p.space) for y, p in zip(flat, parts, strict=True)], space)
    else:
        body = find_body(body) if isinstance(body, str) else body
        features = body(in_own_shape(x, space))
    if not isinstance(features, keras.KerasTensor):
        raise InputError(
            f"the body {body_name(body)} should apply its layers to its inputs and return one "
            f"tensor, not {features!r:.60}"
        )
    if len(features.shape) != 2 or features is inputs:
        features = keras.layers.Flatten()(features)
    if size > observed:  # a Q network's action
        features = keras.layers.Concatenate()([features, inputs[:, observed:]])
    return keras.Model(inputs, features)
