"""The TensorFlow half of every agent: its networks, its policy, and the frame around `update`."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from agents.errors import InputError
from agents.experience.rollout import Layout, PerEnv, Rollout
from agents.experience.spaces import (
    Choices,
    Observations,
    Reals,
    Spaces,
    action_codec,
    require_kinds,
)
from agents.formulas import mean
from agents.networks.functions import lookup, through
from agents.networks.heads import EpsilonGreedy, Means, Probabilities
from agents.networks.scaling import ReturnUnits, Standardize, scale_rewards
from agents.settings import EpsilonSettings, Settings

Diagnostics = dict[str, tf.Tensor]
MAX_DIAGNOSTICS = 12


class Learner:
    """Works on batches of tensors, so that all of it can run inside a compiled loop."""

    def __init__(self, spaces: Spaces, settings: Settings, seed: int) -> None:
        if keras.backend.backend() != "tensorflow":
            raise InputError("the agents need Keras on TensorFlow: set KERAS_BACKEND=tensorflow")
        self.settings, self.seed = settings, seed
        self.observation_space, self.action_space = spaces.observation_space, spaces.action_space
        self.observations = Observations(self.observation_space)
        self.actions = action_codec(self.action_space)
        require_kinds(settings, spaces)
        self.layout = Layout(self.observations.size, self.actions.size)
        settings.require_room(self.observations.size, self.actions.output_size)

        # No global random state is used, so agents cannot disturb each other.
        # Spawned, or it would repeat the stream of an environment reset with the same seed.
        self.rng = np.random.default_rng(seed).spawn(1)[0]  # for weights, and `decide`'s noise
        self.generator = tf.random.Generator.from_seed(self._new_seed())  # draws within a graph

        self.variables: dict[str, Any] = {"generator": self.generator.state}  # all that is saved
        self.filled: dict[str, tf.Variable] = {}  # for a variable that fills up, its rows in use
        self.networks: dict[str, keras.Model] = {}
        self.diagnostic_names: list[str] = []  # known after the first update
        self.per_env: list[PerEnv] = []
        self._learning_rates: dict[str, float] = {}
        self._steps = self.add_variable("steps", np.float64(0))
        self._running_return = self.add_per_env("running_return", 0.0)

        self.input_scale = self.return_units = None
        if settings.normalize_observations:
            self.input_scale = Standardize(self.observations.size, dtype="float32")
        if settings.normalize_rewards:
            self.return_units = ReturnUnits(1, dtype="float32")
        self.build_networks()

    # These are compiled into the update, so putting others in their place would change nothing.

    @property
    def actor_net(self) -> keras.Model:
        return self._network("actor")

    @property
    def critic_net(self) -> keras.Model:
        return self._network("critic")

    @property
    def gamma(self) -> float:
        return self.settings.gamma

    # What an algorithm provides

    def build_networks(self) -> None:
        """Make `actor_net` and `critic_net`: by default, a stochastic policy and V."""
        if isinstance(self.actions, Choices):
            self.build_actor(Probabilities(self.actions.counts, dtype="float32"))
        else:
            self.build_actor(Means.over(self.actions, self.settings.initial_std))
        self.build_critic("critic")

    def build(self) -> None:
        """Make whatever the algorithm keeps besides `actor_net` and `critic_net`."""

    def update(self, rollout: Rollout) -> Diagnostics:
        """Learn from a rollout. All of an algorithm's maths is here."""
        raise NotImplementedError

    # What an algorithm is built from

    def build_network(
        self,
        hidden_sizes: Sequence[int],
        output_size: int,
        input_size: int | None = None,
        activation: Any = "relu",
        output_activation: Any = None,
        loss: Any = "mse",
        learning_rate: float = 0.01,
        output_gain: float = 1.0,
    ) -> keras.Sequential:
        """A compiled multilayer perceptron with Glorot weights, and Adam as its `optimizer`."""

        def dense(units: int, function: Any, gain: float) -> keras.layers.Dense:
            glorot = keras.initializers.VarianceScaling(
                gain**2, "fan_avg", "uniform", seed=self._new_seed()
            )
            function = lookup("activation", function)
            return keras.layers.Dense(
                int(units), function, kernel_initializer=glorot, dtype="float32"
            )

        size = input_size or self.observations.size
        layers = [keras.Input((size,), dtype="float32")]
        if self.input_scale is not None and size >= self.observations.size:
            layers.append(self.input_scale)
        layers += [dense(units, activation, 1.0) for units in hidden_sizes]
        if isinstance(output_activation, keras.layers.Layer):
            layers += [dense(output_size, None, output_gain), output_activation]
        else:
            layers.append(dense(output_size, output_activation, output_gain))
        model = keras.Sequential(layers)
        optimizer = keras.optimizers.Adam(
            float(learning_rate), global_clipnorm=self.settings.max_grad_norm
        )
        model.compile(optimizer=optimizer, loss=lookup("loss", loss), auto_scale_loss=False)
        return model

    def build_actor(self, head: keras.layers.Layer, outputs: int | None = None) -> keras.Model:
        """`head` is the last layer, whose `distribution` turns the outputs into a policy."""
        kwargs = self.settings.actor_kwargs.model_dump()
        kwargs["input_size"] = self._input_size(kwargs)
        network = self.build_network(
            output_size=outputs or self.actions.output_size,
            output_activation=head,
            loss="categorical_crossentropy",
            **kwargs,
        )
        if network.layers[-1] is not head:
            raise InputError("build_network must add a layer given as output_activation last")
        return self.add_network("actor", network)

    def build_greedy_actor(self, settings: EpsilonSettings) -> EpsilonGreedy:
        """An actor with no weights of its own: the critic's Q, then an epsilon-greedy choice."""
        head = EpsilonGreedy.of(settings)
        inputs = keras.Input((self.observations.size,), dtype="float32")
        self.add_network("actor", keras.Sequential([inputs, *self.critic_net.layers, head]))
        return head

    def build_critic(self, name: str, extra_inputs: int = 0, outputs: int = 1) -> keras.Model:
        kwargs = self.settings.critic_kwargs.model_dump()
        kwargs["input_size"] = self._input_size(kwargs) + extra_inputs
        network = self.build_network(output_size=outputs, **kwargs)
        if self.return_units is not None:
            network.add(self.return_units)
        return self.add_network(name, network)

    def add_network(self, name: str, network: keras.Model) -> keras.Model:
        """Have a network and its optimiser saved, reset and decayed with the agent."""
        self.networks[name], groups = network, {"weights": network.weights}
        if network.compiled:
            network.optimizer.build(network.trainable_variables)
            self._learning_rates[name] = float(network.optimizer.learning_rate)
            groups["optimizer"] = network.optimizer.variables
        for kind, group in groups.items():
            self.variables |= {f"{name}/{kind}/{i}": variable for i, variable in enumerate(group)}
        return network

    def add_variable(self, name: str, value: Any) -> tf.Variable:
        """A variable that is saved and reset with the agent."""
        self.variables[name] = tf.Variable(value, trainable=False)
        return self.variables[name]

    def add_per_env(self, name: str, initial: float) -> PerEnv:
        self.per_env.append(PerEnv(self.settings.batch[1], initial))
        self.variables[name] = self.per_env[-1].variable
        return self.per_env[-1]

    def policy(self, x: tf.Tensor, network: keras.Model | None = None) -> Any:
        """pi(. | x), such as a `Categorical` or a `Gaussian`, from the actor's outputs."""
        *body, head = (self.actor_net if network is None else network).layers
        return head.distribution(through(body, x))

    def value(self, x: tf.Tensor, network: keras.Model | None = None) -> tf.Tensor:
        """V(x), [...] for x of [..., size], in the units of the rewards that `update` sees."""
        return self.values(x, network)[..., 0]

    def values(self, x: tf.Tensor, network: keras.Model | None = None) -> tf.Tensor:
        """All of a critic's outputs, such as Q(x, a) for each a, in the same units."""
        layers = (self.critic_net if network is None else network).layers
        return through([layer for layer in layers if layer is not self.return_units], x)

    def q_inputs(self, x: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
        """The observation, then the action: one-hot, or as the environment got it, in [-1, 1]."""
        codec = self.actions
        if isinstance(codec, Reals):
            clipped = tf.clip_by_value(actions, codec.low, codec.high)
            return tf.concat([x, (clipped - codec.centre) / codec.radius], axis=-1)
        parts = zip(tf.unstack(tf.cast(actions, tf.int32), axis=-1), codec.counts, strict=True)
        return tf.concat([x, *(tf.one_hot(part, count) for part, count in parts)], axis=-1)

    def critic_loss(
        self, targets: tf.Tensor, values: tf.Tensor, weights: tf.Tensor | None = None
    ) -> tf.Tensor:
        """The loss that the critic was compiled with: by default, the mean squared error."""
        return mean(self.critic_net.loss(targets[..., None], values[..., None]), weights)

    def critic_gradients(
        self,
        x: tf.Tensor,
        targets: tf.Tensor,
        weights: tf.Tensor | None = None,
        network: keras.Model | None = None,
    ) -> tuple[tf.Tensor, list[tf.Tensor]]:
        network = self.critic_net if network is None else network
        with tf.GradientTape() as tape:
            loss = self.critic_loss(targets, self.value(x, network), weights)
        return loss, tape.gradient(loss, network.trainable_variables)

    def fit_critic(
        self,
        x: tf.Tensor,
        targets: tf.Tensor,
        weights: tf.Tensor | None = None,
        network: keras.Model | None = None,
    ) -> tf.Tensor:
        """One step of `critic_net.fit(x, targets)`. Returns the loss before it."""
        network = self.critic_net if network is None else network
        loss, gradients = self.critic_gradients(x, targets, weights, network)
        network.optimizer.apply(gradients, network.trainable_variables)
        return loss

    def remaining(self) -> tf.Tensor:
        """The share of the step sizes that `decay_steps` has left."""
        if self.settings.decay_steps is None:
            return tf.constant(1.0)
        share = tf.cast(1.0 - self._steps / self.settings.decay_steps, tf.float32)
        # Past the end, a trained agent that is given more experience must still learn from it.
        return tf.where(share > 0, share, 0.1)

    # What the loops call

    def act(self, observations: tf.Tensor, noise: tf.Tensor | None = None) -> tf.Tensor:
        """Sample actions, [N, action size], for flat observations, [N, observation size]."""
        if noise is None:
            noise = self.generator.uniform([*observations.shape[:-1], self.actions.noise_size])
        return self.policy(observations).sample(noise)

    def train_step(self, rollout: Rollout) -> tf.Tensor:
        """`update`, with the time-limit rule, the running scales and the decay around it.

        Returns the values of `diagnostic_names`, padded to a size that loops know beforehand.
        """
        if not self.settings.bootstrap_time_limit:
            rollout = rollout._replace(terminated=rollout.ended)
        if self.return_units is not None:
            rollout = scale_rewards(rollout, self.return_units, self._running_return, self.gamma)
        self.decay_learning_rates()
        diagnostics = self.update(rollout)
        self.count_steps(tf.reduce_sum(rollout.valid))
        # Last, so that `update` sees the very policy that chose the actions.
        if self.input_scale is not None:
            self.input_scale.observe(rollout.observations, rollout.valid)
        self.diagnostic_names = list(diagnostics)
        return tf.stack([*diagnostics.values(), *[0.0] * (MAX_DIAGNOSTICS - len(diagnostics))])

    def decay_learning_rates(self) -> None:
        if self.settings.decay_steps is not None:
            for name, rate in self._learning_rates.items():
                self.networks[name].optimizer.learning_rate.assign(rate * self.remaining())

    def count_steps(self, steps: tf.Tensor) -> None:
        if self.settings.decay_steps is not None:  # or it would slow every `learn` for nothing
            self._steps.assign_add(tf.cast(steps, tf.float64))

    def _network(self, name: str) -> keras.Model:
        if name not in self.networks:
            raise AttributeError(f"{type(self).__name__} has no {name}")
        return self.networks[name]

    def _input_size(self, kwargs: dict[str, Any]) -> int:
        size = self.observations.size
        if kwargs["input_size"] not in (None, size):
            raise InputError(f"input_size is {kwargs['input_size']}, but observations have {size}")
        return size

    def _new_seed(self) -> int:
        return int(self.rng.integers(2**31 - 1))
