"""Making Gymnasium environments from what a user names."""

import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import gymnasium as gym

from agents.errors import InputError, unknown
from pglab.envs import atari
from pglab.envs.faults import close_all
from pglab.envs.vectors import FirstMember, ask_members
from play import OLD_GYM

Env = gym.Env[Any, Any]
EnvMaker = Callable[..., Any]  # it makes an environment, or a vector environment

MAX_ENVS = 4096
_EXTRAS = {
    "box2d": "box2d",
    "mujoco": "mujoco",
    "pygame": "video",
    "imageio": "video",
    "opencv": "atari",
}
# Each wrapper that learns a scale as it goes, and the agent's setting that does the same job.
_RUNNING_SCALES = {
    gym.wrappers.NormalizeObservation: "normalize_observations",
    gym.wrappers.NormalizeReward: "normalize_rewards",
    gym.wrappers.vector.NormalizeObservation: "normalize_observations",
    gym.wrappers.vector.NormalizeReward: "normalize_rewards",
}


def missing_extra(what: str, extra: str) -> InputError:
    return InputError(
        f"{what} needs the {extra} extra; in the project's folder, run: pip install '.[{extra}]'"
    )


def bare_id(env: str | EnvMaker | None) -> str | None:
    """`Task-v0`, from that or from `module:Task-v0`. A function has no ID."""
    return env.rpartition(":")[2] if isinstance(env, str) else None


def name_of(env: Env) -> str:
    core = env.unwrapped
    return core.spec.id if core.spec else type(core).__name__


def registrations(env: str | EnvMaker | None, made: str | None) -> dict[str, Any]:
    """What another process needs to make `env`, whose ID proved to be `made`.

    The ID may have been registered by the user's script, which that process does not run.
    """
    is_imported = isinstance(env, str) and ":" in env and not _function(env)
    return {made: gym.registry[made]} if made in gym.registry and not is_imported else {}


def layers(env: Env) -> Iterator[Any]:
    """The environment's wrappers, from the outside in, and then the environment itself."""
    while isinstance(env, gym.Wrapper):
        yield env
        env = env.env
    vector = env.vector if isinstance(env, FirstMember) else None
    while isinstance(vector, gym.vector.VectorWrapper):
        yield vector
        vector = vector.env
    yield env


def time_limit(env: Env) -> int | None:
    """The most steps that an episode can have, if the environment says."""
    limits = [w._max_episode_steps for w in layers(env) if isinstance(w, gym.wrappers.TimeLimit)]
    if isinstance(env.unwrapped, FirstMember) and env.unwrapped.max_episode_steps:
        limits.append(env.unwrapped.max_episode_steps)
    limit = min(limits) if limits else env.spec and env.spec.max_episode_steps
    return int(limit) if limit else None


def require_registered(env: str) -> None:
    """Check an ID. `module:Env-v0` imports the module first, as Gymnasium does."""
    module, _, name = env.rpartition(":")
    if module:
        if not all(part.isidentifier() for part in module.split(".")):
            raise InputError(f"{module!r} is not a module's name; write my_module:MyEnv-v0")
        try:
            import_module(module)
        except ModuleNotFoundError as error:
            raise InputError(f"cannot import {module!r} for {env}: {error}") from None
    if atari.is_game(name):
        try:
            atari.register()
        except ModuleNotFoundError:
            raise missing_extra(name, "atari") from None
    if name not in gym.registry and not _function(env):
        raise unknown("environment", name, gym.registry)


def _function(env: str) -> EnvMaker | None:
    """What `module:name` stands for, if it is no ID but a function that makes an environment."""
    module, _, name = env.rpartition(":")
    found = (
        None if name in gym.registry or not module else getattr(sys.modules.get(module), name, None)
    )
    return found if callable(found) else None


def make(env: str | EnvMaker, env_kwargs: Mapping[str, Any], **more: Any) -> Env:
    """A new environment, from an ID or from a function that makes one."""
    # A copy, or an environment that changes its arguments would change them for the next one.
    made = _construct(env, {**_copied(dict(env_kwargs)), **more})
    if found := _running_scale(made):
        made.close()
        raise InputError(
            f"the environment is wrapped in {found[0]}, whose statistics are not saved and would "
            f"start afresh in every test; remove it and use the agent's {found[1]}=True, which is "
            "saved with the agent"
        )
    return made


def _running_scale(env: Env) -> tuple[str, str] | None:
    """The name of a wrapper that learns a scale, and the setting to use instead."""
    for layer in layers(env):
        for wrapper, setting in _RUNNING_SCALES.items():
            if isinstance(layer, wrapper) and getattr(layer, "update_running_mean", False):
                return wrapper.__name__, setting
    if isinstance(env, FirstMember) and any(ask_members(env.vector, "update_running_mean") or ()):
        scales_observations = ask_members(env.vector, "obs_rms") is not None
        wrapper, setting = list(_RUNNING_SCALES.items())[0 if scales_observations else 1]
        return wrapper.__name__, setting
    return None


@dataclass(frozen=True)
class Maker:
    """`make`, with its arguments. They stay in view, for a quicker way to make many copies."""

    env: str | EnvMaker
    env_kwargs: Mapping[str, Any]

    def __call__(self, **more: Any) -> Env:
        return make(self.env, self.env_kwargs, **more)


def _copied(value: Any) -> Any:
    """New lists and dictionaries. Other objects, which may not allow a copy, are shared."""
    if type(value) is dict:
        return {key: _copied(item) for key, item in value.items()}
    return list(map(_copied, value)) if type(value) is list else value


def _construct(env: str | EnvMaker, env_kwargs: dict[str, Any]) -> Env:
    if isinstance(env, str):
        require_registered(env)
        env = _function(env) or env
    if not isinstance(env, str):
        if not callable(env):
            raise InputError(f"give an ID or a function that makes an environment, not {env!r:.60}")
        made = env(**env_kwargs)
        if isinstance(made, gym.vector.VectorEnv):
            return FirstMember(made)
        if isinstance(made, gym.Env):
            return made
        getattr(made, "close", lambda: None)()
        problem = f"the function should make a gymnasium.Env or a VectorEnv, not {made!r:.60}"
        is_old = hasattr(made, "step") and not hasattr(made, "num_envs")
        raise InputError(f"{problem}; it seems that {OLD_GYM}" if is_old else problem)
    try:
        if atari.is_preprocessed(env, env_kwargs):
            return atari.one_game(env, env_kwargs)
        return gym.make(env, **env_kwargs)
    except (gym.error.DependencyNotInstalled, ImportError) as error:
        for package, extra in _EXTRAS.items():
            if package in str(error).lower():
                raise missing_extra(env, extra) from None
        raise InputError(f"cannot make {env}: {error}") from None
    except (TypeError, ValueError, AssertionError, gym.error.Error) as error:
        if isinstance(error, TypeError) and "gymnasium.Env" in str(error):
            raise InputError(f"{env} is not a gymnasium.Env; it seems that {OLD_GYM}") from None
        if not env_kwargs:
            raise  # a fault in the environment itself, whose author wants the traceback
        cause = str(error).partition(" was raised from")[0]
        raise InputError(f"cannot make {env} with {dict(env_kwargs)}: {cause}") from None


def make_distinct(make_env: Callable[[], Env], count: int) -> list[Env]:
    """`count` environments or, after an error, none that is left open.

    A vector environment is all that is made, whatever its size.
    """
    envs: dict[int, Env] = {}
    try:
        for _ in range(count):
            env = make_env()
            if id(env.unwrapped) in envs:
                raise InputError("the function must make a new environment each time it is called")
            envs[id(env.unwrapped)] = env
            if isinstance(env, FirstMember):
                break
    except BaseException:
        close_all(envs.values())
        raise
    return list(envs.values())
