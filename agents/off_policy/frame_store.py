"""A replay buffer's images, with each frame kept once.

A step's next observation is the following step's observation, and a stack of four frames shares
three with the one before. So each image is cut into its frames, and equal frames that come close
together become one Python object, which is freed when the last step that uses it is overwritten.
"""

from collections.abc import Mapping

import numpy as np

from agents.errors import InputError
from agents.experience.images import Frames, Part
from agents.experience.spaces import Array


class FrameStore:
    def __init__(self, codec: Frames) -> None:
        self._codec = codec
        # For each image in an observation, and each step: its frames, and then the next image's.
        self._steps: list[list[tuple[bytes, ...]]] = [[] for _ in codec.frames]
        self._latest: dict[bytes, bytes] = {}  # the frames of the last `put`

    def put(self, places: Array, words: Array) -> np.int64:
        """Keep `words`, [steps, 2, codec.words], at these places of a ring. Returns how many."""
        earlier, self._latest = self._latest, {}
        images = self._codec.images(words.reshape(-1, self._codec.words))
        for part, steps, batch in zip(self._codec.frames, self._steps, images, strict=True):
            cut = _cut(batch, part)
            pairs = cut.reshape(len(places), 2 * cut.shape[1], *cut.shape[2:])
            for place, frames in zip(places, pairs, strict=True):
                data = (frame.tobytes() for frame in frames)
                kept = tuple(self._latest.setdefault(d, earlier.get(d, d)) for d in data)
                steps[place : place + 1] = [kept]  # which appends, until the ring is full
        return np.int64(len(places))

    def get(self, places: Array) -> Array:
        """What was put at these places: [*places.shape, 2, codec.words]."""
        images = []
        for part, steps in zip(self._codec.frames, self._steps, strict=True):
            data = b"".join(frame for place in places.flat for frame in steps[place])
            cut = np.frombuffer(data, np.uint8).reshape(-1, *_cut_shape(part))
            images.append(np.moveaxis(cut, 1, (part.stack_axis or 0) + 1))
        return self._codec.words_of(images).reshape(*places.shape, 2, -1)

    def arrays(self) -> dict[str, Array]:
        """For a file: each distinct frame, and for each step the numbers of its frames."""
        arrays: dict[str, Array] = {}
        for i, (part, steps) in enumerate(zip(self._codec.frames, self._steps, strict=True)):
            numbers: dict[bytes, int] = {}
            uses = [[numbers.setdefault(f, len(numbers)) for f in step] for step in steps]
            count, *shape = _cut_shape(part)
            arrays[f"{i}/frames"] = np.frombuffer(b"".join(numbers), np.uint8).reshape(-1, *shape)
            arrays[f"{i}/uses"] = np.array(uses, np.int32).reshape(-1, 2 * count)
        return arrays

    def load(self, arrays: Mapping[str, Array], steps: int) -> None:
        self._steps, self._latest = [], {}
        for i, part in enumerate(self._codec.frames):
            count, *shape = _cut_shape(part)
            frames, uses = arrays[f"{i}/frames"], arrays[f"{i}/uses"]
            fits = [*frames.shape[1:]] == shape and uses.shape == (steps, 2 * count)
            if frames.dtype != np.uint8 or not fits:
                raise InputError("the replay buffer's frames do not fit its steps")
            data = [frame.tobytes() for frame in frames]
            self._steps.append([tuple(data[n] for n in step) for step in uses.tolist()])


def _cut(images: Array, part: Part) -> Array:
    """[images, frames, *one frame's shape]."""
    axis = part.stack_axis
    return images[:, np.newaxis] if axis is None else np.moveaxis(images, axis + 1, 1)


def _cut_shape(part: Part) -> tuple[int, ...]:
    return _cut(np.zeros((0, *part.space.shape), np.uint8), part).shape[1:]
