"""The flags that several verbs have, and what is done with them."""

import json as jsonlib
from pathlib import Path
from typing import Annotated, Any, Literal

from tyro.conf import Positional, arg

from agents.subclassing.names import import_body
from pglab import catalogue

Folder = Annotated[Positional[Path], arg(metavar="DIR")]
Count = Annotated[int | None, arg(metavar="N", help_behavior_hint="")]
Steps = Annotated[int | float | None, arg(metavar="N", help_behavior_hint="")]  # 1e6 is welcome
Env = Annotated[str | None, arg(metavar="ENV", help_behavior_hint="")]
Out = Annotated[Path | None, arg(metavar="PATH", help_behavior_hint="")]
Jobs = Annotated[int, arg(metavar="J")]
Address = Annotated[str | None, arg(metavar="ADDRESS", help_behavior_hint="")]
Preset = Annotated[str | None, arg(metavar="NAME", help_behavior_hint="")]
Loop = Annotated[Literal["play", "vector", "compiled"] | None, arg(help_behavior_hint="")]
Number = Annotated[int, arg(metavar="N")]
Pairs = Annotated[tuple[str, ...], arg(metavar="KEY=VALUE ...", help_behavior_hint="")]
Score = Annotated[float | None, arg(metavar="RETURN", help_behavior_hint="")]
Functions = Annotated[tuple[str, ...], arg(metavar="MODULE:FUNCTION ...", help_behavior_hint="")]
Best = Annotated[bool, arg(help="Take the agent that scored highest in training, not the latest.")]
_AGAIN = "A run's folder cannot import it by itself."
OwnAgent = Annotated[
    str | None,
    arg(
        metavar="MODULE:CLASS",
        help=f"The run's class, if it is yours. {_AGAIN}",
        help_behavior_hint="",
    ),
]
OwnBodies = Annotated[
    tuple[str, ...],
    arg(
        metavar="MODULE:NAME ...",
        help=f"Each body that the run has. {_AGAIN}",
        help_behavior_hint="",
    ),
]


def import_own(agent: str | None, bodies: tuple[str, ...]) -> None:
    if agent is not None:
        catalogue.entry(catalogue.name_for(agent))
    for body in bodies:
        import_body(body)


def functions_from(names: tuple[str, ...]) -> list[str] | None:
    return [] if names == ("none",) else list(names) or None


def show(result: Any, as_json: bool) -> None:
    print(jsonlib.dumps(result.to_dict()) if as_json else result)
