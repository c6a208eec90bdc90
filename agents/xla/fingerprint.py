"""Telling whether two traced functions do the same arithmetic, whatever their parts are called."""

import hashlib
from collections.abc import Callable
from functools import cache
from typing import Any

# TensorFlow's notes on a node that hold a name or a serial number, and change no result.
_LABELS = {"_class", "_gradient_op_type", "_user_specified_name"}


def fingerprint(traced: Any) -> str:
    """A digest of a concrete function's operations, their constants and how they are connected.

    Names are left out, since Keras numbers each new layer and TensorFlow each new function.
    """
    # The bodies of loops and conditions are functions of their own, which a node calls by name.
    library = {f.signature.name: f for f in traced.graph.as_graph_def().library.function}

    @cache
    def called(name: str) -> str:
        return _digest(library[name], called) if name in library else name

    return _digest(traced.function_def, called)


def _digest(function: Any, called: Callable[[str], str]) -> str:
    signature = function.signature
    places = {part.name: i for i, part in enumerate([*signature.input_arg, *function.node_def])}

    def source(reference: str) -> tuple[int, str]:
        name, _, output = reference.partition(":")
        return places[name], output

    def operation(node: Any) -> tuple[Any, ...]:
        inputs = [source(name) for name in node.input if not name.startswith("^")]
        waits_for = sorted(places[name[1:]] for name in node.input if name.startswith("^"))
        return called(node.op), node.device, inputs, waits_for, attributes(node.attr)

    def attributes(values: Any) -> list[tuple[str, Any]]:
        return [(name, content(values[name])) for name in sorted(values) if name not in _LABELS]

    def content(value: Any) -> Any:
        if functions := [value.func] if value.HasField("func") else value.list.func:
            return [(called(f.name), attributes(f.attr)) for f in functions]
        return hashlib.sha256(value.SerializeToString(deterministic=True)).digest()

    description = (
        [argument.type for argument in signature.input_arg],
        [(i, attributes(function.arg_attr[i].attr)) for i in sorted(function.arg_attr)],
        [operation(node) for node in function.node_def],
        [source(function.ret[output.name]) for output in signature.output_arg],
        sorted(places[name] for name in function.control_ret.values()),
        attributes(function.attr),
    )
    return hashlib.sha256(repr(description).encode()).hexdigest()
