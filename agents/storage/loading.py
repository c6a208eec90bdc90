"""Opening a saved agent. Nothing in the file is executed, and nothing that it names is imported."""

from typing import Any

from agents import a2c, a3c, actor_critic, npg, ppo, reinforce, trpo
from agents.base import Agent
from agents.errors import InputError
from agents.experience import space_json
from agents.experience.spaces import Spaces
from agents.off_policy import ddpg, dqn, sac
from agents.storage import archive
from agents.storage.migrations import settings_from_format_1
from agents.subclassing.construction import rebuild
from agents.subclassing.names import DEFINED, among
from agents.subclassing.overrides import is_the_librarys
from agents.tabular import dyna, q_learning, sarsa, td

# Importing these defines the library's own classes.
_ALGORITHMS = (reinforce, actor_critic, a2c, a3c, ppo, npg, trpo, dqn, ddpg, sac)
_TABLES = (td, sarsa, q_learning, dyna)


def agent_class(name: str) -> type[Agent]:
    """A class that this process has, by `module:Name`. A bare name means the library's first."""
    if ":" in name:
        cls = among(name, DEFINED)
    else:
        namesakes = [cls for cls in reversed(DEFINED) if cls.__name__ == name]
        cls = next(iter([*filter(is_the_librarys, namesakes), *namesakes]), None)
    if cls is None:
        raise InputError(
            f"there is no agent class {name!r:.80}; import or define it first, "
            "or on the command line name it as --agent module:Class"
        )
    found: type[Agent] = cls
    return found


def load(path: archive.StrPath, **arguments: Any) -> Agent:
    """Open an agent that `save` wrote. `arguments` are for a subclass's own `__init__`."""
    header, arrays = archive.read(path)
    with archive.reading(path):
        cls, settings = agent_class(header["class"]), header["settings"]
        if header["format"] == 1:
            settings = settings_from_format_1(settings, arrays)
        for name in set(header.get("unsaved_arguments", [])) - set(arguments):
            raise InputError(
                f"{cls.__name__} was given a {name} that a file cannot hold; "
                f"give it again, as agents.load(path, {name}=...)"
            )
        spaces = Spaces(
            *(space_json.rebuild(header[key]) for key in ("observation_space", "action_space"))
        )
        arguments = {**header.get("arguments", {}), **arguments}
        agent: Agent = rebuild(cls, spaces, settings, header["seed"], arguments)
        agent.restore(header, arrays)
    return agent
