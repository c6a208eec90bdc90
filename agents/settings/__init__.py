"""Every agent's hyper-parameters, with their defaults and valid ranges.

They are kept apart from the agents so that commands can list and check them without TensorFlow.
"""

from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from agents.errors import InputError, invalid, require_memory, unknown


def _whole(value: Any) -> Any:
    """People write a million as 1e6."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


Count = Annotated[int, Field(ge=1, le=10**15), BeforeValidator(_whole)]
Natural = Annotated[int, Field(ge=0, lt=2**63)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Fraction = Annotated[float, Field(ge=0, le=1)]


def _plain(value: Any) -> Any:
    """NumPy values and tuples as JSON would hold them, so that strict checks accept them."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return [_plain(item) for item in value] if isinstance(value, tuple | list) else value


class Checked(BaseModel):
    """Named values that refuse an unknown key, a wrong type and a value out of range."""

    model_config = ConfigDict(
        frozen=True,
        strict=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @classmethod
    def check(cls, values: Any) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise invalid(error) from None

    @model_validator(mode="before")
    @classmethod
    def _complete(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        completed = {}
        for key, value in values.items():
            if key not in cls.model_fields:
                raise unknown("setting", str(key), cls.model_fields)
            default = cls.model_fields[key].default
            # A group that is given in part keeps the rest of this class's default for it.
            if isinstance(default, Checked) and isinstance(value, Mapping):
                value = {**default.model_dump(), **value}
            completed[key] = _plain(value)
        return completed


class Network(Checked):
    """The arguments of `build_network` that a user chooses."""

    hidden_sizes: Annotated[list[Count], Field(max_length=100)] = [64, 64]
    """Units in each hidden layer."""
    activation: str = "tanh"
    """The hidden layers' Keras activation."""
    learning_rate: NonNegative = 1e-3
    """Adam's step size."""
    output_gain: Positive = 1.0
    """Multiplies the last layer's initial weights. A small gain starts a policy near uniform."""
    input_size: Count | None = None
    """The observation's size. It is read from the environment, so this is only checked."""


class Critic(Network):
    loss: str = "mse"
    """The Keras loss between the critic's targets and its outputs."""
    output_activation: str | None = None
    """A Keras activation for the critic's output."""


NO_ACTOR: tuple[str, ...] = ("actor_kwargs", "entropy_bonus", "initial_std")
NO_NETWORKS: tuple[str, ...] = (
    *NO_ACTOR,
    "critic_kwargs",
    "normalize_observations",
    "normalize_rewards",
    "max_grad_norm",
)


class Settings(Checked):
    """What every agent takes."""

    # What an agent cannot work with. None stands for every space that can be flattened or sampled.
    observation_kinds: ClassVar[tuple[str, ...] | None] = None
    action_kinds: ClassVar[tuple[str, ...] | None] = None
    unused: ClassVar[tuple[str, ...]] = ()  # settings that would change nothing, and so are refused

    actor_kwargs: Network = Network(output_gain=0.01)
    critic_kwargs: Critic = Critic()
    gamma: Fraction = 0.99
    """The discount."""
    bootstrap_time_limit: bool = True
    """Go on estimating the future when a time limit cuts an episode. The notes' listing doesn't."""
    entropy_bonus: NonNegative = 0.0
    """The weight of the policy's entropy in the actor's objective."""
    initial_std: Positive = 1.0
    """A Gaussian policy's first standard deviation, in half-widths of a bounded action's range."""
    normalize_observations: bool = False
    """Standardise the networks' inputs by their running mean and variance."""
    normalize_rewards: bool = False
    """Learn from rewards divided by the running root mean square of the discounted return."""
    max_grad_norm: Positive | None = None
    """Clip each network's gradient to this global norm."""
    decay_steps: Count | None = None
    """Lower the step sizes linearly to zero over this many steps. Later ones use a tenth."""

    @model_validator(mode="after")
    def _all_apply(self) -> Self:
        for name in self.unused:
            if getattr(self, name) != type(self).model_fields[name].default:
                hint = "; its one network is the critic" * (self.unused == NO_ACTOR)
                raise InputError(f"{name} does not apply to this agent{hint}")
        return self

    @property
    def batch(self) -> tuple[int | None, int]:
        """What one update wants: (steps from each environment, environments).

        None for the steps means one whole episode from each.
        """
        raise NotImplementedError

    def require_room(self, inputs: int, outputs: int, episode_steps: int = 1) -> None:
        """Refuse networks and batches that cannot fit in this machine's memory."""
        n_steps, envs = self.batch
        steps = (n_steps or episode_steps) * envs
        steps += self._replayed_steps()
        weights, per_step = 0, 8 * (inputs + outputs + 2)
        for network in self.actor_kwargs, self.critic_kwargs:
            weights += sum(a * b for a, b in pairwise([inputs, *network.hidden_sizes, outputs]))
            per_step += 3 * sum(network.hidden_sizes)
        # Each weight has a gradient and two Adam moments, and is copied when it is saved.
        size = 4 * (8 * weights + per_step * steps)
        require_memory(size, f"{weights:,} weights and batches of {steps:,} steps")

    def _replayed_steps(self) -> int:
        return 0


class StepSettings(Settings):
    """What the agents that update after a fixed number of steps take."""

    n_steps: Count = 1
    """Steps from each environment between updates."""
    envs: Count = 1
    """Environments stepped together. `learn` gathers n_steps x envs steps from its one."""

    @property
    def batch(self) -> tuple[int | None, int]:
        return self.n_steps, self.envs


class A2CSettings(StepSettings):
    """The defaults are the chapter's."""

    actor_kwargs: Network = Network(hidden_sizes=[100], activation="relu", learning_rate=1e-4)
    critic_kwargs: Critic = Critic(hidden_sizes=[100], activation="relu", learning_rate=2e-4)
    accumulate_discount: bool = True
    """Weight the actor's loss by I = gamma ** t, as the chapter does."""
    gae_lambda: Fraction = 1.0
    """Mixes the targets within a rollout: 1 is the n-step return and 0 the one-step return."""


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
    actor_kwargs: Network = Network(output_gain=0.01, learning_rate=3e-4)
    critic_kwargs: Critic = Critic(activation="relu")  # tanh is slow to reach unscaled returns
    n_steps: Count = 8
    """Steps from each environment between updates."""
    critic_epochs: Count = 4
    """SARSA and TD(0) steps on each batch, before the actor's one step."""


class ReinforceSettings(Settings):
    actor_kwargs: Network = Network(output_gain=0.01, learning_rate=2e-3)
    critic_kwargs: Critic = Critic(learning_rate=3e-3)
    reward_to_go: bool = True
    """Credit an action with the rewards that follow it, not with its whole trajectory's."""
    baseline: Literal["none", "constant", "value"] | float = "value"
    """none, constant (earlier updates' average), value (V(s), from the returns) or a number."""
    episodes_per_update: Count = 1
    """N, the number of episodes behind each gradient."""
    critic_epochs: Count = 5
    """Gradient steps on V(s) in each update."""

    @property
    def batch(self) -> tuple[int | None, int]:
        return None, self.episodes_per_update


class SurrogateSettings(StepSettings):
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


class PPOSettings(SurrogateSettings):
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


class TRPOSettings(NaturalSettings):
    backtracks: Count = 10
    """The most step sizes that the line search tries."""
    backtrack_factor: Annotated[float, Field(gt=0, lt=1)] = 0.8
    """Each try's step, as a share of the one before."""


class EpsilonSettings(StepSettings):
    """What the agents that mostly take the action of highest value take."""

    action_kinds = ("Discrete",)
    unused = NO_ACTOR

    final_epsilon: Fraction = 0.05
    """The share of actions that are random, once it has fallen from 1."""
    exploration_steps: Count = 5000
    """The steps over which epsilon falls."""


class ReplaySettings(StepSettings):
    """What the agents that learn from a replay buffer take."""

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
    """The share of the way to its network that a target network moves. 1 copies it."""
    target_every: Count = 1
    """Gradient steps between moves of the target networks."""

    @model_validator(mode="after")
    def _holds_a_rollout(self) -> Self:
        if self.buffer_size < (steps := self.n_steps * self.envs):
            raise InputError(f"buffer_size should be at least n_steps x envs, {steps:,}")
        return self

    def require_room(self, inputs: int, outputs: int, episode_steps: int = 1) -> None:
        super().require_room(inputs, outputs, episode_steps)
        # Saving copies the buffer, and so does starting a study's next seed.
        size = 3 * 4 * self.buffer_size * (2 * inputs + outputs + 4)
        require_memory(size, f"a buffer_size of {self.buffer_size:,}")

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

    actor_kwargs: Network = Network(activation="relu", output_gain=0.01)
    entropy_bonus: NonNegative = 0.2
    """The temperature alpha, at first."""
    temperature_rate: NonNegative = 1e-3
    """The step size of log alpha, which adapts to hold the entropy at its target. 0 fixes it."""
    target_entropy: float | None = None
    """By default 0.3 log(choices), or for a Box -1 for each number, with its range as [-1, 1]."""


class TableSettings(StepSettings):
    """What the agents that keep a table of values take."""

    observation_kinds = ("Discrete",)
    action_kinds = ("Discrete",)
    unused = NO_NETWORKS

    step_size: Annotated[float, Field(gt=0, le=1)] = 0.1
    """alpha: the share of the TD error by which a table's entry moves."""


class QTableSettings(TableSettings, EpsilonSettings):
    final_epsilon: Fraction = 0.1
    """The share of actions that are random, once it has fallen from 1."""


class DynaSettings(QTableSettings):
    planning_steps: Annotated[Natural, Field(le=10**6)] = 10
    """Steps that are imagined after each real one."""
    outcomes: Count = 100
    """The latest outcomes of each state and action that the model keeps. 1 suits a sure world."""

    def require_room(self, inputs: int, outputs: int, episode_steps: int = 1) -> None:
        super().require_room(inputs, outputs, episode_steps)
        size = 3 * 12 * inputs * outputs * self.outcomes
        require_memory(size, f"a model that keeps {self.outcomes:,} outcomes")
