"""Making a port's calls of `tf.random` follow the run's seed, which XLA would ignore.

The port's function is traced, and each random operation in its graph is swapped for the stateless
one of the same kind, which takes its seed as an input.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from agents.errors import InputError
from pglab.envs.port import Port

# Each operation's stateless twin, and where among its inputs the seed goes.
_STATELESS = {
    "RandomUniform": ("StatelessRandomUniform", 1),
    "RandomUniformInt": ("StatelessRandomUniformInt", 1),
    "RandomStandardNormal": ("StatelessRandomNormal", 1),
    "TruncatedNormal": ("StatelessTruncatedNormal", 1),
    "Multinomial": ("StatelessMultinomial", 2),
}
_ADVICE = "draw with tf.random's uniform, normal, truncated_normal or categorical"


def seeded(function: Callable[..., Any], noise: Any, salt: int = 0) -> Callable[..., Any]:
    """`function`, with its random numbers fixed by a vector of float32 `noise` and by `salt`."""

    def call(*arguments: Any) -> Any:
        traced = _traced(function, arguments)
        if not _random_nodes(traced):
            return function(*arguments)
        bits = tf.bitcast(tf.stack([noise[0], noise[-1]]), tf.int32)
        return _run_stateless(traced, arguments, tf.random.fold_in(bits, salt))

    return call


def draws_noise(port: Port, action_size: int) -> bool:
    state = tuple(tf.zeros(1) for _ in port.start_bounds)
    calls = (port.step, (state, tf.zeros([1, action_size]))), (port.observe, (state,))
    return any(_random_nodes(_traced(*call)) for call in calls)


def _traced(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    before = np.random.get_state()[1:3]  # type: ignore[index]
    specs = tf.nest.map_structure(tf.TensorSpec.from_tensor, arguments)
    traced = tf.function(lambda *a: function(*a), autograph=False).get_concrete_function(*specs)
    if not all(map(np.array_equal, before, np.random.get_state()[1:3])):  # type: ignore[index]
        raise InputError(f"a port is compiled, so numpy.random would give it one number; {_ADVICE}")
    return traced


def _random_nodes(traced: Any) -> list[str]:
    graph = traced.graph.as_graph_def()
    nested = [node for function in graph.library.function for node in function.node_def]
    for node in [*(node for node in graph.node if node.op not in _STATELESS), *nested]:
        if "seed2" in node.attr or node.op.startswith("Rng"):
            raise InputError(
                f"the port's {node.op} cannot follow the run's seed; {_ADVICE}, "
                "outside any tf.function, tf.cond or tf.while_loop"
            )
    return [node.name for node in graph.node if node.op in _STATELESS]


def _run_stateless(traced: Any, arguments: tuple[Any, ...], seed: tf.Tensor) -> Any:
    graph = traced.graph.as_graph_def()
    given = [*tf.nest.flatten(arguments), *traced.captured_inputs]
    inputs = {tensor.name: value for tensor, value in zip(traced.inputs, given, strict=True)}
    for i, node in enumerate([node for node in graph.node if node.op in _STATELESS]):
        own_seed = graph.node.add(name=f"seed_of_draw_{i}", op="Placeholder")
        own_seed.attr["dtype"].type = node.attr["Tseed"].type = tf.int32.as_datatype_enum
        inputs[f"{own_seed.name}:0"] = tf.random.fold_in(seed, i)
        if node.op == "RandomUniformInt":
            node.attr["dtype"].type = node.attr.pop("Tout").type
        node.op, place = _STATELESS[node.op]
        node.input.insert(place, own_seed.name)
        del node.attr["seed"], node.attr["seed2"]

    names = [tensor.name for tensor in traced.outputs]

    @tf.function(autograph=False)
    def run(values: dict[str, tf.Tensor]) -> list[tf.Tensor]:
        return list(tf.graph_util.import_graph_def(graph, values, names))

    return tf.nest.pack_sequence_as(traced.structured_outputs, run(inputs))
