"""Running TensorFlow code as compiled XLA programs."""

import gc
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import psutil
import tensorflow as tf

from agents.xla import cache
from agents.xla.canonical import canonical

_TRACING = threading.RLock()

# TensorFlow keeps whatever XLA compiles until the process ends, and has no call that frees it.
# So functions that do the same arithmetic share one program, which each runs on its own variables.
_PROGRAMS: dict[str, Any] = {}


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
        if tf.config.functions_run_eagerly():
            return self._function(*map(tf.constant, arrays))
        shapes = tuple([array.shape for array in arrays])
        if shapes in self._programs:
            return self._programs[shapes](*arrays)
        self._programs[shapes], results = self._first_call([*map(tf.constant, arrays)])
        return results

    def _first_call(self, tensors: list[tf.Tensor]) -> tuple[Callable[..., Any], Any]:
        # Without AutoGraph tracing is quicker. Loops use `tf.while_loop` instead.
        plain, with_xla = self._function, self._with_xla()
        function = tf.function(lambda *given: plain(*given), jit_compile=with_xla, autograph=False)
        with _TRACING:
            _COLLECTOR.traces += 1
            _COLLECTOR.collect_if_due()
            traced = function.get_concrete_function(*tensors)
            if with_xla:
                name, library = canonical(traced)
                if name not in _PROGRAMS:
                    _PROGRAMS[name] = _caller(name, library, traced)
        if with_xla:
            # Its results' types, and the place of each in what the function returns.
            types = [*map(_code, traced.outputs)]
            places = tf.nest.map_structure(lambda _: 0, traced.structured_outputs)
            program = partial(_run, _PROGRAMS[name], traced.captured_inputs, types, places)
            # A program that fails has changed no variable. `traced` then tries the same below,
            # and its error has the lines of code to blame.
            with suppress(tf.errors.OpError), cache.first_run(name):
                return program, program(*tensors)
        return lambda *arrays: traced(*map(tf.constant, arrays)), traced(*tensors)


def _caller(name: str, library: Any, traced: Any) -> Any:
    """A function that calls `name`, with its arguments and then its variables.

    TensorFlow compiles a function only where another one calls it.
    """
    graph = tf.compat.v1.GraphDef(library=library)
    specs = [tf.TensorSpec(tensor.shape, tensor.dtype) for tensor in traced.inputs]
    inputs = [f"argument{i}" for i in range(len(specs))]
    for argument, spec in zip(inputs, specs, strict=True):
        graph.node.add(name=argument, op="Placeholder").attr["dtype"].type = _code(spec)
    call = graph.node.add(name="call", op="StatefulPartitionedCall", input=inputs).attr
    call["f"].func.name, call["_XlaMustCompile"].b = name, True
    call["Tin"].list.type[:] = map(_code, specs)
    call["Tout"].list.type[:] = map(_code, traced.outputs)

    def caller(*arguments: tf.Tensor) -> Any:
        given = dict(zip(inputs, arguments, strict=True))
        return tf.graph_util.import_graph_def(graph, given, ["call"])[0].outputs

    return tf.compat.v1.wrap_function(caller, specs)  # which registers the library too


def _code(tensor: Any) -> int:
    return int(tensor.dtype.as_datatype_enum)


def _run(caller: Any, variables: list[Any], types: list[Any], places: Any, *arguments: Any) -> Any:
    args = [*arguments, *variables]  # it converts NumPy's arrays in half of `tf.constant`'s time
    results = tf.raw_ops.StatefulPartitionedCall(args=args, Tout=types, f=caller)
    if not types:
        return None
    return results[0] if places == 0 else tf.nest.pack_sequence_as(places, results)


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
