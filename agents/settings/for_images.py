"""The settings that an agent gets by default when its observations hold images."""

from collections.abc import Mapping
from typing import Any

from agents.settings.common import CNN, Settings


def uses_cnn(settings: Mapping[str, Any]) -> bool:
    groups = [group for group in settings.values() if isinstance(group, Mapping)]
    return CNN in [settings.get("shared_body"), *(group.get("body") for group in groups)]


def with_cnn(given: Mapping[str, Any], kind: type[Settings]) -> dict[str, Any]:
    """`given`, with the built-in body for each network whose body is not named, even as None."""
    groups = [name for name in ("actor_kwargs", "critic_kwargs") if name not in kind.unused]
    values = {name: given.get(name) or {} for name in groups}
    if "shared_body" in given or not all(isinstance(v, Mapping) for v in values.values()):
        return dict(given)
    bare = [name for name in groups if "body" not in values[name]]
    if kind.shares_body and bare == groups:
        return {**given, "shared_body": CNN}
    return {**given, **{name: {**values[name], "body": CNN} for name in bare}}
