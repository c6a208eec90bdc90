"""A task's identity: what can be read off an environment that tells it from another."""

import dataclasses
import hashlib
import inspect
import json
import math
from collections.abc import Mapping, Set
from enum import Enum
from pathlib import PurePath
from typing import Any, Self

import gymnasium as gym
import numpy as np

from agents.experience.space_json import describe
from agents.settings import Checked
from pglab.envs.making import Env, layers, time_limit
from pglab.envs.vectors import FirstMember

# These change no observation and no reward. The time limit has a field of its own.
_NEUTRAL_WRAPPERS = {
    "HumanRendering",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "RenderCollection",
    "TimeLimit",
}
_NEUTRAL_ARGUMENTS = {
    "self",
    "env",
    "vector",
    "render_mode",
    "disable_env_checker",
    "max_episode_steps",
}
_LONGEST_VALUE = 200  # characters of JSON; a longer one is kept as its digest
_DEEPEST_VALUE = 8


class SpaceIdentity(Checked):
    text: str  # for people
    digest: str  # of the whole space, with its bounds

    @classmethod
    def of(cls, space: gym.Space[Any]) -> Self:
        return cls(text=f"{' '.join(str(space).split()):.100}", digest=_digest(describe(space)))


class Task(Checked):
    """The `task` of `config.json`. docs/formats.md describes each field."""

    observation_space: SpaceIdentity
    action_space: SpaceIdentity
    id: str | None
    arguments: dict[str, Any]
    time_limit: int | None
    env_class: str
    wrappers: list[Any]
    attributes: dict[str, Any]

    @classmethod
    def of(cls, env: Env, env_kwargs: Mapping[str, Any]) -> Self:
        """The identity of a new environment, which was made with `env_kwargs`."""
        *wrappers, core = layers(env)
        spec = core.spec
        return cls(
            observation_space=SpaceIdentity.of(env.observation_space),
            action_space=SpaceIdentity.of(env.action_space),
            id=spec.id if spec else None,
            arguments=_summaries({**env_kwargs, **(spec.kwargs if spec else {})}),
            time_limit=time_limit(env),
            env_class=core.class_name if isinstance(core, FirstMember) else type(core).__name__,
            wrappers=[
                [type(wrapper).__name__, _summaries(getattr(wrapper, "_saved_kwargs", {}))]
                for wrapper in wrappers
                if type(wrapper).__name__ not in _NEUTRAL_WRAPPERS
            ],
            attributes={
                f"{type(layer).__name__}.{name}": value
                for layer in (wrappers if spec else [*wrappers, core])
                for name, value in _kept_arguments(layer).items()
            },
        )

    def difference(self, other: "Task", guess: bool = True) -> str | None:
        """The first way in which `other` is another task, in words, or None if it is the same.

        `attributes` only suggest a difference, since one may be a port number or a log's path.
        Without `guess`, they are left out.
        """
        names = {"id": "ID", "env_class": "class", "time_limit": "time limit"}
        for field, name in (names | {"arguments": "arguments", "wrappers": "wrappers"}).items():
            own, others = getattr(self, field), getattr(other, field)
            if own != others:
                return _in_words(name, own, others)
        if spaces := space_difference(self.spaces, other.spaces):
            return spaces
        if guess and self.attributes != other.attributes:
            return _in_words("attributes", self.attributes, other.attributes)
        return None

    @property
    def spaces(self) -> list[SpaceIdentity]:
        return [self.observation_space, self.action_space]


def space_difference(own: list[SpaceIdentity], others: list[SpaceIdentity]) -> str | None:
    for name, a, b in zip(["observation space", "action space"], own, others, strict=True):
        if a.digest != b.digest:
            return f"{name} {b.text} in place of {a.text}"
    return None


def _in_words(name: str, own: Any, others: Any) -> str:
    if isinstance(own, dict):  # show only the entries that differ
        own, others = (
            {key: value for key, value in a.items() if (key, value) not in b.items()}
            for a, b in ((own, others), (others, own))
        )
    return f"{name} {others or 'none'!s:.100} in place of {own or 'none'!s:.100}"


def _kept_arguments(layer: Env) -> dict[str, Any]:
    """What a constructor was given, as far as it keeps its arguments under their own names."""
    if hasattr(layer, "_saved_kwargs"):  # a wrapper that records its arguments itself
        return {}
    names = set(inspect.signature(type(layer).__init__).parameters) - {"seed"}
    kept = {name.lstrip("_"): value for name, value in vars(layer).items()}
    return _summaries({name: kept[name] for name in sorted(names & kept.keys())})


def _summaries(values: Mapping[str, Any]) -> dict[str, Any]:
    plain = {key: _plain(value) for key, value in values.items() if key not in _NEUTRAL_ARGUMENTS}
    return {
        key: value if len(json.dumps(value)) <= _LONGEST_VALUE else _digest(value)
        for key, value in plain.items()
    }


def _plain(value: Any, depth: int = 0) -> Any:
    """`value` as JSON that is the same in every process. An object is known only by its name."""
    if isinstance(value, np.ndarray) and value.size > _LONGEST_VALUE and not value.dtype.hasobject:
        return hashlib.sha256(value.tobytes()).hexdigest()[:16]
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Enum | PurePath) or (
        isinstance(value, float) and not math.isfinite(value)
    ):
        return str(value)
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = {f.name: getattr(value, f.name, None) for f in dataclasses.fields(value)}
    if depth < _DEEPEST_VALUE:
        if isinstance(value, Mapping):
            return {str(_plain(key)): _plain(item, depth + 1) for key, item in value.items()}
        if isinstance(value, list | tuple | Set):
            items = [_plain(item, depth + 1) for item in value]
            return sorted(items, key=str) if isinstance(value, Set) else items
    return "a function" if inspect.isroutine(value) else type(value).__name__


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]
