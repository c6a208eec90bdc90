"""A short cut: Dense layers computed with each sample as a column.

With the batch on the last axis, XLA vectorises layers however narrow they are, and the weights'
gradients need no transposes, which it is slow at. Every other layer is simply called.
"""

import inspect
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import keras
import tensorflow as tf

_POINTWISE = [
    keras.activations.get(name)
    for name in ("linear", "relu", "tanh", "elu", "silu", "gelu", "sigmoid", "leaky_relu")
]
_FEW = 8  # samples. As columns they would not fill a vector, so each is computed by itself.
_NARROW = 32  # units. If no layer is wider, columns are faster even for so few samples.
_MANY = 128  # samples. With fewer, transposing a kernel costs more than it saves.


def through(layers: Sequence[Any], x: tf.Tensor, training: bool) -> tf.Tensor:
    """Apply `layers` to inputs shaped [..., size]."""
    y, in_columns = tf.reshape(x, [-1, x.shape[-1]]), False
    opened = list(_opened(layers))
    is_wide = any(max(layer.kernel.shape) > _NARROW for layer in filter(is_plain_dense, opened))
    for layer in opened:
        if not (is_plain_dense(layer) and y.shape.rank == 2 and y.dtype == tf.float32):
            y, in_columns = layer(tf.transpose(y) if in_columns else y, training=training), False
        elif is_wide and not (in_columns or training) and 1 < y.shape[0] <= _FEW:
            rows = [tf.matmul(row, layer.kernel) for row in tf.split(y, y.shape[0])]
            y = layer.activation(tf.concat(rows, axis=0) + layer.bias)
        else:
            y, in_columns = y if in_columns else _columns(y), True
            y = layer.activation(_product(layer.kernel, y) + layer.bias[:, None])
    y = tf.transpose(y) if in_columns else tf.cast(y, tf.float32)
    return tf.reshape(y, [*x.shape[:-1], *y.shape[1:]])


def is_plain_dense(layer: Any) -> bool:
    """Whether calling the layer does nothing but activation(x kernel + bias)."""
    return (
        type(layer) is keras.layers.Dense
        and layer.use_bias
        and layer.activation in _POINTWISE
        and layer.dtype_policy.name == "float32"
        and layer.activity_regularizer is None
        and not layer.lora_enabled
    )


def _opened(layers: Sequence[Any]) -> Iterator[Any]:
    """The layers, with each model that is only a chain of layers replaced by those."""
    for layer in layers:
        if chain := _chain(layer):
            yield from _opened(chain)
        else:
            yield layer


def _chain(model: Any) -> list[Any] | None:
    if getattr(model, "activity_regularizer", None) is not None:
        return None
    if type(model) is keras.Sequential:
        return list(model.layers)
    if type(model).__name__ != "Functional" or not type(model).__module__.startswith("keras."):
        return None
    steps = model.operations
    in_line = (
        all(isinstance(step, keras.layers.Layer) for step in steps)
        and model.input is steps[0].output
        and all(after.input is before.output for before, after in pairwise(steps))
        and model.output is steps[-1].output
    )
    # A call such as `dropout(x, training=True)` has arguments that only the model knows.
    return steps[1:] if in_line and all(map(_takes_only_inputs, steps[1:])) else None


def _takes_only_inputs(layer: Any) -> bool:
    return is_plain_dense(layer) or list(inspect.signature(layer.call).parameters)[1:] == []


def _product(kernel: Any, columns: tf.Tensor) -> tf.Tensor:
    """The kernel's transpose, times the columns."""
    if columns.shape[1] < _MANY or kernel.shape[1] == 1:
        return tf.matmul(kernel, columns, transpose_a=True)
    # XLA's fastest product takes no transposed factor. With zeros added, it cannot see that one.
    zeros = tf.stop_gradient(0.0 * tf.reshape(kernel, kernel.shape[::-1]))
    return tf.matmul(tf.transpose(kernel) + zeros, columns)


def _columns(rows: tf.Tensor) -> tf.Tensor:
    # XLA would fold a plain transpose into the next product, and so into its gradient too.
    count, size = rows.shape
    return tf.stack(tf.unstack(rows, axis=1)) if size <= 16 < count else tf.transpose(rows)
