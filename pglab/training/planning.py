"""`plan`: from a user's arguments to a run's checked config, with the loop that it will run on."""

from collections.abc import Mapping
from contextlib import closing
from functools import reduce
from pathlib import Path
from typing import Any

from agents import threads
from agents.errors import InputError
from agents.experience.images import has_images, observation_codec, sizes_of
from agents.experience.spaces import action_codec, is_discrete, require_kinds
from agents.settings.for_images import uses_cnn, with_cnn
from agents.storage.archive import StrPath
from agents.subclassing.effects import require_effect
from agents.subclassing.names import import_body
from agents.subclassing.overrides import overridden, users_classes
from pglab import catalogue
from pglab.catalogue import LoopName
from pglab.envs import atari
from pglab.envs.making import MAX_ENVS, Env, EnvMaker, make, require_registered
from pglab.envs.task import Task
from pglab.envs.vectors import FirstMember
from pglab.runs import config as configs
from pglab.runs.config import A_FUNCTION, Config
from pglab.runs.loop_choice import choose_loop, skipped
from pglab.runs.matching import trusted_env
from pglab.training.origin import Init
from pglab.training.watchers import as_callbacks, held_out, names_of, with_evaluation

_LIKELY_LIMIT = 2048  # a time limit this short is often reached


def plan(
    agent: str | type | None = None,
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
    init: Any = None,
    eval_every: float | None = None,
    eval_episodes: int | None = None,
    eval_greedy: bool | None = None,
    eval_env: str | EnvMaker | None = None,
    eval_env_kwargs: Mapping[str, Any] | None = None,
    stop_at: float | None = None,
    callbacks: Any = None,
    callback_every: float | None = None,
    **settings: Any,
) -> Config:
    """The full, checked config of a run: the preset, then the `config` file, then the arguments.

    The run lasts `steps` environment steps or `episodes` episodes, rounded up to a whole update.
    `seeds=N` makes it a study of the N seeds from `seed`. `loop` defaults to the fastest valid one.
    `decay` lowers the step sizes to zero over a run that is measured in steps.

    `init` is a run, a saved agent's file or an agent, whose networks and scales begin this run.

    Every `eval_every` steps, the agent plays `eval_episodes` episodes of `eval_env`, by default the
    run's own, and the best agent is kept. A mean return of `stop_at` ends the run. Each of
    `callbacks` is called with the run's state, after every update or every `callback_every` steps,
    and ends the run by returning True.
    """
    if isinstance(env, str) and ":" in env:
        require_registered(env)  # first, since its module may register an agent or a port too
    if agent is not None:
        agent = catalogue.name_for(agent, clips=settings.get("clip") is not None)
    given: dict[str, Any] = {
        "agent": agent,
        "preset": preset,
        "steps": steps,
        "episodes": episodes,
        "seed": seed,
        "seeds": seeds,
        "loop": loop,
        "env_kwargs": env_kwargs,
        "decay": decay,
        "checkpoint_every": checkpoint_every,
        "settings": _with_names(settings),
        "eval_every": eval_every,
        "eval_episodes": eval_episodes,
        "eval_greedy": eval_greedy,
        "eval_env": A_FUNCTION if callable(eval_env) else eval_env,
        "eval_env_kwargs": eval_env_kwargs,
        "stop_at": stop_at,
        "callbacks": None if callbacks is None else names_of(as_callbacks(callbacks)),
        "callback_every": callback_every,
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
        for key in "env_kwargs", "eval_env_kwargs":
            if isinstance(layer.get(key), Mapping):
                layer[key] = configs.storable(dict(layer[key]), key)
    is_whole = "versions" in saved  # a config that a run wrote, to which nothing is added
    layers = [saved, given]
    planned = configs.resolve(*layers)
    if atari.is_game(env) and not is_whole and "obs_type" not in planned.env_kwargs:
        layers = [_for_a_game(planned, layers), *layers]
        planned = configs.resolve(*layers)
    configs.as_json(planned)  # which refuses one that is too large to be read back
    own_class = catalogue.own_class(planned.agent)
    with closing(make(env, planned.env_kwargs)) as example:
        observations = observation_codec(example.observation_space)
        sizes = sizes_of(observations, action_codec(example.action_space).output_size)
        require_kinds(planned.agent_settings(), example)
        task = Task.of(example, planned.env_kwargs)
        if own_class:
            layers = [_chosen_by(own_class, planned.agent, example), *layers]
    members = example.vector.num_envs if isinstance(example, FirstMember) else None
    if members:
        layers.append(_for_a_vector(planned, members, given))
    if init is not None:
        init = init if isinstance(init, Init) else Init(init)
        shape = init.settings(type(planned.agent_settings()), given["settings"])
        layers.append({"settings": shape, "init": init.origin.model_dump()})
    builds_its_own = own_class and overridden(own_class, "build_network")
    sees = has_images(observations.space) and not (is_whole or builds_its_own)
    if sees:
        asked = reduce(catalogue.merged, (layer.get("settings", {}) for layer in layers))
        layers.append({"settings": with_cnn(asked, catalogue.entry(planned.agent).settings_class)})
    if has_images(observations.space):
        is_cnn = sees and uses_cnn(layers[-1]["settings"])
        planned = configs.resolve(*layers, images="cnn" if is_cnn else "other")
    elif own_class or members or init:
        planned = configs.resolve(*layers)
    # A config that a run wrote holds every setting, whether it applies or not.
    for layer in [given] if is_whole else [saved, given]:
        _require_effect(layer, planned, is_discrete(example))

    loop, agent_settings = choose_loop(planned), planned.agent_settings()
    # Now, so that the run's other processes get as many threads.
    threads.suit(agent_settings, has_images(observations.space))
    # The compiled loop keeps room for the longest episode. The others take room as one grows.
    limit = task.time_limit or 1
    agent_settings.require_room(sizes, limit if loop == "compiled" or limit <= _LIKELY_LIMIT else 1)
    if loop == "vector" and (envs := agent_settings.batch[1]) > MAX_ENVS:
        raise InputError(f"the vector loop steps at most {MAX_ENVS:,} environments, not {envs:,}")
    if callback_every and not planned.callbacks:
        raise InputError("callback_every would have no effect: there are no callbacks")
    planned = planned.changed(loop=loop).model_copy(update={"task": task})
    asked = given if is_whole else saved | given
    return with_evaluation(planned, asked, env, held_out(planned, eval_env, config), example)


def _for_a_vector(planned: Config, members: int, given: dict[str, Any]) -> dict[str, Any]:
    """A vector environment has its own number of members, and needs the vector loop."""
    loops = catalogue.entry(catalogue.parent_of(planned.agent) or planned.agent).loops
    if (
        "vector" not in loops
        or skipped(planned, "vector")
        or given.get("loop", "vector") != "vector"
    ):
        raise InputError(
            "a vector environment needs the vector loop, and this run plays one environment at a "
            "time; give a function that makes one"
        )
    name = "envs" if planned.agent_settings().batch[0] else "episodes_per_update"
    if given["settings"].get(name, members) != members:
        raise InputError(f"{name} cannot differ from the vector environment's {members} members")
    return {"loop": "vector", "settings": {name: members}}


def _for_a_game(planned: Config, layers: list[dict[str, Any]]) -> dict[str, Any]:
    """An Atari game's defaults: stacked frames, and the agent's `atari` preset if it has one."""
    parent = catalogue.parent_of(planned.agent, planned.settings.get("clip") is not None)
    has_preset = "atari" in catalogue.presets().get(parent or "", {})
    layer: dict[str, Any] = {"preset": "atari"} if has_preset else {}
    return {**layer, "env_kwargs": {**atari.FRAMES, **configs.resolve(layer, *layers).env_kwargs}}


def _with_names(settings: dict[str, Any]) -> dict[str, Any]:
    """The user's settings with a name for each function, and each `module:body` imported."""
    named: dict[str, Any] = {
        key: _with_names(dict(value)) if isinstance(value, Mapping) else value
        for key, value in settings.items()
    }
    for key in named.keys() & {"body", "shared_body"}:
        named[key] = import_body(named[key]) if isinstance(named[key], str) else named[key]
    if any(map(callable, named.values())):  # then its owner has loaded TensorFlow already
        from agents.networks.functions import with_names

        return with_names(named)
    return named


def _chosen_by(cls: Any, agent: str, example: Env) -> dict[str, Any]:
    """What a user's class says for itself. It comes after the preset, and before the arguments."""
    from agents.subclassing.construction import chosen_by_class

    has_own_init = any("__init__" in vars(base) for base in users_classes(cls))
    layer = {"settings": chosen_by_class(cls, example) if has_own_init else {}}
    return layer if catalogue.parent_of(agent) else {**layer, "preset": catalogue.NO_PRESET}


def _require_effect(layer: Mapping[str, Any], planned: Config, discrete_actions: bool) -> None:
    settings, given = planned.agent_settings(), layer.get("settings", {})
    require_effect(given, catalogue.own_class(planned.agent), settings, discrete_actions)
    if layer.get("decay") and planned.episodes and not settings.decay_steps:
        raise InputError(
            "decay would have no effect: it needs a run whose length is in steps, or decay_steps"
        )
    if planned.steps and given.get("learning_starts", 0) > planned.steps:
        raise InputError(
            f"learning_starts is above the run's {planned.steps:,} steps, so nothing is learnt"
        )


def describe(config: Config) -> str:
    length = f"{config.length:,} {config.unit}"
    seeds = f"{config.seeds} seeds of " if config.seeds else ""
    env = config.env or "a function's environment"
    preset = "no preset" if config.preset == catalogue.NO_PRESET else config.preset
    calls = f", which calls {own}" if (own := skipped(config, "compiled")) else ""
    start = f", from {config.init.source or 'an agent'}" if config.init else ""
    loop = f"on the {config.loop} loop{calls}"
    return f"{config.agent} ({preset}) on {env}: {seeds}{length} {loop}{start}"
