"""A vector environment that someone else made, in any of Gymnasium's three autoreset modes."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate

from agents.errors import InputError
from agents.experience import masks
from agents.experience.spaces import Choices, action_codec
from pglab.envs.faults import environments_own
from pglab.envs.tally import numbers_in

_OF_THE_VECTOR = {"num_envs", "vectorization_mode", "vector_kwargs", "max_episode_steps"}


def ask_members(vector: Any, name: str) -> Sequence[Any] | None:
    """An attribute of each member, or a method's result, where Gymnasium can ask them."""
    core = vector.unwrapped
    if isinstance(core, SyncVectorEnv | AsyncVectorEnv) and all(
        core.call("has_wrapper_attr", name)
    ):
        return core.call(name)
    return None


class Together:
    """The `Copies` of a vector environment."""

    restless = True

    def __init__(self, vector: Any, with_masks: bool, time_limit: int | None) -> None:
        self._vector, self.size, self.time_limit = vector, int(vector.num_envs), time_limit
        self._observations = batch_space(vector.single_observation_space, self.size)
        self._codec = action_codec(vector.single_action_space)
        self._with_masks = with_masks and isinstance(self._codec, Choices)
        core = vector.unwrapped
        mode = getattr(core, "autoreset_mode", None) or vector.metadata.get("autoreset_mode")
        self._mode = AutoresetMode(mode or AutoresetMode.NEXT_STEP)
        # Where one member can be reset by itself, no step is spent on a reset.
        self._by_mask = self._mode == AutoresetMode.DISABLED
        if self._mode == AutoresetMode.NEXT_STEP:
            if isinstance(core, AsyncVectorEnv) and not core.shared_memory:
                raise InputError(
                    "with shared_memory=False, Gymnasium's AsyncVectorEnv resets again on the step "
                    "after a reset; give it autoreset_mode='SameStep'"
                )
            self._by_mask = isinstance(vector, SyncVectorEnv | AsyncVectorEnv)
        self._starts: dict[int, tuple[Any, Any]] = {}  # of the episodes that have just begun
        self._masks: Sequence[Any] = [None] * self.size  # those that hold for the next step
        self._has_method = True

    def reset(self, members: Sequence[int], seeds: Sequence[int | None]) -> list[Any]:
        have_begun = seeds[0] is None and self._starts.keys() >= set(members)
        if not have_begun and (seeds[0] is not None or len(members) == self.size):
            # EnvPool is seeded once, when it is made, and warns of any other seed.
            is_envpool = hasattr(self._vector.unwrapped, "all_env_ids")
            self._reset(range(self.size), seed=None if is_envpool else seeds[0])
        return [self._starts.pop(i, None) for i in members]

    def _reset(self, members: Sequence[int], **arguments: Any) -> None:
        with environments_own():
            observations, info = self._vector.reset(**arguments)
        starts = list(zip(*self._read(observations, info), strict=True))
        self._starts |= {i: starts[i] for i in members}
        self._masks = [starts[i][1] if i in members else m for i, m in enumerate(self._masks)]

    def step(self, members: Sequence[int], actions: list[Any]) -> list[Any]:
        """The other members move too, unheeded."""
        if len(members) < self.size:
            chosen = dict(zip(members, actions, strict=True))
            actions = [chosen[i] if i in chosen else self._any_action(i) for i in range(self.size)]
        space = self._vector.single_action_space
        empty: Any = create_empty_array(space, self.size)
        batch = concatenate(space, actions, empty)
        with environments_own():
            observations, rewards, terminated, truncated, info = self._vector.step(batch)
        observations, self._masks = self._read(observations, info)
        steps: list[Any] = list(
            zip(
                observations,
                rewards,
                terminated,
                truncated,
                self._masks,
                [None] * self.size,
                strict=True,
            )
        )
        ended = np.flatnonzero(np.logical_or(terminated, truncated)).tolist()
        self._starts = {}
        for i in ended:
            observation, *outcome, mask, _ = steps[i]
            last = _of_member(info.get("final_info", info), i)
            if self._mode == AutoresetMode.SAME_STEP:
                self._starts[i] = observation, mask
                observation = info["final_obs"][i]
                mask = mask if mask is None else self._mask_in(observation, last)
            steps[i] = observation, *outcome, mask, numbers_in(last)
        if ended and self._by_mask:
            steps = deepcopy(steps)  # the reset may overwrite the observations
            self._reset(ended, options={"reset_mask": np.isin(np.arange(self.size), ended)})
        return [steps[i] for i in members]

    def _read(self, batch: Any, info: Any) -> tuple[list[Any], Sequence[Any]]:
        """Each member's observation, and its mask."""
        observations = list(iterate(self._observations, batch))
        if len(observations) != self.size:
            raise InputError(
                f"the vector environment gave {len(observations)} observations for its "
                f"{self.size} members; make it with a batch_size of all of them"
            )
        if not self._with_masks:
            return observations, [None] * self.size
        if masks.KEY in info or masks.is_in_observation(self._vector.single_observation_space):
            pairs = ((o, _of_member(info, i)) for i, o in enumerate(observations))
            return observations, [self._mask_in(*pair) for pair in pairs]
        return observations, self._masks_by_method()

    def _mask_in(self, observation: Any, info: Mapping[str, Any]) -> Any:
        inside = masks.is_in_observation(self._vector.single_observation_space)
        return masks.mask_in(observation) if inside else info.get(masks.KEY)

    def _masks_by_method(self) -> Sequence[Any]:
        found = None
        if self._has_method:
            own = getattr(self._vector.unwrapped, masks.METHOD, None)
            found = own() if own else ask_members(self._vector, masks.METHOD)
            self._has_method = found is not None
        return [None] * self.size if found is None else list(found)

    def _any_action(self, member: int) -> Any:
        """The first allowed choice, or the middle of the range."""
        codec = self._codec
        if not isinstance(codec, Choices):
            return codec.decode(codec.centre[np.newaxis])[0]
        allowed = masks.checked_mask(self._masks[member], codec, at_an_ending=True)
        parts = np.split(allowed, codec.offsets[1:])
        return codec.decode(np.array([[part.argmax() for part in parts]]))[0]

    def close(self) -> None:
        with environments_own():
            self._vector.close()


def _of_member(info: Mapping[str, Any], i: int) -> dict[str, Any]:
    """One member's `info`. Beside each key, `_key` says which members have it."""
    return {
        key: values[i]
        for key, values in info.items()
        if isinstance(values, np.ndarray) and values.ndim and key != "env_id"
        if not str(key).startswith("_") and (f"_{key}" not in info or info[f"_{key}"][i])
    }


class FirstMember(gym.Env[Any, Any]):
    """A vector environment as its first member, for whatever needs one environment."""

    def __init__(self, vector: Any) -> None:
        self.vector, core = vector, vector.unwrapped
        self.observation_space = vector.single_observation_space
        self.action_space = vector.single_action_space
        self.metadata, self.render_mode = dict(vector.metadata), vector.render_mode
        limits = ask_members(vector, "_max_episode_steps") or [None]
        self.max_episode_steps = limits[0] or getattr(core, "max_episode_steps", None)
        self.class_name = type(core).__name__
        if isinstance(spec := core.spec, EnvSpec):  # then it is the task that `gym.make` gives
            arguments = {k: v for k, v in spec.kwargs.items() if k not in _OF_THE_VECTOR}
            self.spec = replace(spec, kwargs=arguments)
            entry = spec.entry_point
            self.class_name = getattr(entry, "__name__", str(entry).rpartition(":")[2])

    @cached_property
    def _copies(self) -> Together:
        return Together(self.vector, True, None)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        size = self._copies.size
        observation, mask = self._copies.reset(range(size), [seed] * size)[0]
        return observation, {masks.KEY: mask}

    def step(self, action: Any) -> Any:
        *outcome, mask, numbers = self._copies.step([0], [action])[0]
        return *outcome, {masks.KEY: mask, **(numbers or {})}

    def render(self) -> Any:
        frames = self.vector.render()
        return None if frames is None else frames[0]

    def close(self) -> None:
        self.vector.close()


def refuse_jobs(env: gym.Env[Any, Any], jobs: int) -> None:
    if jobs > 1 and isinstance(env, FirstMember):
        raise InputError(
            "jobs cannot spread a vector environment, which steps its own members; give a function "
            "that makes one environment, or use make_vec's vectorization_mode='async'"
        )
