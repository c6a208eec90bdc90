"""A short cut: a small computation as one XLA kernel."""

import math
from collections.abc import Callable

import tensorflow as tf


def as_one_kernel(function: Callable[[], tf.Tensor], data: tf.Tensor, size: int) -> tf.Tensor:
    """`function()`, a vector of `size`, in a loop that runs once.

    XLA can merge a small loop into one kernel, where it would otherwise hand each operation to a
    thread pool. It removes a loop that it knows to run once, so the count here depends on `data`:
    if that holds NaN, the loop does not run, and the result is NaN.
    """
    turns = tf.cast(~tf.reduce_any(tf.math.is_nan(data)), tf.int32)
    return tf.while_loop(
        lambda i, _: i < turns,
        lambda i, _: (i + 1, function()),
        (0, tf.fill([size], math.nan)),
    )[1]
