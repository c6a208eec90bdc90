"""A network's weights, or their gradients, as one vector."""

import math
from collections.abc import Sequence
from typing import Any

import tensorflow as tf


def flatten(tensors: Sequence[Any], dtype: tf.DType = tf.float32) -> tf.Tensor:
    return tf.concat([tf.cast(tf.reshape(tensor, [-1]), dtype) for tensor in tensors], axis=0)


def unflatten(vector: tf.Tensor, like: Sequence[Any]) -> list[tf.Tensor]:
    parts = zip(tf.split(vector, [math.prod(v.shape) for v in like]), like, strict=True)
    return [tf.cast(tf.reshape(part, v.shape), v.dtype) for part, v in parts]


def assign_flat(variables: Sequence[Any], vector: tf.Tensor) -> None:
    for variable, value in zip(variables, unflatten(vector, variables), strict=True):
        variable.assign(value)


def assign_constrained(weights: Sequence[Any], vector: tf.Tensor) -> None:
    """`assign_flat`, and then each weight's Keras constraint, as after an optimiser's step."""
    for weight, value in zip(weights, unflatten(vector, weights), strict=True):
        weight.assign(weight.constraint(value) if weight.constraint else value)
