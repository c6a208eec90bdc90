"""Which observations are images, and keeping their pixels at one byte each."""

import math
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space, spaces

from agents.errors import InputError
from agents.experience.spaces import Array, Observations, flatten_leaf, leaves, leaves_of
from agents.settings import Sizes

WHAT_AN_IMAGE_IS = (
    "an image is a Box with three axes, at least 5 by 5, that holds bytes, booleans or numbers "
    "within 0 to 255; or bytes with two axes, at least 16 by 16; or a stack of colour frames"
)
_SMALLEST_PLANE = 1024  # pixels. Smaller planes are not worth keeping apart.


def channel_axes(shape: tuple[int, ...]) -> tuple[int, ...]:
    """The axes that are not height and width. Of the first and the last, it is the shorter."""
    if len(shape) == 3:
        return (0,) if shape[0] < shape[2] or shape[0] != shape[1] == shape[2] else (2,)
    return (0, 3) if len(shape) == 4 else ()


def sides(shape: tuple[int, ...]) -> list[int]:
    return [size for axis, size in enumerate(shape) if axis not in channel_axes(shape)]


def is_image(space: Space[Any]) -> bool:
    if not isinstance(space, spaces.Box) or len(space.shape) not in (2, 3, 4):
        return False
    if len(space.shape) == 2:
        return space.dtype == np.uint8 and min(space.shape) >= 16
    in_range = bool(space.low.min(initial=0) >= 0 and space.high.max(initial=0) <= 255)
    has_colours = len(space.shape) == 3 or space.shape[3] in (1, 3)
    return in_range and has_colours and min(sides(space.shape)) >= 5


def has_images(space: Space[Any]) -> bool:
    return any(map(is_image, leaves_of(space)))


class Part(NamedTuple):
    """One of an observation's parts, and where it lies in the flat observation."""

    space: Any
    flat: slice

    @property
    def size(self) -> int:
        return int(self.flat.stop - self.flat.start)

    @property
    def is_frame(self) -> bool:
        """Whether it is an image of bytes."""
        return is_image(self.space) and self.space.dtype in (np.uint8, np.bool_)

    @property
    def words(self) -> int:
        """The float32 numbers that hold a frame's bytes."""
        return math.ceil(self.size / 4)

    @property
    def stack_axis(self) -> int | None:
        """The axis along which a frame may hold earlier ones. Three channels are colours."""
        axes = channel_axes(self.space.shape)
        is_stack = axes and (len(axes) == 2 or self.space.shape[axes[0]] != 3)
        return (
            axes[0] if is_stack and math.prod(sides(self.space.shape)) >= _SMALLEST_PLANE else None
        )


def parts_of(space: Space[Any]) -> list[Part]:
    parts, start = [], 0
    for leaf in leaves_of(space):
        parts.append(Part(leaf, slice(start, start + spaces.flatdim(leaf))))
        start = parts[-1].flat.stop
    return parts


def unit_factors(space: Space[Any]) -> Any:
    """What brings each image into 0 to 1: a number, or one for each input. None if they are."""
    factors = np.ones(spaces.flatdim(space))
    for part in parts_of(space):
        if is_image(part.space):
            factors[part.flat] = 1 / max(float(part.space.high.max()), 1.0)
    if (factors == 1).all():
        return None
    return float(factors[0]) if (factors == factors[0]).all() else factors.tolist()


class Frames(Observations):
    """Observations that hold images of bytes.

    A row of experience is float32, so the images' bytes come first in it, four to a number, and
    then any other parts. Those first `words` may be copied, but never computed with.
    """

    def __init__(self, space: Space[Any]) -> None:
        super().__init__(space)
        self.parts = parts_of(space)
        self.frames = [part for part in self.parts if part.is_frame]
        self._is_frame = [part.is_frame for part in self.parts]
        self.words = sum(frame.words for frame in self.frames)
        self.pixels = sum(frame.size for frame in self.frames)
        self.size = self.words + self.flat_size - self.pixels

    def encode(self, observation: Any, what: str = "observation") -> Array:
        found = zip(leaves(self.space, observation, what), self._is_frame, strict=True)
        return self._row([(_pixels if frame else flatten_leaf)(*leaf) for leaf, frame in found])

    def encode_all(self, observations: list[Any]) -> Array:
        return np.array([self.encode(observation) for observation in observations])

    def from_flat(self, flat: Array) -> Array:
        """What `encode` gives, from an observation that is flattened already."""
        return self._row([flat[part.flat] for part in self.parts])

    def images(self, rows: Array) -> list[Array]:
        """Each frame of these rows, in its own shape: [rows, *shape]."""
        data, start, images = np.ascontiguousarray(rows[:, : self.words]).view(np.uint8), 0, []
        for frame in self.frames:
            images.append(data[:, start : start + frame.size].reshape(-1, *frame.space.shape))
            start += 4 * frame.words
        return images

    def words_of(self, images: list[Array]) -> Array:
        """The reverse of `images`: [rows, words]."""
        data, start = np.zeros((len(images[0]), 4 * self.words), np.uint8), 0
        for frame, image in zip(self.frames, images, strict=True):
            data[:, start : start + frame.size] = image.reshape(len(image), frame.size)
            start += 4 * frame.words
        return data.view(np.float32)

    def _row(self, values: list[Array]) -> Array:
        pairs = list(zip(values, self._is_frame, strict=True))
        words = self.words_of([value[np.newaxis] for value, is_frame in pairs if is_frame])[0]
        others = [value for value, is_frame in pairs if not is_frame]
        return np.concatenate([words, *others], dtype=np.float32) if others else words


def _pixels(space: Any, value: Any, what: str) -> Array:
    if getattr(value, "dtype", None) in (np.uint8, np.bool_) and value.shape == space.shape:
        return np.asarray(value)
    numbers = flatten_leaf(space, value, what)
    if not np.array_equal(numbers, np.clip(np.rint(numbers), 0, 255)):
        raise InputError(
            f"the {what} should be whole numbers from 0 to 255, since its space has the dtype "
            f"{space.dtype}; if it is not, give the space a float dtype"
        )
    return numbers


def observation_codec(space: Space[Any]) -> Observations:
    plain = Observations(space)  # which refuses a space that does not flatten
    return Frames(space) if any(part.is_frame for part in parts_of(space)) else plain


def sizes_of(observations: Observations, outputs: int) -> Sizes:
    frames = observations.frames if isinstance(observations, Frames) else []
    newest = sum(
        frame.size // (1 if frame.stack_axis is None else frame.space.shape[frame.stack_axis])
        for frame in frames
    )
    return Sizes(observations.flat_size, outputs, observations.pixels, newest)
