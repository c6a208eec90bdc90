"""Planning what watches a run: its evaluations and its callbacks.

A config only names an environment or a function. So when a run is repeated or resumed, whatever
would need an import has to be given again.
"""

import sys
from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import Any

import gymnasium as gym

from agents.errors import InputError
from agents.experience.space_json import require_fit
from agents.subclassing.names import full_name, imported
from pglab.envs import atari
from pglab.envs.making import EnvMaker, bare_id, make
from pglab.envs.task import Task
from pglab.runs.config import A_FUNCTION, Config
from pglab.runs.extras import Callback

_EVALUATIONS = 20  # in a run that is not told how often
_STEPS_BETWEEN = 10_000  # and whose length is in episodes
_OF_EVALUATION = {"eval_episodes", "eval_greedy", "eval_env", "eval_env_kwargs", "stop_at"}


def as_callbacks(given: Any) -> tuple[Callback, ...]:
    """From a function, a `module:function`, or a list of those."""
    listed = given if isinstance(given, list | tuple) else [given]
    functions = tuple(imported(one) if isinstance(one, str) else one for one in listed)
    for function in functions:
        if not callable(function) or isinstance(function, type):
            raise InputError(f"a callback is a function of the run's state, not {function!r:.60}")
    return functions


def names_of(callbacks: Iterable[Callback]) -> list[str]:
    return [full_name(f if hasattr(f, "__qualname__") else type(f)) for f in callbacks]


def require_callbacks(names: list[str], source: object) -> None:
    if names:
        raise InputError(
            f"{source} has the callbacks {', '.join(names):.200}, which a file cannot hold; give "
            "them again (--callbacks module:function), or go without (--callbacks none, or [])"
        )


def held_out(config: Config, given: str | EnvMaker | None, source: object) -> str | EnvMaker | None:
    """The environment to evaluate in, or None for the run's own."""
    saved = config.eval_env
    if given is not None or saved is None:
        return given
    if saved != A_FUNCTION and (":" not in saved or bare_id(saved) in gym.registry):
        # It is registered already, so no module is imported for the file's sake.
        return saved if saved.partition(":")[0] in sys.modules else bare_id(saved)
    raise InputError(
        f"{source} is evaluated in an environment from {saved}, which a file cannot bring; "
        "give it again as eval_env (--eval-env)"
    )


def with_evaluation(
    config: Config,
    asked: Mapping[str, Any],
    env: str | EnvMaker,
    eval_env: str | EnvMaker | None,
    spaces: Any,
) -> Config:
    """`config`, with all that its evaluations need. `spaces` are those of `env`."""
    if not (config.eval_every or any(asked.get(name) is not None for name in _OF_EVALUATION)):
        return config
    every = max(1, config.steps // _EVALUATIONS) if config.steps else _STEPS_BETWEEN
    kwargs = eval_arguments(config)
    task = config.task
    if eval_env is not None or kwargs != config.env_kwargs:
        with closing(make(eval_env or env, kwargs)) as example:
            require_fit(spaces, example, "eval_env: the agent")
            task = Task.of(example, kwargs)
    return config.model_copy(update={"eval_every": config.eval_every or every, "eval_task": task})


def eval_arguments(config: Config) -> dict[str, Any]:
    """The run's own environment keeps its arguments, and another game has the same frames."""
    names = config.env, config.eval_env or config.env
    is_like = bare_id(names[0]) == bare_id(names[1]) or all(map(atari.is_game, names))
    return {**(config.env_kwargs if is_like else {}), **config.eval_env_kwargs}


def require_same_evaluation(config: Config, eval_env: str | EnvMaker, source: object) -> None:
    """Scores from another task could not be set beside the best one so far."""
    with closing(make(eval_env, eval_arguments(config))) as example:
        task = Task.of(example, eval_arguments(config))
    if config.eval_task and (difference := config.eval_task.difference(task, guess=False)):
        raise InputError(f"{source} was evaluated on another task: this one has {difference}")
