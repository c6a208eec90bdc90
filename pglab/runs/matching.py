"""Matching a run with an environment, or with another run, by the identity of their tasks."""

from collections.abc import Mapping
from contextlib import closing
from typing import Any

import gymnasium as gym

from agents.errors import InputError
from agents.experience import space_json
from agents.storage import archive
from pglab.envs.making import Env, EnvMaker, bare_id, make
from pglab.envs.task import SpaceIdentity, Task, space_difference
from pglab.runs.config import Config
from pglab.runs.folder import CHECKPOINT, CONFIG, Run


def trusted_env(saved: str | None, given: str | EnvMaker | None, source: object) -> str | EnvMaker:
    """The environment to use. A module that only a file names is never imported."""
    lacks_its_module = given == bare_id(saved) and given not in gym.registry
    if given is not None and not lacks_its_module:
        return given
    if saved is None:
        raise InputError(f"{source} names no environment, as a function made it; pass one as env")
    if ":" in saved:
        raise InputError(
            f"{source} asks to import {saved.partition(':')[0]!r}, which would run its code; "
            f"if you trust it, name the environment yourself: {saved}"
        )
    return saved


def task_difference(
    run: Run, env: str | EnvMaker, env_kwargs: Mapping[str, Any], example: Env
) -> str | None:
    """How `example`, made from `env` and `env_kwargs`, differs from the run's task, if it does."""
    task, config = Task.of(example, env_kwargs), run.config
    if config.task is not None:
        return config.task.difference(task)
    if config.env and isinstance(env, str) and bare_id(env) != bare_id(config.env):
        return f"ID {bare_id(env)} in place of {bare_id(config.env)}"
    if bare_id(env) == bare_id(config.env) and repr(env_kwargs) != repr(config.env_kwargs):
        return f"arguments {env_kwargs!s:.100} in place of {config.env_kwargs!s:.100}"
    return space_difference(_spaces(run) or task.spaces, task.spaces)


def env_to_go_on_with(
    config: Config, given: str | EnvMaker | None, source: object, run: Run | None = None
) -> tuple[str | EnvMaker, str | None]:
    """The environment on which a run or a sweep goes on. Another task than its own is refused.

    Also returns any difference in the environment's attributes, which may well be harmless.
    """
    env = trusted_env(config.env, given, source)
    if isinstance(env, str) and bare_id(env) != bare_id(config.env):
        trained_on = config.env or "a function's environment"
        raise InputError(f"{source} was trained on {trained_on}, not {env}")
    if not isinstance(env, str) and config.loop == "compiled":
        raise InputError(f"{source} runs on the port of {config.env}; leave out env")
    with closing(make(env, config.env_kwargs)) as example:
        task = Task.of(example, config.env_kwargs)
    if config.task is not None:
        difference = config.task.difference(task, guess=False)
    else:
        difference = space_difference((run and _spaces(run)) or task.spaces, task.spaces)
    if difference:
        problem = f"{source} was trained on another task: this one has {difference}"
        if run and config.task and not space_difference(config.task.spaces, task.spaces):
            problem += f'; if that is harmless, set "task" to null in its {CONFIG}'
        raise InputError(problem)
    return env, config.task.difference(task) if config.task else None


def same_task(a: Run, b: Run) -> bool:
    if a.config.task and b.config.task:
        return a.config.task.difference(b.config.task) is None
    # A run of format 1 has only these to go by.
    if (bare_id(a.config.env), a.config.env_kwargs) != (bare_id(b.config.env), b.config.env_kwargs):
        return False
    own, others = _spaces(a), _spaces(b)
    return space_difference(own, others) is None if own and others else a.config.env is not None


def _spaces(run: Run) -> list[SpaceIdentity] | None:
    """The spaces that a run was trained on. In format 1, only a checkpoint holds them."""
    if run.config.task is not None:
        return run.config.task.spaces
    for path in (member.folder / CHECKPOINT for member in run.runs):
        if path.exists():
            header = archive.read_header(path)
            with archive.reading(path):
                described = header["observation_space"], header["action_space"]
                return [SpaceIdentity.of(space_json.rebuild(space)) for space in described]
    return None
