"""Bringing a saved agent of an earlier format up to the present one."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from agents.experience.spaces import Array
from agents.networks.running import PROBATION
from agents.off_policy.frame_store import FrameStore
from agents.storage.variables import variables_of


def settings_from_format_1(settings: Mapping[str, Any], arrays: Mapping[str, Array]) -> Any:
    """In format 1, a `build_network` of the user's own could leave the observation scale out."""
    first = arrays.get("actor/weights/0", arrays.get("critic/weights/0"))
    had_scale = first is not None and first.dtype == np.float64
    return settings if had_scale else {**settings, "normalize_observations": False}


def arrays_from_format_1(agent: Any, old: Mapping[str, Array]) -> dict[str, Array]:
    """`agent` is one of the same settings, and supplies what format 1 did not have."""
    arrays, variables = dict(old), variables_of(agent)
    scales = [s for s in (agent.observation_scale, agent.reward_scale) if s is not None]
    for name, variable in variables.items():
        if any(variable is scale.layer.totals for scale in scales):
            # They were a count, a sum and a sum of squares.
            count, total, squares = old[name]
            mean = total / np.maximum(count, 1)
            arrays[name] = np.stack([count, mean, np.maximum(squares - total * mean, 0)])
        elif name.endswith("_scale/checks"):
            arrays[name] = np.full(variable.shape, float(PROBATION))
        elif name.startswith(("observation_scale/", "reward_scale/", "own/")) or "/seeds/" in name:
            arrays[name] = variable.numpy()
    for network, optimization in agent.optimizations.items():
        rate = agent.networks[network].optimizer.learning_rate
        first, last = optimization.rates.numpy()
        last = next((old[name] for name, v in variables.items() if v is rate), last)
        arrays[f"{network}/rates"] = np.array([first, last], np.float32)
    if agent.x_layout.frames is not None:
        arrays |= _images_as_bytes(agent, old)
    elif agent.observations.size != (states := agent.observations.flat_size):
        # A table's pending steps had one-hot states.
        rows = old["buffer"].reshape(-1, 2 * states + 5)
        x, action, next_x, rest = np.split(rows, [states, states + 1, 2 * states + 1], axis=1)
        arrays["buffer"] = np.column_stack([x.argmax(axis=1), action, next_x.argmax(axis=1), rest])
    return arrays


def _images_as_bytes(agent: Any, old: Mapping[str, Array]) -> dict[str, Array]:
    """In format 1, a row held each pixel as a float."""
    frames, arrays = agent.x_layout.frames, {}
    size, action = frames.flat_size, agent.actions.size
    for name in old.keys() & {"buffer", "replay/rows"}:
        rows = old[name].reshape(-1, 2 * size + action + 4)
        x, taken, next_x, rest = np.split(rows, np.cumsum([size, action, size]), axis=1)
        x, next_x = (
            np.array([*map(frames.from_flat, flat)], np.float32).reshape(-1, frames.size)
            for flat in (x, next_x)
        )
        arrays[name] = np.hstack([x[:, frames.words :], taken, next_x[:, frames.words :], rest])
        words = np.stack([x[:, : frames.words], next_x[:, : frames.words]], axis=1)
        if name == "buffer":
            images = frames.images(words.reshape(-1, frames.words))
            arrays |= {f"buffer/images/{i}": image for i, image in enumerate(images)}
        else:
            store = FrameStore(frames)
            store.put(np.arange(len(words)), words)
            arrays |= {f"replay/images/{key}": array for key, array in store.arrays().items()}
    return arrays
