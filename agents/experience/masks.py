"""Action masks: finding the one that an environment offers, and checking it."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from agents.errors import InputError
from agents.experience.spaces import Array

KEY, METHOD = "action_mask", "action_masks"

MaskReader = Callable[[Any, Any], Any]


def mask_reader(env: Any) -> MaskReader:
    """A function from the newest (observation, info) to the environment's mask, or to None."""
    if isinstance(getattr(env, "action_space", None), spaces.Box):
        return lambda observation, info: None
    if is_in_observation(getattr(env, "observation_space", None)):
        return lambda observation, info: mask_in(observation)
    method = _method(env)

    def read(observation: Any, info: Any) -> Any:
        mask = info.get(KEY) if isinstance(info, Mapping) else None
        return method() if mask is None and method is not None else mask

    return read


def offers_masks(env: Any) -> bool:
    """Whether it is known before any step. A mask in `info` shows only once play has begun."""
    return is_in_observation(getattr(env, "observation_space", None)) or _method(env) is not None


def is_in_observation(space: Space[Any] | None) -> bool:
    return isinstance(space, spaces.Dict) and KEY in space.spaces


def mask_in(observation: Any) -> Any:
    return observation.get(KEY) if isinstance(observation, Mapping) else None


def _method(env: Any) -> Any:
    has = hasattr(env, "has_wrapper_attr") and env.has_wrapper_attr(METHOD)
    method = env.get_wrapper_attr(METHOD) if has else None
    return method if callable(method) else None


def checked_mask(mask: Any, actions: Any, at_an_ending: bool = False) -> Array:
    """The mask as 0s and 1s, with each part's choices side by side. None allows everything."""
    everything = np.ones(actions.output_size, np.float32)
    if mask is None:
        return everything
    try:  # Gymnasium writes a MultiDiscrete's mask as one array for each part
        is_parts = isinstance(mask, tuple | list) and np.ndim(mask[0]) > 0
        flat = np.array(np.concatenate(mask, None) if is_parts else mask, np.float32).ravel()
    except (TypeError, ValueError, IndexError):
        flat = np.zeros(0, np.float32)
    if flat.shape != everything.shape or not ((flat == 0) | (flat == 1)).all():
        raise InputError(
            f"the action mask should be {actions.output_size} values, true or 1 for each allowed "
            f"choice in {actions.space}, not {mask!r:.60}; masks=False ignores it"
        )
    is_open = np.maximum.reduceat(flat, actions.offsets) > 0
    if is_open.all():
        return flat
    if at_an_ending:  # no action will be taken there
        return everything
    part = f" for part {is_open.argmin()} of the action" if actions.size > 1 else ""
    raise InputError(
        f"the action mask allows nothing{part}, and the episode has not ended; "
        "end it there, or allow an action that does nothing"
    )


def allows(masks: Array, samples: Array, actions: Any) -> bool:
    """Whether each row's action, as indices from 0, is allowed by that row's mask."""
    places = samples.astype(np.int64) + actions.offsets
    return bool(np.take_along_axis(masks, places, axis=-1).all())
