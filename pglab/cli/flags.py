"""Command-line flags for the agents' settings, made from the classes that define them."""

import ast
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import field, make_dataclass
from operator import attrgetter
from typing import Annotated, Any, get_origin

import tyro
from pydantic import TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from agents.errors import InputError
from agents.settings import Checked
from pglab import catalogue
from pglab.catalogue import Entry


def _fields(model: type[Checked]) -> Iterator[tuple[str, FieldInfo]]:
    """Each setting, with a network's named as `actor_kwargs__learning_rate`."""
    for name, info in model.model_fields.items():
        needs = {"shared_body": "shares_body", "memory": "has_memory", "memory_size": "has_memory"}
        is_lacking = name in needs and not getattr(model, needs[name], False)
        if is_lacking or name in getattr(model, "unused", ()):
            continue
        if isinstance(info.default, Checked):
            yield from ((f"{name}__{part}", i) for part, i in _fields(type(info.default)))
        else:
            yield name, info


def _flag(name: str, info: FieldInfo, value: str) -> tuple[str, Any, Any]:
    is_list = get_origin(info.annotation) is list
    is_switch = info.annotation in (bool, bool | None)
    argument = tyro.conf.arg(
        name=name.replace("_kwargs__", "."),
        prefix_name=False,
        metavar="[N ...]" if is_list else "true|false" if is_switch else "VALUE",
        help=info.description or "",
        help_behavior_hint=value and f"(preset: {value})",
    )
    # Taken as text, so that None can mean "not given" while "none" is still a value.
    kind = list[int] | None if is_list else str | None
    return name, Annotated[kind, argument, tyro.conf.DisallowNone], field(default=None)


def _flags(fields: dict[str, FieldInfo], values: Mapping[str, str], about: str) -> Any:
    flags = [_flag(name, info, values.get(name, "")) for name, info in fields.items()]
    namespace = {"__doc__": about, "settings": fields}
    return make_dataclass("Hyperparameters", flags, namespace=namespace, frozen=True)


def hyperparameters(entries: Mapping[str, Entry]) -> Any:
    """A class with a flag for each setting of these agents."""
    fields: dict[str, FieldInfo] = {}
    for entry in entries.values():
        fields = dict(_fields(entry.settings_class)) | fields
    return _flags(fields, {}, "What is not given comes from the preset.")


def hyperparameters_of(agent: str, env: str | None, preset: str | None) -> Any:
    """For `--help`: the settings that have an effect on one agent, with its preset's values."""
    from pglab.envs import atari
    from pglab.runs.config import resolve

    if atari.is_game(env) and "atari" in catalogue.presets().get(agent, {}):
        preset = preset or "atari"
    config = resolve({"agent": agent, "env": env, "preset": preset or "tuned"})
    settings = config.changed(decay=False).agent_settings()
    fields = dict(_fields(type(settings)))
    if agent == "ppo-clip":
        fields = {name: info for name, info in fields.items() if name not in ("beta", "kl_target")}
    values = {name: _as_typed(attrgetter(name.replace("__", "."))(settings)) for name in fields}
    about = (
        f"The settings of {agent}. Its {config.preset} preset for {env or 'any environment'} lasts "
        f"{config.length:,} {config.unit}, with{'out' * (not config.decay)} decay."
    )
    return _flags(fields, values, about)


def _as_typed(value: Any) -> str:
    return " ".join(map(str, value)) or "empty" if isinstance(value, list) else str(value).lower()


def settings_from(flags: Any) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for name, text in vars(flags).items():
        if text is None:
            continue
        kind: Any = flags.settings[name].annotation
        try:
            value = TypeAdapter(kind).validate_python(text)
        except ValidationError:
            # If the value is bad, the settings' own check will say why.
            value = None if text.lower() in ("none", "null") else literal(text)
        group, _, key = name.rpartition("__")
        if key.endswith("body") and text.lower() == "none":
            value = None
        (settings.setdefault(group, {}) if group else settings)[key] = value
    return settings


def literal(text: str) -> Any:
    """JSON or a Python literal, if the text is one, and otherwise the text."""
    for parse in json.loads, ast.literal_eval:
        with suppress(ValueError, SyntaxError, TypeError):
            return parse(text)
    return text


def space_from(pairs: tuple[str, ...]) -> dict[str, Any]:
    """NAME=LOW:HIGH, NAME=LOW:HIGH:log or NAME=A,B,C, as `sweep` takes them."""
    space: dict[str, Any] = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not (equals and text) or name in space:
            raise InputError(f"name each setting once, as NAME=LOW:HIGH or NAME=A,B: {pair!r}")
        if ":" in text:
            space[name] = tuple(map(literal, text.split(":")))
        else:  # split at commas, but not at those inside a list such as [64,64]
            parts = re.split(r",(?![^[]*\])", text)
            space[name] = [None if part.lower() == "none" else literal(part) for part in parts]
    return space


def key_values(pairs: tuple[str, ...]) -> dict[str, Any]:
    values = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not equals or not key.isidentifier():
            raise InputError(f"an environment's argument is written key=value, not {pair!r}")
        values[key] = literal(text)
    return values
