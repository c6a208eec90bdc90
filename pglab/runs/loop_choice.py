"""Which loop a run is on: the one that it asks for, or else the fastest that is valid."""

from typing import Any, Protocol

from agents.errors import InputError
from agents.subclassing.overrides import overridden
from pglab import catalogue
from pglab.catalogue import LoopName
from pglab.envs import PORTS, has_port

# The methods that each loop does without. Each is plain Python, which a faster loop cannot afford.
_OF_SINGLE_STEPS = ("decide", "learn", "remember_step", "action_for", "begin_episode")
_SKIPS = {
    "play": (),
    "vector": _OF_SINGLE_STEPS,
    "compiled": (*_OF_SINGLE_STEPS, "choose", "learn_from"),
}


class Request(Protocol):
    """The part of a config that decides it."""

    @property
    def agent(self) -> str: ...

    @property
    def env(self) -> str | None: ...

    @property
    def env_kwargs(self) -> dict[str, Any]: ...

    @property
    def loop(self) -> LoopName | None: ...


def choose_loop(config: Request) -> LoopName:
    loops = catalogue.entry(config.agent).loops
    if parent := catalogue.parent_of(config.agent):
        loops = tuple(loop for loop in loops if loop in catalogue.entry(parent).loops)
    if config.loop not in (None, *loops):
        raise InputError(
            f"{config.agent} does not run on the {config.loop} loop; use the {loops[0]} loop"
        )
    loops = tuple(loop for loop in loops if not skipped(config, loop))
    if config.loop and (methods := skipped(config, config.loop)):
        raise InputError(
            f"the {config.loop} loop would not call {methods}; use the {loops[0]} loop"
        )
    ported = has_port(config.env, config.env_kwargs)
    if config.loop == "compiled" and not ported:
        raise InputError(
            f"the compiled loop runs only {', '.join(PORTS)}, by ID and with no arguments; "
            "use the vector loop"
        )
    return config.loop or next(loop for loop in loops if ported or loop != "compiled")


def skipped(config: Request, loop: LoopName) -> str:
    """The user's own methods that a loop would not call, in words."""
    cls = catalogue.own_class(config.agent)
    own = overridden(cls, *_SKIPS[loop]) if cls else []
    return " and ".join(f"{cls.__name__}.{name}" for name in own)
