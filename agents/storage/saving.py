"""An agent's whole state, to and from a file. docs/formats.md describes the format."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

import agents
from agents.errors import DivergedError, InputError
from agents.experience import space_json
from agents.experience.rollout import Buffer
from agents.experience.spaces import Array, Spaces
from agents.storage import archive

if TYPE_CHECKING:
    from agents.base import Agent

State = tuple[dict[str, Any], dict[str, Array]]

# Every subclass of Agent that this process has defined. A file can only choose among them.
CLASSES: dict[str, type["Agent"]] = {}


def agent_class(name: str) -> type["Agent"]:
    cls = getattr(agents, name) if name in agents.AGENT_MODULES else CLASSES.get(name)
    if cls is None:
        raise InputError(f"there is no agent class {name!r:.60}; import or define it first")
    return cls


def state_of(agent: "Agent") -> State:
    for name, network in agent.networks.items():
        first = agent.variables.get(f"{name}/optimizer/0")
        if first is not None and network.optimizer.variables[0] is not first:
            raise InputError(
                f"the {name} was compiled again; choose its optimiser in build_network"
            )
    arrays = {name: np.asarray(variable.numpy()) for name, variable in agent.variables.items()}
    for name, rows in agent.filled.items():
        arrays[name] = arrays[name][: int(rows)]
    for name, array in arrays.items():
        if not np.isfinite(array).all():
            raise DivergedError(f"the variable {name}")
    arrays["buffer"] = np.array(agent.buffer.rows, np.float32).reshape(-1, agent.layout.width)
    header = {
        "class": type(agent).__name__,
        "settings": agent.settings.model_dump(),
        "observation_space": space_json.describe(agent.observation_space),
        "action_space": space_json.describe(agent.action_space),
        "seed": agent.seed,
        "updates": agent.updates,
        "rng": agent.rng.bit_generator.state,
    }
    return header, arrays


def restore(agent: "Agent", header: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
    """Put a state into the agent's existing variables, so that its compiled programs stay valid."""
    for name, variable in agent.variables.items():
        array = arrays[name]
        if name in agent.filled and len(array) < variable.shape[0]:
            array = np.pad(array, [(0, variable.shape[0] - len(array)), (0, 0)])
        if array.shape != tuple(variable.shape) or not np.isfinite(array).all():
            raise InputError(f"{name} should be finite numbers of shape {tuple(variable.shape)}")
        variable.assign(array)
    agent.seed, agent.updates = int(header["seed"]), int(header["updates"])
    agent.rng.bit_generator.state = header["rng"]
    agent.buffer = Buffer(*agent.settings.batch)
    for row in arrays["buffer"].reshape(-1, agent.layout.width):
        agent.buffer.add(row.astype(np.float32))


def load(path: archive.StrPath) -> "Agent":
    """Open an agent that `save` wrote. Nothing in the file is executed or imported."""
    header, arrays = archive.read(path)
    with archive.reading(path):
        cls = agent_class(header["class"])
        spaces = Spaces(
            *(space_json.rebuild(header[key]) for key in ("observation_space", "action_space"))
        )
        agent = cls(spaces, **header["settings"], seed=header["seed"])
        restore(agent, header, arrays)
    return agent
