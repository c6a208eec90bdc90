"""Every agent's hyper-parameters, with their defaults and valid ranges.

They are kept apart from the agents so that commands can list and check them without TensorFlow.
"""

from collections.abc import Mapping
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from agents.errors import invalid, unknown

Count = Annotated[int, Field(ge=1, le=10**15)]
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
        frozen=True, strict=True, allow_inf_nan=False, protected_namespaces=(), defer_build=True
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


class Settings(Checked):
    """What every agent takes."""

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
    """Lower the step sizes linearly, to zero at this many environment steps."""

    @property
    def batch(self) -> tuple[int | None, int]:
        """What one update wants: (steps from each environment, environments).

        None for the steps means one whole episode from each.
        """
        raise NotImplementedError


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
