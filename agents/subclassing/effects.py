"""Refusing a setting that the user gives and that would change nothing."""

from collections.abc import Mapping
from typing import Any

from agents.errors import InputError
from agents.settings import Settings
from agents.subclassing.overrides import (
    accepted,
    draws_its_own_noise,
    learns_by_itself,
    names_reached,
    overridden,
    users_classes,
)

# All that is left to a `learn` that never calls `update`.
OUTSIDE_UPDATE = ("actor_kwargs", "critic_kwargs", "shared_body", "gamma", "max_grad_norm", "masks")
_NETWORK_ARGUMENTS = ("hidden_sizes", "activation", "output_activation", "learning_rate", "loss")


def idle_settings(cls: Any, settings: Settings, discrete_actions: bool) -> dict[str, str]:
    """The settings that have no effect, each with the reason. `cls` is None for the library's."""
    idle = settings.without_effect(discrete_actions)
    if cls is None or not (own := users_classes(cls)):
        return idle
    # The user's own methods may well have a use for them.
    used = names_reached(own, *(name for base in own for name in vars(base)))
    if "update" in used:
        idle = {name: why for name, why in idle.items() if name == "initial_std"}
    if learns_by_itself(cls):
        inside = [name for name in type(settings).model_fields if name not in OUTSIDE_UPDATE]
        idle |= dict.fromkeys(inside, f"{cls.__name__}.learn never calls update")
    if method := draws_its_own_noise(cls):
        idle["noise_correlation"] = f"{cls.__name__}.{method} draws its own actions"
    if overridden(cls, "build_network"):
        ignored = set(_NETWORK_ARGUMENTS) - set(accepted(cls.build_network, _NETWORK_ARGUMENTS))
        if "compile" not in used:  # then its model is compiled for it, with these
            ignored -= {"learning_rate", "loss"}
        for group in "actor_kwargs", "critic_kwargs":
            idle.pop(f"{group}.activation", None)
            why = f"{cls.__name__}.build_network does not take it"
            idle |= {f"{group}.{name}": why for name in ignored}
    return {name: why for name, why in idle.items() if name not in used}


def require_effect(
    given: Mapping[str, Any], cls: Any, settings: Settings, discrete_actions: bool
) -> None:
    """Refuse the first of the `given` settings that has no effect."""
    if given.keys() >= settings.model_dump().keys():
        return  # a whole saved set, which holds every setting whether it applies or not
    idle = idle_settings(cls, settings, discrete_actions)
    for name, value in given.items():
        parts = [f"{name}.{key}" for key in value] if isinstance(value, Mapping) else []
        for spelling in [name, *parts] if value not in (None, {}) else []:
            if spelling in idle:
                raise InputError(f"{spelling} would have no effect: {idle[spelling]}")
