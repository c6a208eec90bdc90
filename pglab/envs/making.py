"""Making Gymnasium environments from what a user names."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any

import gymnasium as gym

from agents.errors import InputError, unknown

Env = gym.Env[Any, Any]
EnvMaker = Callable[..., Env]

MAX_ENVS = 4096
_EXTRAS = {"box2d": "box2d", "mujoco": "mujoco", "pygame": "video", "imageio": "video"}


def missing_extra(what: str, extra: str) -> InputError:
    return InputError(
        f"{what} needs the {extra} extra; in the project's folder, run: pip install '.[{extra}]'"
    )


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
    if name not in gym.registry:
        raise unknown("environment", name, gym.registry)


def make(env: str | EnvMaker, env_kwargs: Mapping[str, Any], **more: Any) -> Env:
    """A new environment, from an ID or from a function that makes one."""
    env_kwargs = {**env_kwargs, **more}
    if not isinstance(env, str):
        if not callable(env):
            raise InputError(f"give an ID or a function that makes an environment, not {env!r:.60}")
        made = env(**env_kwargs)
        if not isinstance(made, gym.Env):
            raise InputError(f"the function should make one gymnasium.Env, not {made!r:.60}")
        return made
    require_registered(env)
    try:
        return gym.make(env, **env_kwargs)
    except (gym.error.DependencyNotInstalled, ImportError) as error:
        for package, extra in _EXTRAS.items():
            if package in str(error).lower():
                raise missing_extra(env, extra) from None
        raise InputError(f"cannot make {env}: {error}") from None
    except (TypeError, ValueError, AssertionError, gym.error.Error) as error:
        if not env_kwargs:
            raise  # a fault in the environment itself, whose author wants the traceback
        cause = str(error).partition(" was raised from")[0]
        raise InputError(f"cannot make {env} with {dict(env_kwargs)}: {cause}") from None


def make_distinct(make_env: Callable[[], Env], count: int) -> list[Env]:
    envs = [make_env() for _ in range(count)]
    if len({id(env.unwrapped) for env in envs}) < count:
        raise InputError("the function must make a new environment each time it is called")
    return envs
