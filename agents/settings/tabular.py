"""The settings of the agents that keep a table."""

from typing import Annotated

from pydantic import Field

from agents.errors import InputError, require_memory
from agents.settings.checked import Count, Fraction, Natural
from agents.settings.common import NO_NETWORKS, EpsilonSettings, Sizes, StepSettings


class TableSettings(StepSettings):
    """What the agents that keep a table of values take."""

    observation_kinds = ("Discrete",)
    action_kinds = ("Discrete",)
    unused = NO_NETWORKS
    heeds_masks = "if asked"

    step_size: Annotated[float, Field(gt=0, le=1)] = 0.1
    """alpha: the share of the TD error by which a table's entry moves."""

    def require_room(self, sizes: Sizes, episode_steps: int = 1) -> None:
        inputs, outputs = sizes[:2]
        # States travel as float32 numbers, which are exact up to here.
        if inputs > 2**24:
            raise InputError(f"a table has at most {2**24:,} states, not {inputs:,}")
        steps = self.n_steps * self.envs
        size = 4 * 4 * inputs * outputs + 400 * steps
        require_memory(size, f"a table of {inputs:,} states and batches of {steps:,} steps")


class QTableSettings(TableSettings, EpsilonSettings):
    final_epsilon: Fraction = 0.1
    """Epsilon, the share of actions that are random. It starts at 1 and falls to this."""


class DynaSettings(QTableSettings):
    planning_steps: Annotated[Natural, Field(le=10**6)] = 10
    """Steps that are imagined after each real one."""
    outcomes: Count = 100
    """How many results of each state and action to remember. 1 is enough if none is random."""

    def require_room(self, sizes: Sizes, episode_steps: int = 1) -> None:
        super().require_room(sizes, episode_steps)
        size = 3 * 12 * sizes.inputs * sizes.outputs * self.outcomes
        require_memory(size, f"a model that keeps {self.outcomes:,} outcomes")
