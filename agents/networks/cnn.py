"""The built-in body for images, named "cnn". It is small, so that it learns quickly on a CPU."""

import math
from typing import Any

import keras
from gymnasium import Space

from agents.errors import InputError
from agents.experience.images import WHAT_AN_IMAGE_IS, channel_axes, has_images, is_image, sides
from agents.experience.spaces import leaves_of

# By an image's shorter side: its convolutions, as (filters, kernel, stride), and then its units.
_DESIGNS = {
    64: ([(16, 8, 4), (32, 4, 2)], 256),  # A3C's (Mnih et al., 2016)
    20: ([(16, 4, 2), (32, 4, 2)], 256),
    0: ([(16, 3, 1)], 128),  # MinAtar's (Young and Tian, 2019)
}
_LARGEST_MAP = 16  # a side of the last convolution's output. A larger one is halved again.


def cnn(inputs: list[Any], space: Space[Any]) -> Any:
    """Features from each of an observation's parts. Those that are not images pass as they are."""
    if not has_images(space):
        raise InputError(f'the body "cnn" needs an image, not {space!s:.80}; {WHAT_AN_IMAGE_IS}')
    features = [
        _see(part, leaf.shape or ()) if is_image(leaf) else keras.layers.Flatten()(part)
        for part, leaf in zip(inputs, leaves_of(space), strict=True)
    ]
    return features[0] if len(features) == 1 else keras.layers.Concatenate()(features)


def _see(image: Any, shape: tuple[int, ...]) -> Any:
    channels = channel_axes(shape)
    order = [axis for axis in range(len(shape)) if axis not in channels] + [*channels]
    if order != sorted(order):  # TensorFlow's convolutions on a CPU want the channels last
        image = keras.layers.Permute([axis + 1 for axis in order])(image)
    y = image if len(channels) == 1 else keras.layers.Reshape([*sides(shape), -1])(image)
    convolutions, units = next(d for side, d in _DESIGNS.items() if min(sides(shape)) >= side)
    for filters, kernel, stride in convolutions:
        y = keras.layers.Conv2D(filters, kernel, stride, **_relu())(y)
    while min(y.shape[1:3]) > _LARGEST_MAP:
        y = keras.layers.Conv2D(32, 4, 2, **_relu())(y)
    return keras.layers.Dense(units, **_relu())(keras.layers.Flatten()(y))


def _relu() -> dict[str, Any]:
    return {"activation": "relu", "kernel_initializer": keras.initializers.Orthogonal(math.sqrt(2))}
