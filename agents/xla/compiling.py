"""Running TensorFlow code as compiled XLA programs."""

import gc
import threading
from collections.abc import Callable
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

import psutil
import tensorflow as tf

from agents.xla.fingerprint import fingerprint

_TRACING = threading.RLock()

# TensorFlow keeps whatever XLA compiles until the process ends, and has no call that frees it.
# So functions that do the same arithmetic share one program, which each runs on its own variables.
_PROGRAMS: WeakValueDictionary[tuple[str, str], Any] = WeakValueDictionary()
# Keeping a program keeps its graph and the variables that it was traced with. So it is kept only
# once it has been wanted a second time, and only if those are small.
_KEPT: dict[tuple[str, str], Any | None] = {}
_SMALL_VARIABLES = 2**24  # numbers


class Compiled:
    """`function`, compiled once for each set of argument shapes.

    It calls TensorFlow's operation directly: for networks this small, `tf.function`'s own dispatch
    costs more than the arithmetic. `tf.config.run_functions_eagerly(True)` turns it off.
    If `with_xla()` is false by the first call, the program is a plain TensorFlow graph.
    """

    def __init__(
        self, function: Callable[..., Any], with_xla: Callable[[], bool] = lambda: True
    ) -> None:
        self._function, self._with_xla = function, with_xla
        self._programs: dict[tuple[Any, ...], Callable[..., Any]] = {}
        _COLLECTOR.collect_if_due()

    @property
    def traces(self) -> int:
        return len(self._programs)

    def __call__(self, *arrays: Any) -> Any:
        tensors = [tf.constant(array) for array in arrays]
        if tf.config.functions_run_eagerly():
            return self._function(*tensors)
        shapes = tuple(array.shape for array in arrays)
        if shapes not in self._programs:
            self._programs[shapes] = self._trace(tensors)
        return self._programs[shapes](*tensors)

    def _trace(self, tensors: list[tf.Tensor]) -> Any:
        # The lambda gives all programs one signature, so that any caller can share them.
        # Without AutoGraph tracing is quicker. Loops use `tf.while_loop` instead.
        plain, with_xla = self._function, self._with_xla()
        function = tf.function(lambda *given: plain(*given), jit_compile=with_xla, autograph=False)
        with _TRACING:
            _COLLECTOR.traces += 1
            _COLLECTOR.collect_if_due()
            traced = function.get_concrete_function(*tensors)
            return _shared(traced, tensors) if with_xla else traced


def _shared(traced: Any, tensors: list[tf.Tensor]) -> Callable[..., Any]:
    """A call of `traced`, or of an earlier function that does the same arithmetic."""
    key = fingerprint(traced), repr(traced.function_type.output)
    program = _PROGRAMS[key] = _PROGRAMS.get(key) or _Program(traced, tensors)
    numbers = sum(variable.shape.num_elements() for variable in traced.variables)
    _KEPT[key] = program if key in _KEPT and numbers <= _SMALL_VARIABLES else None
    return partial(program.run, [traced.captured_inputs[i] for i in program.order])


class _Program:
    """A traced function that can run on the variables of any other with the same arithmetic."""

    def __init__(self, traced: Any, tensors: list[tf.Tensor]) -> None:
        # TensorFlow compiles a function only where another one calls it, hence this outer one.
        def outer(*arguments: tf.Tensor) -> Any:
            return traced.inference_fn.call_with_captures(arguments, {}, traced.captured_inputs)

        self._outer = tf.function(outer, autograph=False).get_concrete_function(*tensors)
        self._types = [output.dtype for output in self._outer.outputs]
        self._structure = self._outer.structured_outputs
        places = {id(variable): i for i, variable in enumerate(traced.captured_inputs)}
        self.order = [places[id(variable)] for variable in self._outer.captured_inputs]

    def run(self, variables: list[tf.Tensor], *arguments: tf.Tensor) -> Any:
        results = tf.raw_ops.StatefulPartitionedCall(
            args=[*arguments, *variables], Tout=self._types, f=self._outer
        )
        if isinstance(self._structure, tf.Tensor):
            return results[0]
        return tf.nest.pack_sequence_as(self._structure, results) if self._types else None


class _Collector:
    """Frees the agents that have been deleted, as new ones are made.

    Keras models and traced graphs refer to themselves, so only Python's cycle collector can free
    them. Left alone it seldom looks at old objects, as it counts objects and not their bytes.
    """

    # A collection takes about as long as a trace, so there is not one for each.
    TRACES, GROWTH = 8, 2**28

    def __init__(self) -> None:
        self.traces = 0
        self._resident = _resident()

    def collect_if_due(self) -> None:
        if self.traces >= self.TRACES or _resident() > self._resident + self.GROWTH:
            gc.collect()
            self.traces, self._resident = 0, _resident()


def _resident() -> int:
    return int(psutil.Process().memory_info().rss)


_COLLECTOR = _Collector()
