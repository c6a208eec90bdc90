"""Solving F x = g for the Fisher matrix F, without ever forming it. Weights are flat vectors."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from agents.networks.functions import flatten

Product = Callable[[tf.Tensor], tf.Tensor]


def fisher_vector_product(
    kl: Callable[[], tf.Tensor], weights: Sequence[Any], vector: tf.Tensor
) -> tf.Tensor:
    """F v. F is the Hessian of KL(old, new) at new = old, so F v = grad(grad(KL) . v)."""
    with tf.GradientTape() as outer:
        with tf.GradientTape() as inner:
            divergence = kl()
        slope = tf.reduce_sum(flatten(inner.gradient(divergence, weights)) * vector)
    return flatten(outer.gradient(slope, weights))


def conjugate_gradients(product: Product, b: tf.Tensor, iterations: int) -> tf.Tensor:
    """The x with product(x) = b, for a symmetric positive product. It is 0 if b is."""
    small = 1e-10 * tf.reduce_sum(b * b)

    def improve(
        x: tf.Tensor, residual: tf.Tensor, direction: tf.Tensor, error: tf.Tensor
    ) -> tuple[tf.Tensor, ...]:
        image = product(direction)
        length = tf.math.divide_no_nan(error, tf.reduce_sum(direction * image))
        residual -= length * image
        new_error = tf.reduce_sum(residual * residual)
        return x + length * direction, residual, residual + new_error / error * direction, new_error

    return tf.while_loop(
        lambda x, residual, direction, error: error > small,
        improve,
        (tf.zeros_like(b), b, b, tf.reduce_sum(b * b)),
        maximum_iterations=iterations,
    )[0]
