"""Activations, losses and bodies by name, since settings hold only what a file can."""

from collections.abc import Mapping
from types import ModuleType
from typing import Any

import keras

from agents.errors import InputError, unknown
from agents.subclassing.names import body_name

_FAMILIES = {
    "activation": keras.activations,
    "output_activation": keras.activations,
    "loss": keras.losses,
}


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


def with_names(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A user's settings with each function replaced by its name, ready to be saved."""
    named = dict(settings)
    for group in named.keys() & {"actor_kwargs", "critic_kwargs"}:
        if isinstance(named[group], Mapping):
            named[group] = with_names(named[group])
    for kind in named.keys() & {"body", "shared_body"}:
        if named[kind] is not None:
            named[kind] = body_name(named[kind])
    for kind in _FAMILIES.keys() & named.keys():
        if callable(function := named[kind]):
            named[kind] = name_of(kind, function)
            if named[kind] is None:
                raise InputError(
                    f"the {kind} {function!r:.60} has no name to be saved under; pass a Keras "
                    "name, or decorate the function with keras.saving.register_keras_serializable"
                )
    return named
