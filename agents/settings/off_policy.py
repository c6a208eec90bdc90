"""The settings of DQN, DDPG and SAC."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from agents.errors import InputError, require_memory
from agents.settings.checked import Count, NonNegative, Positive
from agents.settings.common import Critic, EpsilonSettings, Network, Settings, Sizes, StepSettings


class ReplaySettings(StepSettings):
    """What the agents that learn from a replay buffer take."""

    bootstraps_on_actions = True

    critic_kwargs: Critic = Critic(activation="relu")
    buffer_size: Annotated[Count, Field(lt=2**31)] = 100_000
    """The latest steps that are kept for replay."""
    batch_size: Count = 128
    """Replayed steps behind each gradient."""
    gradient_steps: Count = 1
    """Gradient steps in each update."""
    learning_starts: Count = 500
    """Steps that are gathered before the first gradient step."""
    tau: Annotated[float, Field(gt=0, le=1)] = 0.01
    """How far a target network moves towards the trained one: 0.01 is 1%, and 1 is a copy."""
    target_every: Count = 1
    """Gradient steps between moves of the target networks."""

    @model_validator(mode="after")
    def _holds_a_rollout(self) -> Self:
        if self.buffer_size < (steps := self.n_steps * self.envs):
            raise InputError(f"buffer_size should be at least n_steps x envs, {steps:,}")
        return self

    def require_room(self, sizes: Sizes, episode_steps: int = 1) -> None:
        super().require_room(sizes, episode_steps)
        # Saving copies the buffer, and so does starting a study's next seed.
        numbers = 2 * (sizes.inputs - sizes.pixels) + sizes.outputs + 4
        size = 3 * self.buffer_size * (4 * numbers + sizes.new_pixels)
        require_memory(size, f"a buffer_size of {self.buffer_size:,}")

    def _gradient_samples(self) -> int:
        return self.batch_size

    def _replayed_steps(self) -> int:
        return self.batch_size * self.gradient_steps


class DQNSettings(ReplaySettings, EpsilonSettings):
    double: bool = True
    """Let the network choose the next action, and the target network value it, an extension."""


class DDPGSettings(ReplaySettings):
    action_kinds = ("bounded Box",)
    unused = ("entropy_bonus",)

    actor_kwargs: Network = Network(activation="relu", output_gain=0.01)
    initial_std: Positive = 0.2
    """The exploration noise's standard deviation, in half-widths of the action's range."""
    saturation_penalty: NonNegative = 1e-3
    """The weight of a loss that keeps the input of the actor's tanh from growing far past 2."""


class SACSettings(ReplaySettings):
    action_kinds = ("Discrete", "bounded Box")
    fixed = (*Settings.fixed, "entropy_bonus")  # it is only where `agent.alpha` starts

    actor_kwargs: Network = Network(activation="relu", output_gain=0.01)
    entropy_bonus: NonNegative = 0.2
    """The temperature alpha, at first."""
    temperature_rate: NonNegative = 1e-3
    """The step size of log alpha, which adapts to hold the entropy at its target. 0 fixes it."""
    target_entropy: float | None = None
    """The entropy to hold: by default 0.3 log(choices), or -1 for each number in a Box action."""

    def without_effect(self, discrete_actions: bool) -> dict[str, str]:
        idle = super().without_effect(discrete_actions)
        if not self.temperature_rate:
            idle["target_entropy"] = "with temperature_rate=0 the temperature does not adapt"
        return idle
