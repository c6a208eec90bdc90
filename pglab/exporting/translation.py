"""A traced TensorFlow computation as Keras's own operations, which any Keras can load.

So an export comes from the very `policy` that the agent acts with, and nothing is written twice.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf
from keras import ops

from agents.errors import InputError

BATCH = 211  # the size that is traced with. It is odd, so that the batch's axis can be recognised.

# TensorFlow's operations that take only tensors, and the Keras operation for each.
_PLAIN = {
    "Abs": "abs", "Add": "add", "AddV2": "add", "BiasAdd": "add", "Ceil": "ceil", "Cos": "cos",
    "DivNoNan": "divide_no_nan", "Elu": "elu", "Equal": "equal", "Erf": "erf", "Exp": "exp",
    "Floor": "floor", "Greater": "greater", "GreaterEqual": "greater_equal", "IsNan": "isnan",
    "Less": "less", "LessEqual": "less_equal", "Log": "log", "LogSoftmax": "log_softmax",
    "LogicalAnd": "logical_and", "LogicalNot": "logical_not", "LogicalOr": "logical_or",
    "Maximum": "maximum", "Minimum": "minimum", "Mul": "multiply", "Neg": "negative",
    "NotEqual": "not_equal", "Pow": "power", "RealDiv": "divide", "Relu": "relu", "Round": "round",
    "Rsqrt": "rsqrt", "SelectV2": "where", "Sigmoid": "sigmoid", "Sign": "sign", "Sin": "sin",
    "Softmax": "softmax", "Softplus": "softplus", "Sqrt": "sqrt", "Square": "square",
    "Sub": "subtract", "Tanh": "tanh", "ZerosLike": "zeros_like",
}  # fmt: skip
_REDUCTIONS = {"Sum": "sum", "Mean": "mean", "Max": "max", "Min": "min", "Any": "any", "All": "all"}


class Translation:
    """Call it with a tensor of the traced graph, and it gives the same as a Keras tensor."""

    def __init__(
        self, traced: Any, inputs: Any, layers: Mapping[str, tuple[Callable[..., Any], tf.Tensor]]
    ) -> None:
        """`layers` has, by its output's name, each Keras layer to keep, and that layer's input."""
        self._traced, self._inputs, self._layers = traced, inputs, layers
        self._done: dict[str, Any] = {traced.inputs[0].name: inputs}
        self._varying = {traced.inputs[0].op.name}
        for op in traced.graph.get_operations():
            if any(tensor.op.name in self._varying for tensor in op.inputs):
                self._varying.add(op.name)

    def __call__(self, tensor: tf.Tensor) -> Any:
        value = self._value(tensor)
        if not isinstance(value, np.ndarray):
            return value
        # A constant, repeated for each observation.
        zeros = ops.reshape(ops.zeros_like(self._inputs[:, :1]), (-1, *[1] * (value.ndim - 1)))
        return ops.cast(ops.add(zeros, value.astype(np.float32)), tensor.dtype.name)

    def _value(self, tensor: tf.Tensor) -> Any:
        """A Keras tensor or, for what does not depend on the observations, an array."""
        if tensor.name not in self._done:
            if tensor.name in self._layers:
                layer, before = self._layers[tensor.name]
                self._done[tensor.name] = layer(self(before))
            elif tensor.op.name in self._varying:
                self._done[tensor.name] = self._operation(tensor)
            else:
                self._done[tensor.name] = self._constant(tensor)
        return self._done[tensor.name]

    def _constant(self, tensor: tf.Tensor) -> Any:
        value = tf.get_static_value(tensor)
        value = np.asarray(self._traced.prune([], tensor)() if value is None else value)
        is_repeated = value.shape[:1] == (BATCH,) and np.allclose(value, value[0], atol=0)
        return value[:1] if is_repeated else value

    def _operation(self, tensor: tf.Tensor) -> Any:
        op, kind, shape = tensor.op, tensor.op.type, tensor.shape.as_list()
        given = [self._value(part) for part in op.inputs]
        if kind == "AddV2" and tensor.dtype.is_integer and isinstance(given[1], np.ndarray):
            return ops.subtract(given[0], -given[1])  # Keras would add in a way that LiteRT lacks
        if kind in _PLAIN:
            return getattr(ops, _PLAIN[kind])(*given)
        if kind in _REDUCTIONS:
            reduce, axes = getattr(ops, _REDUCTIONS[kind]), np.ravel(given[1]).tolist()
            return reduce(given[0], axes, keepdims=op.get_attr("keep_dims"))
        match kind:
            case "Identity" | "StopGradient":
                return given[0]
            case "Cast":
                return ops.cast(given[0], tensor.dtype.name)
            case "Reshape" | "ExpandDims" | "Squeeze":
                is_same = shape == op.inputs[0].shape.as_list()
                return given[0] if is_same else ops.reshape(given[0], (-1, *shape[1:]))
            case "BroadcastTo":
                return ops.add(given[0], np.zeros((1, *shape[1:]), tensor.dtype.name))
            case "MatMul" if not (op.get_attr("transpose_a") or op.get_attr("transpose_b")):
                return ops.matmul(*given)
            case "ArgMax":
                return ops.cast(_argmax(given[0], int(given[1])), tensor.dtype.name)
            case "OneHot" if op.get_attr("axis") == -1:
                indices, depth, on, off = given
                is_on = ops.equal(ops.expand_dims(indices, -1), np.arange(depth, dtype=np.int32))
                return ops.cast(ops.where(is_on, on, off), tensor.dtype.name)
            case "GatherV2" if not op.get_attr("batch_dims"):
                return ops.take(given[0], given[1], int(given[2]))
            case "ConcatV2":
                return ops.concatenate([self(part) for part in op.inputs[:-1]], int(given[-1]))
            case "Pack":
                return ops.stack([self(part) for part in op.inputs], op.get_attr("axis"))
            case "Pad" | "PadV2":
                filler = given[2].item() if kind == "PadV2" else 0
                widths = given[1].tolist()
                return ops.pad(given[0], widths, "constant", filler) if given[1].any() else given[0]
            case "Split" | "SplitV":
                whole, axis = (given[1], given[0]) if kind == "Split" else (given[0], given[2])
                sizes = [part.shape[int(axis)] for part in op.outputs[: tensor.value_index + 1]]
                return _along(whole, int(axis), slice(sum(sizes[:-1]), sum(sizes)))
            case "Unpack":
                return _along(given[0], op.get_attr("axis"), tensor.value_index)
            case "StridedSlice":
                return given[0][_index(op, *given[1:])]
        raise InputError(f"it uses TensorFlow's {kind}, which has no counterpart here")


def _argmax(values: Any, axis: int) -> Any:
    """The first place of the highest value. Keras's own reads bits, which no converter can."""
    rank, count = len(values.shape), values.shape[axis]
    places = np.arange(count, dtype=np.float32).reshape(-1, *[1] * (rank - 1 - axis % rank))
    is_highest = ops.greater_equal(values, ops.max(values, axis, keepdims=True))
    return ops.min(ops.where(is_highest, places, np.float32(count - 1)), axis)


def _along(tensor: Any, axis: int, index: int | slice) -> Any:
    return tensor[(*[slice(None)] * (axis % len(tensor.shape)), index)]


def _index(op: tf.Operation, begin: Any, end: Any, strides: Any) -> tuple[Any, ...]:
    """What was written in the square brackets. Each mask has a bit for each place."""
    index: list[Any] = []
    for i, (start, stop, step) in enumerate(np.column_stack([begin, end, strides]).tolist()):
        masks = "ellipsis", "new_axis", "shrink_axis", "begin", "end"
        dots, new, single, from_first, to_last = (op.get_attr(f"{m}_mask") >> i & 1 for m in masks)
        span = slice(None if from_first else start, None if to_last else stop, step)
        index.append(... if dots else None if new else start if single else span)
    return tuple(index)
