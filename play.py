"""The notes' loop: one episode of one agent in one Gymnasium environment."""

import inspect
import math
import traceback
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np

from agents.errors import InputError
from agents.experience.masks import mask_reader
from agents.subclassing.overrides import takes

OLD_GYM = (
    "the environment follows the old Gym API. In Gymnasium, it is a gymnasium.Env, "
    "reset(seed=None, options=None) returns (observation, info), and step returns (observation, "
    "reward, terminated, truncated, info). Update it, or wrap it in shimmy.GymV21CompatibilityV0"
)


def play_qlearning(
    env: gym.Env[Any, Any],
    agent: Any,
    train: bool = False,
    render: bool = False,
    seed: int | None = None,
) -> float:
    """Play one episode, learning from each step if `train`, and return the sum of its rewards.

    The name is the notes'; it has nothing to do with Q-learning. `agent` needs only `decide` and,
    to train, `learn`. `seed` goes to `env.reset`: pass it for the first episode, and the later
    ones follow from it. A `decide` that has a `mask` argument gets the environment's action mask.
    """
    if render and env.render_mode not in ("human", "ansi"):
        name = env.spec.id if env.spec else "..."
        raise ValueError(
            f'to show an episode, make the environment with gym.make("{name}", render_mode="human")'
        )
    # The notes' five-argument `learn` has one flag for both ways in which an episode can end.
    tells_endings_apart = train and _takes_truncated(agent.learn)
    # Our agents like to be told of an episode's bounds, in case the last one was interrupted.
    with getattr(agent, "training_episode" if train else "testing_episode", nullcontext)():
        episode_reward, mask_for = 0.0, _masks(env, agent)
        observation, info = first_observation(env, seed)
        mask = mask_for(observation, info)
        while True:
            if render:
                _show(env)
            observation = _copy(observation)  # some environments overwrite it in `step`
            action = agent.decide(observation, **mask)
            try:
                # A copy, since some environments change the action, and `learn` still needs it.
                next_observation, reward, terminated, truncated, info = env.step(_copy(action))
            except ValueError as error:
                explain_old_gym(error)
                raise
            done, mask = terminated or truncated, mask_for(next_observation, info)
            if tells_endings_apart:
                agent.learn(
                    observation, action, reward, next_observation, terminated, truncated=truncated
                )
            elif train:
                if truncated and not terminated and hasattr(agent, "expect_time_limit"):
                    agent.expect_time_limit()  # for a parent's `learn`, which is told only `done`
                agent.learn(observation, action, reward, next_observation, done)
            episode_reward += float(reward.item() if hasattr(reward, "item") else reward)
            if not math.isfinite(episode_reward):
                raise ValueError(f"the reward is NaN or infinite ({reward})")
            if done:
                if render:
                    _show(env)
                return episode_reward
            observation = next_observation


def _copy(value: Any) -> Any:
    """`deepcopy`, which is slow even on the usual kinds of value."""
    if type(value) is int:
        return value
    return value.copy() if type(value) is np.ndarray and value.dtype != object else deepcopy(value)


def _masks(env: gym.Env[Any, Any], agent: Any) -> Callable[[Any, Any], dict[str, Any]]:
    """A function from (observation, info) to `decide`'s argument `mask`, if it is to have one."""
    is_taken, tell = takes(agent.decide, "mask"), getattr(agent, "expect_mask", None)
    if not getattr(agent, "wants_masks", is_taken):
        return lambda observation, info: {}
    read = mask_reader(env)

    def mask_for(observation: Any, info: Any) -> dict[str, Any]:
        mask = read(observation, info)
        mask = None if mask is None else deepcopy(mask)
        if tell is not None:  # for `learn`, and for a parent's `decide`
            tell(mask)
        return {"mask": mask} if is_taken and mask is not None else {}

    return mask_for


def first_observation(env: gym.Env[Any, Any], seed: int | None) -> tuple[Any, Any]:
    """Reset the environment. Many take only 32-bit seeds, so a larger one is hashed to 32 bits."""
    if seed is not None and seed >= 2**32:
        seed = int(np.random.SeedSequence(seed).generate_state(1)[0])
    try:
        result: Any = env.reset(seed=seed)
    except (TypeError, ValueError) as error:
        explain_old_gym(error)
        raise
    # Unpacking is no check: an observation of two numbers would pass for (observation, info).
    match result:
        case (observation, Mapping() | None as info):
            return observation, info
    raise InputError(f"reset returned no (observation, info) pair, so {OLD_GYM}")


def explain_old_gym(error: Exception) -> None:
    """If `error` came of calling an old Gym environment, under any wrappers, raise a clear one."""
    message, line = str(error), traceback.extract_tb(error.__traceback__)[-1].line or ""
    if "(expected 5, got 4)" in message and ".step(" in line:
        raise InputError(f"step returned four values, so {OLD_GYM}") from error
    if "unpack" in message and ".reset(" in line:
        raise InputError(f"reset returned no (observation, info) pair, so {OLD_GYM}") from error
    if "reset() got an unexpected keyword argument" in message:
        raise InputError(f"{message}, so {OLD_GYM}") from error


def _show(env: gym.Env[Any, Any]) -> None:
    if env.render_mode == "ansi":  # in "human" mode, Gymnasium draws each step by itself
        print(env.render())


def _takes_truncated(learn: Any) -> bool:
    parameters = inspect.signature(learn).parameters
    return "truncated" in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())
