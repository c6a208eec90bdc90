"""Solving F x = g without forming the Fisher matrix F, and shortening the step that results."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from agents.networks.flat import flatten

Product = Callable[[tf.Tensor], tf.Tensor]


def fisher_vector_product(
    kl: Callable[[], tf.Tensor], weights: Sequence[Any], vector: tf.Tensor
) -> tf.Tensor:
    """F v. F is the Hessian of KL(old, new) at new = old, so F v = grad(grad(KL) . v)."""
    with tf.GradientTape() as outer:
        with tf.GradientTape() as inner:
            divergence = kl()
        gradient = inner.gradient(divergence, weights, unconnected_gradients="zero")
        slope = tf.reduce_sum(flatten(gradient) * vector)
    return flatten(outer.gradient(slope, weights, unconnected_gradients="zero"))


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


def backtrack(is_good: Callable[[tf.Tensor], tf.Tensor], factor: float, tries: int) -> tf.Tensor:
    """The first of the fractions 1, factor, factor ** 2, ... that is good, or 0 if none is."""

    def attempt(fraction: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        accepted = is_good(fraction)
        return tf.where(accepted, fraction, factor * fraction), accepted

    fraction, accepted = tf.while_loop(
        lambda _, accepted: ~accepted,
        attempt,
        (tf.constant(1.0), tf.constant(False)),
        maximum_iterations=tries,
    )
    return tf.where(accepted, fraction, 0.0)
