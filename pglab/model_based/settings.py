"""The model-based agents' hyper-parameters. Like the others, they need no TensorFlow."""

from typing import Annotated

from pydantic import Field

from agents.errors import require_memory
from agents.settings import (
    NO_NETWORKS,
    Count,
    Critic,
    EpsilonSettings,
    Network,
    NonNegative,
    Positive,
    Sizes,
    StepSettings,
)


class ModelSettings(StepSettings):
    heeds_masks = "never"

    model: str | None = None
    """The ID of the ported task whose dynamics the agent knows. By default, the environment's."""


class FittedValueSettings(ModelSettings, EpsilonSettings):
    critic_kwargs: Critic = Critic(activation="relu", learning_rate=2e-3)
    n_steps: Count = 64
    """Steps from each environment between updates."""
    critic_epochs: Count = 4
    """Gradient steps towards each set of targets."""


class BeamSettings(ModelSettings):
    action_kinds = ("Discrete",)
    unused = (*NO_NETWORKS, "gamma", "bootstrap_time_limit")

    width: Annotated[Count, Field(le=1_000_000)] = 4000
    """The states that the search keeps at each depth."""
    resolution: Annotated[float, Field(ge=1e-6)] = 0.2
    """States that are in the same cube of this size count as one."""

    def require_room(self, sizes: Sizes, episode_steps: int = 1) -> None:
        require_memory(4 * 500 * self.width * (sizes.inputs + 2), f"a beam of width {self.width:,}")


class GuidedSettings(ModelSettings):
    action_kinds = ("bounded Box",)
    unused = ("critic_kwargs", "entropy_bonus", "normalize_rewards", "bootstrap_time_limit")

    actor_kwargs: Network = Network(learning_rate=3e-3, output_gain=0.1)
    initial_std: Positive = 0.3
    """The policy's standard deviation, in half-widths of the action's range. It stays fixed."""
    n_steps: Count = 64
    """Steps from each environment between updates. A teacher starts from each of them."""
    horizon: Annotated[Count, Field(ge=2, le=10_000)] = 60
    """The steps that a teacher plans. The first half are taught."""
    ilqr_iterations: Count = 2
    """How often a teacher linearises the model and solves."""
    max_kl: Positive = 3.0
    """The most KL between a teacher and the policy, as the mean over its steps."""
    epochs: Count = 30
    """Gradient steps on the teachers' actions."""
    state_noise: NonNegative = 0.05
    """The spread of the states, around a teacher's own, at which it is asked what to do."""

    def _replayed_steps(self) -> int:
        return self.n_steps * self.envs * self.horizon * 2
