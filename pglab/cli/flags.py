"""Command-line flags for the agents' settings, made from the classes that define them."""

import ast
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import field, make_dataclass
from typing import Annotated, Any, get_origin

import tyro
from pydantic import TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from agents.errors import InputError
from agents.settings import Checked
from pglab.catalogue import AGENTS, Entry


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


def _settings(entries: Mapping[str, Entry]) -> dict[str, tuple[FieldInfo, list[str]]]:
    """Each setting's description, and the agents that take it."""
    settings: dict[str, tuple[FieldInfo, list[str]]] = {}
    for agent, entry in entries.items():
        for name, info in _fields(entry.settings_class):
            settings.setdefault(name, (info, []))[1].append(agent)
    return settings


def _flag(name: str, info: FieldInfo, users: list[str]) -> tuple[str, Any, Any]:
    is_list = get_origin(info.annotation) is list
    is_switch = info.annotation in (bool, bool | None)
    others = [agent for agent in AGENTS if agent not in users]
    only = (
        f" For {', '.join(users)}."
        if len(users) < len(others)
        else f" Not for {', '.join(others)}."
    )
    argument = tyro.conf.arg(
        name=name.replace("_kwargs__", "."),
        prefix_name=False,
        metavar="[N ...]" if is_list else "true|false" if is_switch else "VALUE",
        help=f"{info.description or ''}{only if others else ''}",
        help_behavior_hint="",
    )
    # Taken as text, so that None can mean "not given" while "none" is still a value.
    kind = list[int] | None if is_list else str | None
    return name, Annotated[kind, argument, tyro.conf.DisallowNone], field(default=None)


def hyperparameters(entries: Mapping[str, Entry]) -> Any:
    """A class with a flag for each setting of these agents."""
    settings = _settings(entries)
    flags = [_flag(name, *about) for name, about in settings.items()]
    about = {"__doc__": "What is not given comes from the preset.", "settings": settings}
    return make_dataclass("Hyperparameters", flags, namespace=about, frozen=True)


def settings_from(flags: Any) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for name, text in vars(flags).items():
        if text is None:
            continue
        kind: Any = flags.settings[name][0].annotation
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
