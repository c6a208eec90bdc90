"""x, all that an agent acts on:   [ observation | action mask | memory ]

Most tasks have only the first. Since x carries the other two, `policy(x)` and `value(x)` heed them
in any update, and no algorithm has to pass them around.
"""

from typing import Any

import numpy as np
import tensorflow as tf

from agents.experience.images import Frames
from agents.experience.spaces import Array, Observations


class XLayout:
    def __init__(self, observations: Observations, memory_size: int) -> None:
        self.observations, self.memory_size = observations, memory_size
        self.mask_size = 0  # until the agent meets its first mask
        self.frames = observations if isinstance(observations, Frames) else None

    # In NumPy rows

    @property
    def extras(self) -> int:
        return self.mask_size + self.memory_size

    @property
    def size(self) -> int:
        return self.observations.size + self.extras

    @property
    def mask_columns(self) -> slice:
        return slice(self.observations.size, self.observations.size + self.mask_size)

    @property
    def memory_columns(self) -> slice:
        return slice(self.size - self.memory_size, self.size)

    def join(self, observations: Array, masks: Any = 1.0, memories: Any = 0.0) -> Array:
        """x, or a batch of them. By default all is allowed, and nothing is remembered."""
        if not self.extras:
            return observations
        x = np.empty((*observations.shape[:-1], self.size), np.float32)
        x[..., : self.observations.size] = observations
        x[..., self.mask_columns], x[..., self.memory_columns] = masks, memories
        return x

    # From rows to what `update` and `policy` see, and back. Only images change on the way.

    def expand(self, rows: tf.Tensor) -> tf.Tensor:
        """A lone image comes as bytes in its own shape. With anything else, x is flat float32."""
        if (codec := self.frames) is None:
            return rows
        batch, start, pieces = rows.shape[:-1], 0, {}
        for part in sorted(codec.parts, key=lambda part: not part.is_frame):
            stop = start + (part.words if part.is_frame else part.size)
            piece, start = rows[..., start:stop], stop
            if part.is_frame:
                piece = tf.reshape(tf.bitcast(piece, tf.uint8), [*batch, -1])[..., : part.size]
            pieces[part.flat.start] = piece
        if len(pieces) == 1 and not self.extras:
            return tf.reshape(pieces[0], [*batch, *codec.frames[0].space.shape])
        in_order = [tf.cast(pieces[place], tf.float32) for place in sorted(pieces)]
        return tf.concat([*in_order, rows[..., start:]], axis=-1)

    def compress(self, x: tf.Tensor) -> tf.Tensor:
        if (codec := self.frames) is None:
            return x
        x, words = self._flattened(x), []
        for frame in codec.frames:
            padding = [[0, 0]] * (x.shape.rank - 1) + [[0, 4 * frame.words - frame.size]]
            data = tf.pad(tf.cast(x[..., frame.flat], tf.uint8), padding)
            words.append(tf.bitcast(tf.reshape(data, [*x.shape[:-1], -1, 4]), tf.float32))
        others = [x[..., part.flat] for part in codec.parts if not part.is_frame]
        extras = x[..., codec.flat_size :]
        return tf.concat([*words, *(tf.cast(o, tf.float32) for o in [*others, extras])], axis=-1)

    # The parts of x, in a graph. A bare observation is an x too, with no mask and no memory.

    def observation(self, x: tf.Tensor) -> tf.Tensor:
        """Flat float32, as a network takes it."""
        if x.dtype == tf.uint8:
            return tf.cast(self._flattened(x), tf.float32)
        start = self._start_of_extras(x)
        return x if start is None else x[..., :start]

    def batch_shape(self, x: tf.Tensor) -> list[int]:
        if x.dtype != tf.uint8 or self.frames is None:
            return list(x.shape[:-1])
        return list(x.shape[: -len(self.frames.frames[0].space.shape)])

    def mask(self, x: tf.Tensor) -> tf.Tensor | None:
        """True for each allowed choice, [..., choices]."""
        start = self._start_of_extras(x) if self.mask_size else None
        return None if start is None else x[..., start : start + self.mask_size] > 0

    def memory(self, x: tf.Tensor) -> tf.Tensor:
        """What the agent remembered before it saw the observation, [..., memory_size]."""
        if (start := self._start_of_extras(x)) is None:
            return tf.zeros([*self.batch_shape(x), self.memory_size])
        return x[..., start + self.mask_size : start + self.extras]

    def in_sequence(self, x: tf.Tensor, ended: tf.Tensor) -> tf.Tensor:
        """x, [time, envs, size], with one more column: 1 where a step follows the one before."""
        follows = tf.concat([tf.zeros_like(ended[:1]), 1.0 - ended[:-1]], axis=0)
        return tf.concat([x, follows[..., tf.newaxis]], axis=-1)

    def follows(self, x: tf.Tensor) -> tf.Tensor | None:
        """That column, [time, envs, 1], if x is a sequence."""
        is_marked = x.shape[-1] == self.observations.flat_size + self.extras + 1
        return x[..., -1:] > 0 if is_marked and x.shape.rank == 3 else None

    def _start_of_extras(self, x: tf.Tensor) -> int | None:
        if not self.extras or x.dtype == tf.uint8:
            return None
        flat, start = self.observations.flat_size, x.shape[-1] - self.extras
        if self.memory_size and start == flat + 1:
            return flat
        is_a_state_number = self.frames is None and start == self.observations.size
        return start if start == flat or is_a_state_number else None

    def _flattened(self, x: tf.Tensor) -> tf.Tensor:
        if x.dtype != tf.uint8 or self.frames is None:
            return x
        return tf.reshape(x, [*self.batch_shape(x), self.frames.pixels])
