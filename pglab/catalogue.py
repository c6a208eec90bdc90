"""The agents by their command-line names, and their presets."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from agents import settings
from agents.errors import InputError, unknown


class Entry(NamedTuple):
    class_name: str
    settings_class: type[settings.Settings]
    summary: str


AGENTS = {
    "a2c": Entry("AdvantageActorCriticAgent", settings.A2CSettings, "advantage actor-critic"),
}

ANY_ENV = "default"


def entry(agent: str) -> Entry:
    if agent not in AGENTS:
        raise unknown("agent", agent, AGENTS)
    return AGENTS[agent]


@cache
def presets() -> dict[str, dict[str, dict[str, dict[str, Any]]]]:
    """presets()[agent][preset][environment]: a run's length, and the settings that it changes."""
    return tomllib.loads(files("pglab").joinpath("presets.toml").read_text("utf-8"))


def preset_layers(agent: str, preset: str, env: str | None) -> list[dict[str, Any]]:
    """The preset's values for any environment, then those for this one."""
    # An agent that a user has added has no presets, so it runs with its class's defaults.
    named = presets().get(agent, {"tuned": {ANY_ENV: {"steps": 100_000}}})
    if preset not in named:
        raise InputError(f"{agent} has no preset {preset!r}; choose from {', '.join(named)}")
    layers = [named[preset][key] for key in (ANY_ENV, env) if key in named[preset]]
    if not layers:
        raise InputError(f"the {preset} preset of {agent} is for {', '.join(named[preset])} only")
    return layers
