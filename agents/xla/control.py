"""Loops that compile: what `for` is to plain Python."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf


def scan(
    step: Callable[[Any, Any], Any], inputs: Any, initial: tf.Tensor, reverse: bool = False
) -> tf.Tensor:
    """`tf.scan` over the time axis, with no loop around a single step."""
    if tf.nest.flatten(inputs)[0].shape[0] == 1:
        return step(initial, tf.nest.map_structure(lambda x: x[0], inputs))[tf.newaxis]
    return tf.scan(step, inputs, initial, reverse=reverse)


def repeat(times: int, step: Callable[[tf.Tensor], object]) -> None:
    """`for i in range(times): step(i)`, compiled as one loop instead of `times` copies."""

    def body(i: tf.Tensor) -> tuple[tf.Tensor]:
        step(i)
        return (i + 1,)

    if times == 1:
        step(tf.constant(0))
    else:
        tf.while_loop(lambda i: i < times, body, (0,))


def averaged(
    times: int | tf.Tensor, step: Callable[[tf.Tensor], Sequence[tf.Tensor]], size: int
) -> list[tf.Tensor]:
    """`repeat`, for a step that returns `size` numbers. Gives their means, or 0 for no steps."""
    if isinstance(times, int) and times == 1:
        return list(step(tf.constant(0)))
    count, *totals = tf.while_loop(
        lambda i, *_: i < times,
        lambda i, *totals: (i + 1, *map(tf.add, totals, step(i))),
        (tf.constant(0), *[tf.constant(0.0)] * size),
    )
    return [total / tf.cast(tf.maximum(count, 1), tf.float32) for total in totals]
