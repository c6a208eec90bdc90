"""Running TensorFlow code as compiled XLA programs."""

import threading
from collections.abc import Callable
from typing import Any

import tensorflow as tf

_TRACING = threading.RLock()


class Compiled:
    """`function`, compiled once for each set of argument shapes.

    It calls concrete functions directly: for networks this small, `tf.function`'s own dispatch
    costs more than the arithmetic. `tf.config.run_functions_eagerly(True)` turns it off.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._programs: dict[tuple[Any, ...], Callable[..., Any]] = {}

    @property
    def traces(self) -> int:
        return len(self._programs)

    def __call__(self, *arrays: Any) -> Any:
        tensors = [tf.constant(array) for array in arrays]
        if tf.config.functions_run_eagerly():
            return self._function(*tensors)
        shapes = tuple(array.shape for array in arrays)
        if shapes not in self._programs:
            # Without AutoGraph tracing is quicker. Loops use `tf.while_loop` instead.
            traced = tf.function(self._function, jit_compile=True, autograph=False)
            with _TRACING:
                self._programs[shapes] = traced.get_concrete_function(*tensors)
        return self._programs[shapes](*tensors)
