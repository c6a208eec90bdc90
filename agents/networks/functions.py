"""Helpers for the Keras networks: functions by name, and calls on [time, envs, ...] inputs."""

import math
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any

import keras
import tensorflow as tf

from agents.errors import InputError, unknown

_FAMILIES = {
    "activation": keras.activations,
    "output_activation": keras.activations,
    "loss": keras.losses,
}
_POINTWISE = [keras.activations.get(name) for name in ("linear", "relu", "tanh", "elu", "silu")]


def _functions(family: ModuleType) -> list[str]:
    plumbing = {"get", "serialize", "deserialize"}
    return [name for name in dir(family) if name[0].islower() and name not in plumbing]


def lookup(kind: str, function: Any) -> Any:
    """The Keras function for a name, or for its TensorFlow twin. Anything else is left alone.

    A model built with `tf.nn.relu` saves but does not load; one with Keras's `relu` does both.
    """
    name = name_of(kind, function)
    if name is None:
        return function
    if registered := keras.saving.get_custom_objects().get(name):
        return registered
    known = [*_functions(_FAMILIES[kind]), *(["mse", "mae"] if kind == "loss" else [])]
    if name not in known:
        raise unknown(kind, name, known)
    return _FAMILIES[kind].get(name)


def name_of(kind: str, function: Any) -> str | None:
    """The name under which a function can be saved, if it has one."""
    if function is None or isinstance(function, str):
        return function
    for name, registered in keras.saving.get_custom_objects().items():
        if registered is function:
            return str(name)
    own = getattr(function, "__name__", "").removesuffix("_v2")  # tf.nn.softmax is softmax_v2
    built_in = getattr(function, "__module__", "").startswith(("tensorflow.", "keras."))
    return own if built_in and own in _functions(_FAMILIES[kind]) else None


def with_names(kwargs: Any) -> Any:
    """A network's arguments with each function replaced by its name, ready to be saved."""
    if not isinstance(kwargs, Mapping):
        return kwargs
    named = dict(kwargs)
    for kind in _FAMILIES.keys() & named.keys():
        if callable(function := named[kind]):
            named[kind] = name_of(kind, function)
            if named[kind] is None:
                raise InputError(
                    f"the {kind} {function!r:.60} has no name to be saved under; pass a Keras "
                    "name, or decorate the function with keras.saving.register_keras_serializable"
                )
    return named


def through(layers: Sequence[keras.layers.Layer], x: tf.Tensor) -> tf.Tensor:
    """Apply `layers` to inputs shaped [..., size].

    Inside, each sample is a column. With the batch on the last axis, XLA vectorises layers however
    narrow they are, and the weights' gradients need no transposes, which it is slow at.
    """
    y = _columns(tf.reshape(x, [-1, x.shape[-1]]))
    for layer in layers:
        if is_plain_dense(layer):
            y = layer.activation(tf.matmul(layer.kernel, y, transpose_a=True) + layer.bias[:, None])
        else:
            y = _columns(layer(tf.transpose(y)))
    return tf.reshape(tf.transpose(y), [*x.shape[:-1], y.shape[0]])


def is_plain_dense(layer: Any) -> bool:
    return type(layer) is keras.layers.Dense and layer.use_bias and layer.activation in _POINTWISE


def _columns(rows: tf.Tensor) -> tf.Tensor:
    # XLA would fold a plain transpose into the next product, and so into its gradient too.
    count, size = rows.shape
    return tf.stack(tf.unstack(rows, axis=1)) if size <= 16 < count else tf.transpose(rows)


def flatten(tensors: Sequence[Any], dtype: tf.DType = tf.float32) -> tf.Tensor:
    """Weights or gradients as one vector."""
    return tf.concat([tf.cast(tf.reshape(tensor, [-1]), dtype) for tensor in tensors], axis=0)


def unflatten(vector: tf.Tensor, like: Sequence[Any]) -> list[tf.Tensor]:
    parts = zip(tf.split(vector, [math.prod(v.shape) for v in like]), like, strict=True)
    return [tf.cast(tf.reshape(part, v.shape), v.dtype) for part, v in parts]


def assign_flat(variables: Sequence[Any], vector: tf.Tensor) -> None:
    for variable, value in zip(variables, unflatten(vector, variables), strict=True):
        variable.assign(value)
