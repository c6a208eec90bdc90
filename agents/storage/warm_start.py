"""Beginning a new agent from another's networks and scales.

All else is the new agent's own: its optimisers, schedules, buffers and random numbers.
"""

from typing import Any

import numpy as np
import tensorflow as tf

from agents.errors import InputError
from agents.experience import space_json
from agents.experience.spaces import Array, Spaces
from agents.networks.heads import EpsilonGreedy, Means
from agents.storage.state import State, description_of, state_of, take_on_trainable
from agents.storage.variables import variables_of

_SCALES_AND_OWN = ("observation_scale/", "reward_scale/", "own/")
_OUTPUTS = "warm_start/outputs"


def start_from(source: Any) -> State:
    """What `warm_start` needs of an agent. `agents.load` opens it too, once it is written."""
    if not getattr(source, "networks", None):
        raise InputError(f"{type(source).__name__} has no network to start from")
    header, arrays = state_of(source, with_steps=False)
    header["has_learnt_spread"] = isinstance(source.acting_network.layers[-1], Means)
    return header, {**arrays, _OUTPUTS: _outputs(source)}


def warm_start(agent: Any, start: State) -> None:
    header, arrays = start
    spaces = (space_json.rebuild(header[key]) for key in ("observation_space", "action_space"))
    space_json.require_fit(Spaces(*spaces), agent, "init's agent")
    if not agent.networks:
        raise InputError(f"init would have no effect: {type(agent).__name__} has no network")
    own = variables_of(agent)
    # A network that only the new agent has, such as a critic, starts afresh.
    shared = [name for name in agent.networks if f"{name}/weights/0" in arrays]
    for network in shared:
        shapes = (
            [tuple(value.shape) for name, value in named.items() if _of(network, name)]
            for named in (arrays, own)
        )
        if len(set(map(tuple, shapes))) > 1:
            raise InputError(
                f"init's agent has another kind of {network} than a {type(agent).__name__} with "
                "these settings, so its weights do not fit"
            )
    layers = getattr(agent.networks.get("actor"), "layers", [])
    clocks = {id(layer.steps) for layer in layers if isinstance(layer, EpsilonGreedy)}
    for name, variable in own.items():
        is_learnt = name.startswith(_SCALES_AND_OWN) or any(_of(n, name) for n in shared)
        fits = name in arrays and arrays[name].shape == tuple(variable.shape)
        if is_learnt and fits and id(variable) not in clocks:
            variable.assign(arrays[name])
    outputs = _outputs(agent)
    if outputs.shape != arrays[_OUTPUTS].shape or not np.allclose(
        outputs, arrays[_OUTPUTS], 1e-2, 1e-3
    ):
        raise InputError(
            f"with the weights of init's agent, this {type(agent).__name__} acts in another way; "
            "give it the same layers"
        )
    frozen = {name: flags for name, flags in header["trainable"].items() if not all(flags)}
    take_on_trainable(agent, description_of(agent)["trainable"] | frozen)
    if agent.observation_scale is not None:
        agent.observation_scale.allow_for_a_new_task()


def _of(network: str, variable: str) -> bool:
    return variable.startswith(f"{network}/weights/")


def _outputs(agent: Any) -> Array:
    """What the network that acts gives for a few fixed observations."""
    x = np.random.default_rng(0).random((4, agent.observations.flat_size), np.float32)
    return np.asarray(agent.raw_outputs(tf.constant(x), agent.acting_network))
