"""`list`: what there is to train."""

from dataclasses import dataclass

from pglab import catalogue
from pglab.envs import PORTS
from pglab.text import text_table


@dataclass(frozen=True)
class Listing:
    agents: dict[str, str]  # the command-line name -> the class
    presets: dict[str, dict[str, list[str]]]  # agent -> preset -> its environments
    ports: list[str]

    def __str__(self) -> str:
        rows = [
            [name, cls, catalogue.AGENTS[name].summary, ", ".join(self.presets.get(name, {}))]
            for name, cls in self.agents.items()
        ]
        return (
            f"{text_table(['agent', 'class', 'method', 'presets'], rows)}\n\n"
            "Presets: notes is the chapter as printed. tuned, the default, has sound settings for\n"
            "any environment and tuned ones for some. record is for Acrobot-v1, mujoco for any\n"
            "MuJoCo task, and atari is the default on the ALE/ games.\n\n"
            f"Ported environments, for the compiled loop:\n  " + "\n  ".join(self.ports)
        )


def listing() -> Listing:
    """The agents, their presets, and the environments that have a TensorFlow port."""
    presets = {
        agent: {preset: list(envs) for preset, envs in named.items()}
        for agent, named in catalogue.presets().items()
    }
    return Listing({name: e.class_name for name, e in catalogue.AGENTS.items()}, presets, [*PORTS])
