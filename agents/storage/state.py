"""An agent's whole state, as a header and arrays. docs/formats.md describes them."""

import json
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np

from agents.errors import DivergedError, InputError
from agents.experience import space_json
from agents.experience.spaces import Array
from agents.networks.network import all_layers
from agents.storage import experience
from agents.storage.archive import FORMAT
from agents.storage.migrations import arrays_from_format_1
from agents.storage.variables import variables_of
from agents.subclassing.names import full_name

State = tuple[dict[str, Any], dict[str, Array]]

_SIMPLE = (bool, int, float, str, np.bool_, np.integer, np.floating)
# The library's own attributes of those kinds. Any others are the user's, and are saved.
_OURS = {"seed", "updates", "action_n", "_between_episodes", "_at_time_limit", "_version"}
_OURS |= {"_is_built", "_is_complete", "predates_masks"}


def state_of(agent: Any, with_steps: bool = True) -> State:
    """Without its steps, it is the same agent with empty buffers."""
    networks = description_of(agent)  # first, since a new optimiser has no variables until then
    arrays = {name: np.asarray(variable.numpy()) for name, variable in variables_of(agent).items()}
    for name, rows in agent.filled.items():
        arrays[name] = arrays[name][: int(rows)] if with_steps else arrays[name][:0].copy()
        if not with_steps:
            arrays |= {n: np.zeros_like(arrays[n]) for n, v in agent.variables.items() if v is rows}
    for name, array in arrays.items():
        if not np.isfinite(array).all():
            raise DivergedError(f"the variable {name}")
    arrays |= experience.arrays_of(agent, with_steps)
    arguments = agent.own_arguments()
    header = {
        "class": full_name(type(agent)),
        "settings": agent.settings.model_dump(),
        "arguments": {name: value for name, value in arguments.items() if _is_json(value)},
        "unsaved_arguments": [name for name, value in arguments.items() if not _is_json(value)],
        **networks,
        "observation_space": space_json.describe(agent.observation_space),
        "action_space": space_json.describe(agent.action_space),
        "seed": agent.seed,
        "updates": agent.updates,
        "has_masks": bool(agent.x_layout.mask_size),
        "predates_masks": agent.predates_masks,
        "rng": agent.rng.bit_generator.state,
    }
    return header, arrays


def restore(agent: Any, header: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
    """Put a state into the agent's existing variables, so that its compiled programs stay valid."""
    if header.get("format", FORMAT) == 1:
        arrays = arrays_from_format_1(agent, arrays)
    else:
        take_on(agent, header)
    agent.predates_masks = header.get("format") == 1 or bool(header.get("predates_masks"))
    if header.get("has_masks"):
        agent.make_room_for_masks()
    elif agent.x_layout.mask_size:
        arrays = experience.with_masks(agent, arrays)
    for name, variable in variables_of(agent).items():
        array = arrays[name]
        if name in agent.filled and len(array) < variable.shape[0]:
            array = np.pad(array, [(0, variable.shape[0] - len(array)), (0, 0)])
        if array.shape != tuple(variable.shape) or not np.isfinite(array).all():
            raise InputError(f"{name} should be finite numbers of shape {tuple(variable.shape)}")
        variable.assign(array)
    agent.seed, agent.updates = int(header["seed"]), int(header["updates"])
    agent.rng.bit_generator.state = header["rng"]
    experience.restore(agent, arrays)


def description_of(agent: Any) -> dict[str, Any]:
    """What the user may have changed since the agent was built, beside settings and variables."""
    simple = {n: v for n, v in vars(agent).items() if isinstance(v, _SIMPLE) and n not in _OURS}
    return {
        "attributes": {n: v.item() if isinstance(v, np.generic) else v for n, v in simple.items()},
        "trainable": {name: [p.trainable for p in parts] for name, parts in _parts(agent).items()},
        "optimizers": {name: o.describe() for name, o in agent.optimizations.items()},
    }


def take_on(agent: Any, description: Mapping[str, Any]) -> None:
    for name, value in description["attributes"].items():
        # A file may not put a number in the place of a method, or of the library's own parts.
        held = getattr(agent, name, None)
        if (
            name in _OURS
            or not isinstance(value, _SIMPLE)
            or not isinstance(held, (*_SIMPLE, type(None)))
        ):
            raise InputError(f"the attribute {name!r} cannot be given the value {value!r:.60}")
        setattr(agent, name, value)
    take_on_trainable(agent, description["trainable"])
    for name, optimization in agent.optimizations.items():
        optimization.take_on(description["optimizers"][name])


def take_on_trainable(agent: Any, flags: Mapping[str, list[bool]]) -> None:
    """`flags` has each network's, in the order of `_parts`."""
    for name, parts in _parts(agent).items():
        if len(flags[name]) != len(parts):
            raise InputError(f"the {name} has other layers than when it was saved")
        for part, flag in zip(parts, flags[name], strict=True):
            if part.trainable != flag:
                part.trainable = bool(flag)


def _parts(agent: Any) -> dict[str, list[Any]]:
    """Each network's layers and then its weights, so that the finest `trainable` is set last."""
    models = {name: n for name, n in agent.networks.items() if isinstance(n, keras.Model)}
    return {name: [*all_layers(model), *model.weights] for name, model in models.items()}


def _is_json(value: Any) -> bool:
    try:
        return bool(json.loads(json.dumps(value)) == value)
    except (TypeError, ValueError):
        return False
