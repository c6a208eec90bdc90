"""The agents by name, the library's and the user's own, and their presets."""

import inspect
import tomllib
from collections.abc import Iterable, Mapping
from functools import cache, reduce
from importlib import import_module
from importlib.resources import files
from typing import Any, Literal, NamedTuple

from agents import settings
from agents.errors import InputError, unknown
from agents.subclassing.effects import OUTSIDE_UPDATE
from agents.subclassing.names import DEFINED, among, full_name, imported
from agents.subclassing.overrides import (
    draws_its_own_noise,
    is_the_librarys,
    learns_by_itself,
    replaces_update,
    users_classes,
)
from pglab.envs import PORTS, atari
from pglab.model_based.settings import BeamSettings, FittedValueSettings, GuidedSettings

LoopName = Literal["play", "vector", "compiled"]


class Entry(NamedTuple):
    class_name: str
    settings_class: type[settings.Settings]
    summary: str
    module: str | None = None  # where the class is defined, if `agents` doesn't have it
    loops: tuple[LoopName, ...] = (
        "compiled",
        "vector",
        "play",
    )  # those that it runs on, best first


AGENTS = {
    "reinforce": Entry("ReinforceAgent", settings.ReinforceSettings, "REINFORCE"),
    "ac": Entry("ActorCriticAgent", settings.ActorCriticSettings, "actor-critic with Q - V"),
    "a2c": Entry("AdvantageActorCriticAgent", settings.A2CSettings, "advantage actor-critic"),
    "a3c": Entry(
        "A3CAgent", settings.A3CSettings, "asynchronous advantage actor-critic", loops=("play",)
    ),
    "ppo": Entry("PPOAgent", settings.PPOSettings, "PPO with the notes' KL penalty"),
    "ppo-clip": Entry("PPOAgent", settings.PPOSettings, "PPO with a clipped ratio"),
    "npg": Entry("NaturalPolicyGradientAgent", settings.NaturalSettings, "natural policy gradient"),
    "trpo": Entry("TRPOAgent", settings.TRPOSettings, "trust region policy optimisation"),
    "dqn": Entry("DQNAgent", settings.DQNSettings, "deep Q-learning"),
    "ddpg": Entry("DDPGAgent", settings.DDPGSettings, "deep deterministic policy gradient"),
    "sac": Entry("SACAgent", settings.SACSettings, "soft actor-critic"),
    "td": Entry("TDAgent", settings.TableSettings, "TD(0), in a table"),
    "sarsa": Entry("SarsaAgent", settings.QTableSettings, "SARSA, in a table"),
    "q-learning": Entry("QLearningAgent", settings.QTableSettings, "Q-learning, in a table"),
    "dyna-q": Entry("DynaQAgent", settings.DynaSettings, "Q-learning with a learned model"),
    "fvi": Entry(
        "FittedValueAgent",
        FittedValueSettings,
        "fitted value iteration",
        "pglab.model_based.fitted_value",
    ),
    "beam": Entry(
        "BeamSearchAgent",
        BeamSettings,
        "planning by beam search",
        "pglab.model_based.beam",
        loops=("vector", "play"),
    ),
    "gps": Entry(
        "GuidedPolicyAgent", GuidedSettings, "guided policy search", "pglab.model_based.guided"
    ),
}

_OURS = dict(AGENTS)  # a user may add to `AGENTS`
_OUR_CLASSES = {ours.class_name for ours in _OURS.values()}

ANY_ENV = "default"
GAMES = "ALE/"
NO_PRESET = "none"
USUAL = ("decay", "normalize_observations", "normalize_rewards")  # on, unless a preset says not


def is_known(agent: str) -> bool:
    return agent in AGENTS or (":" in agent and among(agent, DEFINED) is not None)


def entry(agent: str) -> Entry:
    """For a name in `AGENTS`, or for `module:Class` if this process has that class."""
    if agent in AGENTS:
        return AGENTS[agent]
    if ":" not in agent:
        raise unknown("agent", agent, AGENTS)
    if (cls := among(agent, DEFINED)) is None:
        raise InputError(
            f"the agent {agent} is not known here, and a file cannot import it; if you trust it, "
            f"import it, or name it on the command line (--agent {agent})"
        )
    return Entry(full_name(cls), cls.settings_class, cls.__name__)


def name_for(agent: Any, clips: bool = False) -> str:
    """The name for an agent that the user gives: a name, a class, or `module:Class` to import."""
    if isinstance(agent, str) and (":" not in agent or agent in AGENTS):
        return agent
    cls = (among(agent, DEFINED) or imported(agent)) if isinstance(agent, str) else agent
    if cls not in DEFINED or not hasattr(cls, "settings_class"):
        raise InputError(
            f"an agent to train is a name or a subclass of one of the agents, not {cls!r:.60}"
        )
    if is_the_librarys(cls) and (name := _nearest([cls], clips)):
        return name
    # A name stands for its latest class, which after running a notebook's cell again is this one.
    DEFINED.append(DEFINED.pop(DEFINED.index(cls)))
    return full_name(cls)


def class_of(agent: str) -> Any:
    """An agent's class. This loads TensorFlow."""
    from agents.storage.loading import agent_class

    define(agent)
    return agent_class(entry(agent).class_name)


def own_class(agent: str) -> Any:
    """The class, if it is the user's own. For the library's, None, and TensorFlow is not loaded."""
    return None if entry(agent).class_name in _OUR_CLASSES else class_of(agent)


def define(agent: str) -> None:
    """Import the module of a model-based agent, so that its class can be found by its name."""
    if agent in AGENTS and (module := AGENTS[agent].module):
        import_module(module)


def parent_of(agent: str, clips: bool = False) -> str | None:
    """The library's agent whose presets and loops this one has: itself, or its nearest parent."""
    if agent in _OURS and not own_class(agent):
        return agent
    clips = clips or entry(agent).summary == _OURS["ppo-clip"].summary
    return _nearest(class_of(agent).__mro__, clips)


def _nearest(classes: Iterable[type], clips: bool) -> str | None:
    for cls in filter(is_the_librarys, classes):
        if names := [name for name, ours in _OURS.items() if ours.class_name == cls.__name__]:
            return names[-1] if clips else names[0]  # only PPO has two
    return None


@cache
def presets() -> dict[str, dict[str, dict[str, dict[str, Any]]]]:
    """presets()[agent][preset][environment]: a run's length, and the settings that it changes."""
    table = tomllib.loads(files("pglab").joinpath("presets.toml").read_text("utf-8"))
    for named in table.values():
        for preset, tables in named.items():
            if sibling := tables.pop("like", None):
                named[preset] = merged(table[sibling][preset], tables)
    return table


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `changes`, group by group."""
    result = dict(base)
    for key, value in changes.items():
        both_groups = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        result[key] = merged(base[key], value) if both_groups else value
    return result


def preset_values(
    agent: str, preset: str, env: str | None, clips: bool = False, traits: Iterable[str] = ()
) -> dict[str, Any]:
    """The preset's values for any environment, changed by those for `traits` and for `env`."""
    parent = parent_of(agent, clips)
    # An agent with no parent in the library runs with its class's defaults.
    bare: dict[str, dict[str, Any]] = {ANY_ENV: {"steps": 100_000}}
    named = presets()[parent] if parent else {NO_PRESET: bare, "tuned": bare}
    if preset not in named:
        raise InputError(f"{agent} has no preset {preset!r}; choose from {', '.join(named)}")
    tables = named[preset]
    layers = [tables.get(ANY_ENV, {})]
    for trait in traits:  # a trait's table may hold a table for the environment
        table = tables.get(trait, {})
        layers += [{k: v for k, v in table.items() if k not in PORTS}, table.get(env or "", {})]
    layers += [tables.get(GAMES, {}) if atari.is_game(env) else {}, tables.get(env or "", {})]
    if not any(layers):
        raise InputError(f"the {preset} preset of {agent} is for {', '.join(named[preset])} only")
    values: dict[str, Any] = reduce(merged, layers, {})
    if parent and values.pop("usual", True):
        unused = _OURS[parent].settings_class.unused
        values = {key: True for key in USUAL if key not in unused} | values
    return _inherited(values, cls) if (cls := own_class(agent)) else values


def _inherited(values: dict[str, Any], cls: Any) -> dict[str, Any]:
    """What a subclass takes of its parent's preset. Defaults that it has set itself win."""
    fields = set(cls.settings_class.model_fields) | {"decay"}
    for own in users_classes(cls.settings_class):
        if issubclass(own, settings.Settings):
            fields -= set(inspect.get_annotations(own))
    if learns_by_itself(cls):
        fields &= set(OUTSIDE_UPDATE)
    if draws_its_own_noise(cls):
        fields -= {"noise_correlation", "correlation_steps"}
    if replaces_update(cls):
        fields -= {"refresh_advantages"}  # which only the library's `update` is sure to heed
    if not fields >= {"envs", "n_steps"}:
        values = {**values, "suits_budget": False}
    return {
        key: value
        for key, value in values.items()
        if key in {*fields, "steps", "episodes", "env_kwargs", "suits_budget"}
    }
