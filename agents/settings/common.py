"""The settings that every agent takes, and those that several families share."""

from itertools import pairwise
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from agents.errors import InputError, require_memory
from agents.settings.checked import Checked, Count, Fraction, NonNegative, Positive

# Saved settings leave out a key of these kinds if it has no value.
IF_GIVEN = Field(exclude_if=lambda value: value is None)
IF_ON = Field(exclude_if=lambda value: not value)
Body = Annotated[str | None, IF_GIVEN]  # a function's full name, or CNN
CNN = "cnn"
MEMORY_SIZE = 64


class Sizes(NamedTuple):
    """What a task asks of the machine's memory."""

    inputs: int
    outputs: int
    pixels: int = 0  # those of the inputs that are kept as bytes
    new_pixels: int = 0  # those that a step does not share with the one before


class Network(Checked):
    """The arguments of `build_network` that a user chooses."""

    hidden_sizes: Annotated[list[Count], Field(max_length=100)] = [64, 64]
    """Units in each hidden layer."""
    activation: str = "tanh"
    """The hidden layers' Keras activation."""
    learning_rate: NonNegative = 1e-3
    """Adam's step size."""
    output_gain: Positive = 1.0
    """Multiplies the last layer's random weights. A small gain starts a policy near uniform."""
    input_size: Count | None = None
    """The observation's size. It is read from the environment, so this is only checked."""
    body: Body = None
    """A function that makes the first layers, as module:name, or cnn. Hidden layers follow them."""

    # With these two, `**settings.actor_kwargs` works as it would with a dict.

    def keys(self) -> list[str]:
        return list(type(self).model_fields)

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)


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


def padded_length(steps: int) -> int:
    """The length that whole episodes are padded to: 64, or a power of two from 512.

    Compiling for a new length takes as long as thousands of steps do, so there are few of them.
    """
    return 64 if steps <= 64 else max(512, 1 << (steps - 1).bit_length())


class Settings(Checked):
    """What every agent takes."""

    # The kinds of space that the agent takes. None stands for every kind.
    observation_kinds: ClassVar[tuple[str, ...] | None] = None
    action_kinds: ClassVar[tuple[str, ...] | None] = None
    unused: ClassVar[tuple[str, ...]] = ()  # settings that would change nothing, and so are refused
    shares_body: ClassVar[bool] = False  # whether `update` takes one step on the summed losses
    has_memory: ClassVar[bool] = False  # whether `update` keeps a rollout's steps in their order
    heeds_masks: ClassVar[Literal["always", "if asked", "never"]] = "always"
    bootstraps_on_actions: ClassVar[bool] = False  # then it needs each next state's mask too
    # The agent is built around these, so they cannot be assigned afterwards.
    fixed: ClassVar[tuple[str, ...]] = (
        "actor_kwargs",
        "critic_kwargs",
        "shared_body",
        "memory",
        "memory_size",
        "initial_std",
        "normalize_observations",
        "normalize_rewards",
        "max_grad_norm",
        "n_steps",
        "envs",
        "episodes_per_update",
        "workers",
        "buffer_size",
        "final_epsilon",
        "exploration_steps",
        "outcomes",
        "model",
    )

    actor_kwargs: Network = Network(output_gain=0.01)
    critic_kwargs: Critic = Critic()
    shared_body: Body = None
    """A function that makes first layers for the actor and the critic to share, as module:name.
    For images it is cnn, the built-in one, unless a body is named; none turns that off."""
    memory: Annotated[Literal["lstm", "gru"] | None, IF_GIVEN] = None
    """A recurrent layer before the hidden layers, for a task that hides some of its state."""
    memory_size: Annotated[Count, Field(exclude_if=lambda size: size == MEMORY_SIZE)] = MEMORY_SIZE
    """The recurrent layer's units."""
    masks: Annotated[bool | None, IF_GIVEN] = None
    """Heed the environment's action masks. All but the tabular agents do by default."""
    gamma: Fraction = 0.99
    """The discount."""
    bootstrap_time_limit: bool = True
    """When a time limit cuts an episode, still add the value of the state that it reached."""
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
    """Lower the step sizes linearly to zero over this many steps. After that, use a tenth."""

    @model_validator(mode="after")
    def _all_apply(self) -> Self:
        for name in self.unused:
            if getattr(self, name) != type(self).model_fields[name].default:
                hint = "; its one network is the critic" * (self.unused == NO_ACTOR)
                raise InputError(f"{name} does not apply to this agent{hint}")
        if self.shared_body is not None and not self.shares_body:
            raise InputError(
                "shared_body does not apply to this agent, which trains its networks in separate "
                "steps; give each a body of its own, or use A2C, A3C or PPO"
            )
        if self.memory is not None and not self.has_memory:
            raise InputError("memory does not apply to this agent; use REINFORCE, A2C, A3C or PPO")
        if self.masks and self.heeds_masks == "never":
            raise InputError("masks does not apply to this agent, whose model allows every action")
        return self

    def without_effect(self, discrete_actions: bool) -> dict[str, str]:
        """The settings that the others leave with nothing to do, each with the reason."""
        idle = {"initial_std": "discrete actions have no spread"} if discrete_actions else {}
        if not discrete_actions:
            idle["masks"] = "continuous actions have no masks"
        if self.memory is None:
            idle["memory_size"] = "there is no memory; give memory=lstm or gru too"
        for name in "actor_kwargs", "critic_kwargs":
            if not getattr(self, name).hidden_sizes:
                idle[f"{name}.activation"] = "there are no hidden layers"
        return idle

    @property
    def batch(self) -> tuple[int | None, int]:
        """What one update wants: (steps from each environment, environments).

        None for the steps means one whole episode from each.
        """
        raise NotImplementedError

    @property
    def products(self) -> int:
        """The multiplications in the largest hidden layer, for one gradient's samples."""
        networks = self.actor_kwargs, self.critic_kwargs
        weights = (a * b for network in networks for a, b in pairwise(network.hidden_sizes))
        return max(weights, default=0) * self._gradient_samples()

    def _gradient_samples(self) -> int:
        n_steps, envs = self.batch
        return (n_steps or padded_length(1)) * envs

    def correlation(self, updates: int) -> float:
        """That of the exploration noise from one step to the next, after so many updates."""
        return 0.0

    @property
    def remembered(self) -> int:
        """The numbers that memory carries between steps: the actor's, and then the critic's."""
        layers = 1 if self.shared_body else 2
        return layers * {None: 0, "gru": 1, "lstm": 2}[self.memory] * self.memory_size

    def require_room(self, sizes: Sizes, episode_steps: int = 1) -> None:
        """Refuse networks and batches that cannot fit in this machine's memory."""
        n_steps, envs = self.batch
        steps = (n_steps or padded_length(episode_steps)) * envs
        steps += self._replayed_steps()
        # A step is held as a row, in a table, as a tensor, and scaled; each has two observations.
        inputs, outputs, pixels, _ = sizes
        per_step = 12 * (inputs - pixels + outputs + 2) + 6 * pixels + 24 * self.remembered
        weights = 3 * self.remembered * self.memory_size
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
    """Environments stepped together. On the play loop, one gives all n_steps x envs steps."""

    @property
    def batch(self) -> tuple[int | None, int]:
        return self.n_steps, self.envs


class EpsilonSettings(StepSettings):
    """What the agents that mostly take the action of highest value take."""

    action_kinds = ("Discrete",)
    unused = NO_ACTOR
    bootstraps_on_actions = True

    final_epsilon: Fraction = 0.05
    """Epsilon, the share of actions that are random. It starts at 1 and falls to this."""
    exploration_steps: Count = 5000
    """The steps over which epsilon falls."""
