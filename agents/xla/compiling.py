"""Running TensorFlow code as compiled XLA programs."""

import gc
import threading
from collections.abc import Callable
from typing import Any
from weakref import WeakValueDictionary

import psutil
import tensorflow as tf

from agents.xla.fingerprint import fingerprint

_TRACING = threading.RLock()

# TensorFlow keeps whatever XLA compiles until the process ends, and has no call that frees it.
# So functions that do the same arithmetic share one program, which each runs on its own variables.
_PROGRAMS: WeakValueDictionary[tuple[str, str], Any] = WeakValueDictionary()
# Keeping a program keeps its graph too, so it is kept only once it has been wanted a second time.
_KEPT: dict[tuple[str, str], Any | None] = {}


class Compiled:
    """`function`, compiled once for each set of argument shapes.

    It calls the programs directly: for networks this small, `tf.function`'s own dispatch costs
    more than the arithmetic. `tf.config.run_functions_eagerly(True)` turns it off.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._programs: dict[tuple[Any, ...], tuple[Any, list[tf.Tensor]]] = {}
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
        program, variables = self._programs[shapes]
        return program.call_preflattened(tensors + variables)

    def _trace(self, tensors: list[tf.Tensor]) -> tuple[Any, list[tf.Tensor]]:
        """A program for such arguments, and the variables that this function gives it as well."""
        # Without AutoGraph tracing is quicker. Loops use `tf.while_loop` instead.
        function = tf.function(self._function, jit_compile=True, autograph=False)
        with _TRACING:
            _COLLECTOR.traces += 1
            _COLLECTOR.collect_if_due()
            traced = function.get_concrete_function(*tensors)
            program, variables = _shared(traced), list(traced.captured_inputs)
            _let_go_of_variables(traced)
            return program, variables


def _shared(traced: Any) -> Any:
    """The program of an earlier function that did the same arithmetic, or else this one's."""
    key = fingerprint(traced), repr(traced.function_type.output)
    program = _PROGRAMS.setdefault(key, traced.inference_fn)
    _KEPT[key] = program if key in _KEPT else None
    return program


def _let_go_of_variables(traced: Any) -> None:
    """Or a kept program would keep the weights and the replay buffer of the agent that made it."""
    for graph in traced.graph, *(child.graph for child in traced.inference_fn.children):
        # Its own loops and branches count. Another `tf.function` that it calls is left alone.
        owner = graph
        while getattr(owner, "is_control_flow_graph", False):
            owner = owner.outer_graph
        if owner is traced.graph:
            graph.function_captures.clear()
            _ = graph.captures  # the graph caches this list, and empties it only when it is read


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
