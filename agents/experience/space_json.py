"""Gymnasium spaces as plain JSON, so that a saved agent opens without its environment."""

import math
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from agents.errors import InputError, require_memory
from agents.experience.spaces import Array, plain_key


def _bound(values: Array) -> Any:
    # JSON has no infinity, and an image's bounds are one number repeated.
    flat = [str(v) if math.isinf(v) else v for v in values.ravel().tolist()]
    return flat[:1] if len(set(flat)) == 1 else flat


def describe(space: Space[Any]) -> dict[str, Any]:
    match space:
        case spaces.Box():
            bounds = {"low": _bound(space.low), "high": _bound(space.high)}
            return {"type": "Box", "shape": list(space.shape), "dtype": str(space.dtype), **bounds}
        case spaces.Discrete():
            sizes = {"n": int(space.n), "start": int(space.start)}
            return {"type": "Discrete", "dtype": str(space.dtype), **sizes}
        case spaces.MultiDiscrete():
            counts = {"nvec": space.nvec.tolist(), "start": space.start.tolist()}
            return {"type": "MultiDiscrete", "dtype": str(space.dtype), **counts}
        case spaces.MultiBinary():
            return {"type": "MultiBinary", "n": np.asarray(space.n).tolist()}
        case spaces.Text():
            lengths = {"min_length": space.min_length, "max_length": space.max_length}
            return {"type": "Text", "charset": "".join(space.character_list), **lengths}
        case spaces.Dict():
            parts = [[plain_key(key), describe(part)] for key, part in space.items()]
            return {"type": "Dict", "parts": parts}
        case spaces.Tuple():
            return {"type": "Tuple", "parts": [describe(part) for part in space.spaces]}
        case spaces.OneOf():
            return {"type": "OneOf", "parts": [describe(part) for part in space.spaces]}
    raise InputError(f"unsupported space {type(space).__name__}")


def _key(plain: Any) -> Any:
    return tuple(map(_key, plain)) if isinstance(plain, list) else plain


def rebuild(description: dict[str, Any]) -> Space[Any]:
    fields = dict(description)
    match fields.pop("type"):
        case "Box":
            shape, size = tuple(fields["shape"]), math.prod(fields["shape"])
            require_memory(64 * size, f"a space of shape {shape}")
            low, high = (
                np.broadcast_to(np.array(fields[side], fields["dtype"]), size).reshape(shape)
                for side in ("low", "high")
            )
            return spaces.Box(low.copy(), high.copy(), shape, fields["dtype"])
        case "Discrete":
            return spaces.Discrete(**fields)
        case "MultiDiscrete":
            return spaces.MultiDiscrete(**fields)
        case "MultiBinary":
            return spaces.MultiBinary(**fields)
        case "Text":
            return spaces.Text(**fields)
        case "Dict":
            return spaces.Dict([(_key(key), rebuild(part)) for key, part in fields["parts"]])
        case "Tuple":
            return spaces.Tuple(map(rebuild, fields["parts"]))
        case "OneOf":
            return spaces.OneOf(map(rebuild, fields["parts"]))
    raise InputError(f"unsupported space {description['type']!r}")


def require_fit(agent: Any, env: Any, who: str = "the agent") -> None:
    """Refuse an environment whose spaces are not those that an agent was built for."""

    # Only an observation's bounds may differ, since the networks never see them.
    def form(description: Any) -> Any:
        if isinstance(description, dict):
            ignored = ("low", "high", "dtype")
            return {key: form(part) for key, part in description.items() if key not in ignored}
        return list(map(form, description)) if isinstance(description, list) else description

    if form(describe(agent.observation_space)) != form(describe(env.observation_space)):
        what, own, other = "observations", agent.observation_space, env.observation_space
    elif agent.action_space != env.action_space:
        what, own, other = "actions", agent.action_space, env.action_space
    else:
        return
    own_text, other_text = (
        f"Box{s.shape}" if what == "observations" and s.shape else str(s) for s in (own, other)
    )
    raise InputError(
        f"{who} does not fit this environment: its {what} are {own_text:.100}, "
        f"and the environment's are {other_text:.100}"
    )
