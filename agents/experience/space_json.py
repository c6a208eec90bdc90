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
