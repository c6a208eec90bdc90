"""The settings of the notes' methods."""

import math
from typing import Annotated, Literal

from pydantic import Field

from agents.settings.checked import Count, Fraction, NonNegative, Positive
from agents.settings.common import IF_GIVEN, IF_ON, Critic, Network, Settings, StepSettings


class ExploringSettings(StepSettings):
    """What A2C, A3C, PPO, NPG and TRPO take."""

    noise_correlation: Annotated[float, Field(ge=0, lt=1), IF_ON] = 0.0
    """How closely each step's exploration noise follows the last one's, an extension.
    0.9 finds goals that take a steady push. Tests of the agent use independent noise."""
    correlation_steps: Annotated[Count | None, IF_GIVEN] = None
    """The steps over which that correlation, which biases the gradient, falls to zero."""

    def correlation(self, updates: int) -> float:
        steps = updates * self.n_steps * self.envs
        return self.noise_correlation * max(0.0, 1.0 - steps / (self.correlation_steps or math.inf))

    def without_effect(self, discrete_actions: bool) -> dict[str, str]:
        idle = super().without_effect(discrete_actions)
        if not self.noise_correlation:
            idle["correlation_steps"] = "noise_correlation is 0"
        return idle


class A2CSettings(ExploringSettings):
    """The defaults are the chapter's."""

    shares_body = has_memory = True

    actor_kwargs: Network = Network(hidden_sizes=[100], activation="relu", learning_rate=1e-4)
    critic_kwargs: Critic = Critic(hidden_sizes=[100], activation="relu", learning_rate=2e-4)
    accumulate_discount: bool = True
    """Weight the actor's loss by I = gamma ** t, as the chapter does."""
    gae_lambda: Fraction = 1.0
    """Mixes the targets within a rollout: 1 is the n-step return and 0 the one-step return."""

    def without_effect(self, discrete_actions: bool) -> dict[str, str]:
        idle = super().without_effect(discrete_actions)
        if self.batch == (1, 1):
            idle["gae_lambda"] = "a rollout of one step has only the one-step return"
        return idle


class A3CSettings(A2CSettings):
    actor_kwargs: Network = Network(output_gain=0.01, learning_rate=5e-4)
    critic_kwargs: Critic = Critic()
    n_steps: Count = 20
    """Steps that a worker takes between pushes."""
    envs: Annotated[int, Field(ge=1, le=1)] = 1
    """Always 1: each worker has one environment."""
    workers: Annotated[int, Field(ge=1, le=256)] = 4
    """Workers that `pglab.train` starts: threads, or shared out among its jobs or a cluster."""
    accumulate_discount: bool = False
    """Weight the actor's loss by I = gamma ** t, as the chapter's A2C does."""


class ActorCriticSettings(StepSettings):
    bootstraps_on_actions = True

    actor_kwargs: Network = Network(output_gain=0.01, learning_rate=3e-4)
    critic_kwargs: Critic = Critic(activation="relu")  # tanh is slow to reach unscaled returns
    n_steps: Count = 8
    """Steps from each environment between updates."""
    critic_epochs: Count = 4
    """SARSA and TD(0) steps on each batch, before the actor's one step."""


class ReinforceSettings(Settings):
    has_memory = True

    actor_kwargs: Network = Network(output_gain=0.01, learning_rate=2e-3)
    critic_kwargs: Critic = Critic(learning_rate=3e-3)
    reward_to_go: bool = True
    """Credit an action with the rewards that follow it, not with its whole trajectory's."""
    baseline: Literal["none", "constant", "value"] | float = "value"
    """What to subtract from returns: none, constant (their past mean), value (V) or a number."""
    episodes_per_update: Count = 1
    """N, the number of episodes behind each gradient."""
    critic_epochs: Count = 5
    """Gradient steps on V(s) in each update."""

    @property
    def batch(self) -> tuple[int | None, int]:
        return None, self.episodes_per_update

    def without_effect(self, discrete_actions: bool) -> dict[str, str]:
        idle = super().without_effect(discrete_actions)
        if self.baseline != "value":
            of_the_critic = "critic_kwargs", "critic_epochs", "bootstrap_time_limit"
            idle |= dict.fromkeys(of_the_critic, "only the baseline 'value' uses a critic")
        return idle


class SurrogateSettings(ExploringSettings):
    """What the agents that improve an importance-sampled objective take."""

    n_steps: Count = 512
    """Steps from each environment between updates."""
    epochs: Count = 10
    """Passes over each rollout."""
    minibatch_size: Count = 64
    """The most samples in one gradient step. A rollout is cut into equal parts."""
    gae_lambda: Fraction = 0.95
    """Generalised advantage estimation, an extension. 1 gives the notes' reward-to-go minus V."""
    normalize_advantages: bool = True
    """Standardise each rollout's advantages, an extension."""
    refresh_advantages: Annotated[bool, IF_ON] = False
    """Work out the returns and advantages again in each epoch, as V improves, an extension."""

    def without_effect(self, discrete_actions: bool) -> dict[str, str]:
        idle = super().without_effect(discrete_actions)
        if self.epochs == 1:
            idle["refresh_advantages"] = "there is only one epoch"
        return idle

    def _gradient_samples(self) -> int:
        return min(self.minibatch_size, super()._gradient_samples())


class PPOSettings(SurrogateSettings):
    shares_body = has_memory = True

    actor_kwargs: Network = Network(output_gain=0.01, learning_rate=3e-4)
    critic_kwargs: Critic = Critic(activation="relu")  # tanh is slow to reach unscaled returns
    epochs: Count = 4
    """Passes over each rollout."""
    beta: NonNegative = 1.0
    """The KL penalty's weight, at first."""
    kl_target: Positive | None = 0.005
    """Halve or double beta to keep each update's KL near this. None keeps beta fixed."""
    clip: Positive | None = None
    """Clip the ratio to 1 +- this instead of penalising KL, an extension. 0.2 is usual."""
    sequence_steps: Annotated[Count | None, IF_GIVEN] = None
    """With memory, the least steps in a sequence that is learnt from. By default, a minibatch."""

    def without_effect(self, discrete_actions: bool) -> dict[str, str]:
        idle = super().without_effect(discrete_actions)
        if self.memory is None:
            idle["sequence_steps"] = "there is no memory"
        if self.clip is not None:
            idle |= dict.fromkeys(("beta", "kl_target"), "clip takes the place of the KL penalty")
        return idle


class NaturalSettings(SurrogateSettings):
    """The actor takes no Adam steps: `max_kl` sizes its step. `epochs` are the critic's."""

    n_steps: Count = 1024
    """Steps from each environment between updates."""
    max_kl: Positive = 0.01
    """delta: the mean KL between the old policy and the new."""
    cg_iterations: Count = 10
    """Conjugate-gradient iterations for the natural gradient."""
    damping: NonNegative = 0.1
    """Added to the Fisher matrix's diagonal."""

    def without_effect(self, discrete_actions: bool) -> dict[str, str]:
        idle = {"actor_kwargs.learning_rate": "max_kl sets the size of the actor's step"}
        return super().without_effect(discrete_actions) | idle


class TRPOSettings(NaturalSettings):
    backtracks: Count = 10
    """The most step sizes that the line search tries."""
    backtrack_factor: Annotated[float, Field(gt=0, lt=1)] = 0.8
    """Each try's step, as a share of the one before."""

    def without_effect(self, discrete_actions: bool) -> dict[str, str]:
        idle = super().without_effect(discrete_actions)
        if self.backtracks == 1:
            idle["backtrack_factor"] = "with backtracks=1 there is no second try"
        return idle
