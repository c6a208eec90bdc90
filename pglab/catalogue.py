"""The agents by their command-line names, and their presets."""

import tomllib
from collections.abc import Mapping
from functools import cache, reduce
from importlib.resources import files
from typing import Any, NamedTuple

from agents import settings
from agents.errors import InputError, unknown
from pglab.envs import PORTS


class Entry(NamedTuple):
    class_name: str
    settings_class: type[settings.Settings]
    summary: str


AGENTS = {
    "reinforce": Entry("ReinforceAgent", settings.ReinforceSettings, "REINFORCE"),
    "ac": Entry("ActorCriticAgent", settings.ActorCriticSettings, "actor-critic with Q - V"),
    "a2c": Entry("AdvantageActorCriticAgent", settings.A2CSettings, "advantage actor-critic"),
    "a3c": Entry("A3CAgent", settings.A3CSettings, "asynchronous advantage actor-critic"),
    "ppo": Entry("PPOAgent", settings.PPOSettings, "PPO with the notes' KL penalty"),
    "ppo-clip": Entry("PPOAgent", settings.PPOSettings, "PPO with a clipped ratio"),
    "npg": Entry("NaturalPolicyGradientAgent", settings.NaturalSettings, "natural policy gradient"),
    "trpo": Entry("TRPOAgent", settings.TRPOSettings, "trust region policy optimisation"),
}

ANY_ENV = "default"


def entry(agent: str) -> Entry:
    if agent not in AGENTS:
        raise unknown("agent", agent, AGENTS)
    return AGENTS[agent]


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


def preset_values(agent: str, preset: str, env: str | None) -> dict[str, Any]:
    """The preset's values for any environment, changed by those for this one."""
    # An agent that a user has added has no presets, so it runs with its class's defaults.
    named = presets().get(agent, {"tuned": {ANY_ENV: {"steps": 100_000}}})
    if preset not in named:
        raise InputError(f"{agent} has no preset {preset!r}; choose from {', '.join(named)}")
    keys = [ANY_ENV, "ported", env] if env in PORTS else [ANY_ENV, env]
    layers = [named[preset][key] for key in keys if key in named[preset]]
    if not layers:
        raise InputError(f"the {preset} preset of {agent} is for {', '.join(named[preset])} only")
    return reduce(merged, layers, {})
