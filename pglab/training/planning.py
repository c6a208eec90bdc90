"""`plan`: from a user's arguments to a run's checked config, with the loop that it will run on."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from agents.errors import InputError
from agents.experience.spaces import Observations, action_codec, require_kinds
from agents.storage.archive import StrPath
from pglab import catalogue
from pglab.catalogue import LoopName
from pglab.envs import PORTS, has_port
from pglab.envs.making import MAX_ENVS, EnvMaker, make
from pglab.envs.task import Task
from pglab.runs import config as configs
from pglab.runs.config import Config
from pglab.runs.matching import trusted_env


def plan(
    agent: str | None = None,
    env: str | EnvMaker | None = None,
    *,
    preset: str | None = None,
    steps: float | None = None,
    episodes: int | None = None,
    seed: int | None = None,
    seeds: int | None = None,
    loop: LoopName | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    decay: bool | None = None,
    checkpoint_every: float | None = None,
    config: StrPath | None = None,
    **settings: Any,
) -> Config:
    """The full, checked config of a run: the preset, then the `config` file, then the arguments.

    The run lasts `steps` environment steps or `episodes` episodes, rounded up to a whole update.
    `seeds=N` makes it a study of the N seeds from `seed`. `loop` defaults to the fastest valid one.
    `decay` lowers the step sizes to zero over a run that is measured in steps.
    """
    given = {
        "agent": agent,
        "preset": preset,
        "steps": steps,
        "episodes": episodes,
        "seed": seed,
        "seeds": seeds,
        "loop": loop,
        "env_kwargs": dict(env_kwargs) if isinstance(env_kwargs, Mapping) else env_kwargs,
        "decay": decay,
        "checkpoint_every": checkpoint_every,
        "settings": _with_names(settings),
    }
    given = {key: value for key, value in given.items() if value is not None}
    saved = {} if config is None else configs.read(Path(config))
    if saved and preset not in (None, saved.get("preset", preset)):
        raise InputError(f"{config} has the preset {saved['preset']}; leave out the other")
    if saved and agent not in (None, saved["agent"]):
        raise InputError(f"{config} is for the agent {saved['agent']}, not {agent}")
    if env is None and not saved:
        raise InputError("name an environment, or a config file that names one")
    env = trusted_env(saved.get("env"), env, config)
    given["env"] = env if isinstance(env, str) else None
    if saved.get("env") != given["env"] or env_kwargs:
        saved.pop("loop", None)  # it was chosen for another task

    for layer in saved, given:
        if isinstance(layer.get("env_kwargs"), dict):
            layer["env_kwargs"] = configs.storable(layer["env_kwargs"])
    planned = configs.resolve(saved, given)
    configs.as_json(planned)  # which refuses one that is too large to be read back
    with closing(make(env, planned.env_kwargs)) as example:
        inputs = Observations(example.observation_space).size
        outputs = action_codec(example.action_space).output_size
        require_kinds(planned.agent_settings(), example)
        task = Task.of(example, planned.env_kwargs)
    loop, agent_settings = choose_loop(planned), planned.agent_settings()
    # Only the compiled loop keeps room for episodes as long as the time limit.
    agent_settings.require_room(inputs, outputs, (loop == "compiled" and task.time_limit) or 1)
    if loop == "vector" and (envs := agent_settings.batch[1]) > MAX_ENVS:
        raise InputError(f"the vector loop steps at most {MAX_ENVS:,} environments, not {envs:,}")
    return planned.changed(loop=loop).model_copy(update={"task": task})


def _with_names(settings: dict[str, Any]) -> dict[str, Any]:
    """Replace functions such as `tf.nn.relu`, whose owner has loaded TensorFlow, by their names."""
    for key in "actor_kwargs", "critic_kwargs":
        if isinstance(kwargs := settings.get(key), Mapping) and any(map(callable, kwargs.values())):
            from agents.networks.functions import with_names

            settings[key] = with_names(kwargs)
    return settings


def choose_loop(config: Config) -> LoopName:
    loops = catalogue.entry(config.agent).loops
    if config.loop not in (None, *loops):
        raise InputError(
            f"{config.agent} does not run on the {config.loop} loop; use the {loops[0]} loop"
        )
    ported = has_port(config.env, config.env_kwargs)
    if config.loop == "compiled" and not ported:
        raise InputError(
            f"the compiled loop runs only {', '.join(PORTS)}, by ID and with no arguments; "
            "use the vector loop"
        )
    return config.loop or next(loop for loop in loops if ported or loop != "compiled")


def describe(config: Config) -> str:
    length = f"{config.length:,} {config.unit}"
    seeds = f"{config.seeds} seeds of " if config.seeds else ""
    env = config.env or "a function's environment"
    return f"{config.agent} ({config.preset}) on {env}: {seeds}{length} on the {config.loop} loop"
