"""The part of every agent that makes its networks, and keeps the list of all that it must save."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from agents import threads
from agents.errors import InputError
from agents.experience import space_json
from agents.experience.images import has_images, is_image, observation_codec, parts_of, sizes_of
from agents.experience.rollout import Layout, PerEnv
from agents.experience.spaces import (
    Choices,
    Observations,
    Spaces,
    action_codec,
    require_kinds,
)
from agents.experience.x_layout import XLayout
from agents.networks.bodies import body_model
from agents.networks.building import ends_in_softmax, on_flat_inputs, require_outputs
from agents.networks.forward import memories
from agents.networks.functions import lookup
from agents.networks.heads import EpsilonGreedy, Logits, Means, Probabilities
from agents.networks.imitation import Imitation
from agents.networks.memory import Memory
from agents.networks.network import Network
from agents.networks.optimizers import Optimization
from agents.networks.running import ObservationScale, RewardScale
from agents.settings import EpsilonSettings, Settings


class Builder:
    settings: Settings
    observations_class: Callable[[Any], Observations] = staticmethod(observation_codec)
    predates_masks = False  # saved before there were any, so it goes on as it was trained
    frame_store: Any = None  # a replay buffer's images

    def prepare_to_build(self, spaces: Spaces, seed: int) -> None:
        """Make all that comes before the networks."""
        if keras.backend.backend() != "tensorflow":
            raise InputError("the agents need Keras on TensorFlow: set KERAS_BACKEND=tensorflow")
        settings, self.seed = self.settings, seed
        self.observation_space, self.action_space = spaces.observation_space, spaces.action_space
        require_kinds(settings, spaces)
        self.observations = self.observations_class(self.observation_space)
        threads.suit(settings, has_images(self.observation_space))
        self.actions = action_codec(self.action_space)
        self.x_layout = XLayout(self.observations, settings.remembered)
        self.layout = Layout(self.x_layout, self.actions.size)
        self.network_sizes = sizes_of(self.observations, self.actions.output_size)
        settings.require_room(self.network_sizes)
        for name in "actor_kwargs", "critic_kwargs":
            if (size := getattr(settings, name).input_size) not in (None, self.network_sizes[0]):
                raise InputError(
                    f"input_size is {size}, but observations have {self.network_sizes[0]}"
                )

        # The agent draws from no global random state, so agents cannot disturb each other.
        # Spawned, or it would repeat the stream of an environment reset with the same seed.
        self.rng = np.random.default_rng(seed).spawn(1)[0]  # for weights, and `decide`'s noise
        self.generator = tf.random.Generator.from_seed(self._new_seed())  # draws within a graph

        self.variables: dict[str, Any] = {"generator": self.generator.state}  # beside the networks
        self.filled: dict[str, tf.Variable] = {}  # for a variable that fills up, its rows in use
        self.networks: dict[str, Any] = {}
        self.optimizations: dict[str, Optimization] = {}
        self.per_env: dict[str, PerEnv] = {}
        self._layer_numbers = count()
        self._steps = self.add_variable("steps", np.float64(0))
        running_return = self.add_per_env("running_return", 0.0)

        self.observation_scale = self.reward_scale = self.shared_layers = None
        if settings.normalize_observations:
            # A body's convolutions need all of an image's pixels in the same units.
            has_body = (
                settings.shared_body or settings.actor_kwargs.body or settings.critic_kwargs.body
            )
            parts = parts_of(self.observation_space) if has_body else []
            images = [part for part in parts if is_image(part.space)]
            self.observation_scale = ObservationScale(self.observations.flat_size, images)
            self._add_variables("observation_scale", self.observation_scale.variables)
            self._first_checksum = self.add_variable("observation_scale/checksum", np.int64(0))
        if settings.normalize_rewards:
            self.reward_scale = RewardScale(running_return)
            self._add_variables("reward_scale", self.reward_scale.variables)
        if settings.shared_body is not None:
            self.shared_layers = body_model(settings.shared_body, self, self.observations.flat_size)
        self._memory: Memory | None = None

    @property
    def gamma(self) -> float:
        return self.settings.gamma

    # Assigning a model from `build_network` puts the scales and the policy's head around it.

    @property
    def actor_net(self) -> keras.Model:
        return self._network("actor")

    @actor_net.setter
    def actor_net(self, model: keras.Model) -> None:
        if isinstance(self.actions, Choices):
            self._add_actor(model, Probabilities(self.actions.counts))
        else:
            self._add_actor(model, Means.over(self.actions, self.settings.initial_std))

    @property
    def critic_net(self) -> keras.Model:
        return self._network("critic")

    @critic_net.setter
    def critic_net(self, model: keras.Model) -> None:
        self._add_critic("critic", model)

    @property
    def acting_network(self) -> keras.Model:
        """The trained network that chooses the actions: the actor, or else the critic."""
        return self.networks["actor" if "actor" in self.optimizations else "critic"]

    # What an algorithm may override

    def build_network(
        self,
        hidden_sizes: Sequence[int],
        output_size: int,
        input_size: int | None = None,
        activation: Any = "relu",
        output_activation: Any = None,
        loss: Any = "mse",
        learning_rate: float = 0.01,
    ) -> keras.Model:
        """A compiled multilayer perceptron. An override may return any Keras model."""
        hidden = [self.seeded_dense(size, activation) for size in hidden_sizes]
        inputs = keras.Input((input_size or self.observations.flat_size,))
        model = keras.Sequential(
            [inputs, *hidden, self.seeded_dense(output_size, output_activation)]
        )
        model.compile(optimizer=keras.optimizers.Adam(learning_rate), loss=loss)
        return model

    def build_networks(self) -> None:
        """Make `actor_net` and `critic_net`, unless `__init__` has: a stochastic policy, and V."""
        if "actor" not in self.networks:
            self.actor_net = self._actor_model(self.actions.output_size)
        if "critic" not in self.networks:
            self.build_critic("critic")

    def build(self) -> None:
        """Make whatever the algorithm keeps besides `actor_net` and `critic_net`."""

    # What it builds with

    def seeded_dense(self, units: int, activation: Any = None) -> keras.layers.Dense:
        """Keras's Dense layer with its usual Glorot weights, drawn from the agent's seed."""
        glorot = keras.initializers.GlorotUniform(seed=self._new_seed())
        function = lookup("activation", activation)
        # TensorFlow caches something for every new name, and Keras's own numbering never repeats.
        name = f"layer_{next(self._layer_numbers)}"
        return keras.layers.Dense(int(units), function, kernel_initializer=glorot, name=name)

    def new_memory(self) -> Memory:
        """A recurrent layer. Networks that share a body share their memory too."""
        if self._memory is None or self.shared_layers is None:
            self._memory = Memory(str(self.settings.memory), self.settings.memory_size)
        return self._memory

    def build_actor(self, head: keras.layers.Layer, outputs: int | None = None) -> keras.Model:
        """`head` is the last layer, whose `distribution` turns the outputs into a policy."""
        outputs = outputs or self.actions.output_size
        return self._add_actor(self._actor_model(outputs), head, outputs)

    def build_greedy_actor(self, settings: EpsilonSettings) -> EpsilonGreedy:
        """An actor with no weights of its own: the critic's Q, then an epsilon-greedy choice."""
        head = EpsilonGreedy.of(settings)
        inputs = keras.Input((self.observations.flat_size,))
        self.add_network("actor", Network([inputs, *self.critic_net.layers, head]))
        return head

    def build_critic(self, name: str, extra_inputs: int = 0, outputs: int = 1) -> keras.Model:
        size = self.observations.flat_size + extra_inputs
        kwargs = {**self.settings.critic_kwargs, "input_size": size}
        return self._add_critic(
            name, self.build_network(output_size=outputs, **kwargs), size, outputs
        )

    def add_network(self, name: str, network: Any) -> Any:
        """Have a network and its optimiser saved, reset, clipped and decayed with the agent."""
        self.networks[name] = network
        self.optimizations.pop(name, None)
        if getattr(network, "compiled", False):
            self.optimizations[name] = Optimization(name, network, self.settings.max_grad_norm)
        return network

    def add_variable(self, name: str, value: Any) -> tf.Variable:
        """A variable that is saved and reset with the agent."""
        self.variables[name] = tf.Variable(value, trainable=False)
        return self.variables[name]

    def add_per_env(self, name: str, initial: float) -> PerEnv:
        """A saved number for each environment, which goes back to `initial` between episodes."""
        self.per_env[name] = PerEnv(self.settings.batch[1], initial)
        self.variables[name] = self.per_env[name].variable
        return self.per_env[name]

    def own_weights(self, network: keras.Model) -> list[Any]:
        """What a network's optimiser trains. Layers shared with the actor are the actor's."""
        is_other = "actor" in self.optimizations and network is not self.actor_net
        taken = set(map(id, self.actor_net.trainable_weights)) if is_other else set()
        return [weight for weight in network.trainable_weights if id(weight) not in taken]

    def check_networks(self) -> None:
        """Refuse networks that the algorithm cannot train as they are meant."""
        trained = [self.networks[name] for name in self.optimizations]
        if len({id(network.optimizer) for network in trained}) < len(trained):
            raise InputError("build_network should give each network an optimizer of its own")
        weights = [id(weight) for network in trained for weight in network.trainable_weights]
        if len(set(weights)) < len(weights) and not self.settings.shares_body:
            raise InputError(
                f"{type(self).__name__} trains its networks in separate steps, so they cannot "
                "share layers; build_network should make new ones each time"
            )
        if self.settings.memory and self.x_layout.memory_size != sum(
            layers[-1].parts * layers[-1].size for layers in memories(self)
        ):
            raise InputError(
                "memory would have no effect: the actor and the critic must each come from "
                "self.build_network, with its arguments given by name"
            )

    @property
    def wants_masks(self) -> bool:
        """Whether the loops are to pass on the environment's masks."""
        asked = self.settings.masks
        by_default = self.settings.heeds_masks == "always" and not self.predates_masks
        return isinstance(self.actions, Choices) and (by_default if asked is None else asked)

    def make_room_for_masks(self) -> None:
        """From now on x holds a mask. An agent that never meets one pays nothing for them."""
        if self.x_layout.mask_size:
            return
        if not isinstance(self.actions, Choices) or self.settings.heeds_masks == "never":
            why = "model" if isinstance(self.actions, Choices) else "continuous actions"
            raise InputError(f"{type(self).__name__} takes no mask, because of its {why}")
        self.x_layout.mask_size = self.actions.output_size
        self.layout.measure()
        for network in self.networks.values():
            if isinstance(network, Network):
                network.mask_size = self.x_layout.mask_size
        self.add_masks()

    def add_masks(self) -> None:
        """Give a mask that allows everything to each step that the agent holds."""

    def prepare_fit(self, observations: Any) -> Any:
        raise NotImplementedError

    def _actor_model(self, outputs: int) -> keras.Model:
        kwargs: dict[str, Any] = {**self.settings.actor_kwargs, "input_size": None}
        return self.build_network(output_size=outputs, loss="categorical_crossentropy", **kwargs)

    def _add_actor(self, model: Any, head: Any, outputs: int | None = None) -> keras.Model:
        size = self.observations.flat_size
        layers = on_flat_inputs(model, size, self.observation_space)
        require_outputs(layers, size, outputs or self.actions.output_size, "actor")
        if isinstance(head, Probabilities) and ends_in_softmax(layers, size):
            layers = [*layers, Logits()]
        network = self._around([*layers, head], size, model, self.settings.actor_kwargs)
        network.compile(network.optimizer, Imitation(space_json.describe(self.action_space)))
        network.prepare_fit = self.prepare_fit
        return self.add_network("actor", network)

    def _add_critic(
        self, name: str, model: Any, size: int | None = None, outputs: int = 1
    ) -> keras.Model:
        size, kwargs = size or self.observations.flat_size, self.settings.critic_kwargs
        layers = on_flat_inputs(model, size, self.observation_space)
        require_outputs(layers, size, outputs, name)
        units = [] if self.reward_scale is None else [self.reward_scale.layer]
        network = self._around([*layers, *units], size, model, kwargs)
        network.compile(
            network.optimizer, getattr(model, "loss", None) or lookup("loss", kwargs.loss)
        )
        return self.add_network(name, network)

    def _around(self, layers: list[Any], size: int, model: keras.Model, kwargs: Any) -> Network:
        scale = [] if self.observation_scale is None else [self.observation_scale.layer]
        network = Network([keras.Input((size,)), *scale, *layers])
        own = getattr(model, "optimizer", None)
        network.optimizer = own or keras.optimizers.Adam(kwargs.learning_rate)
        return network

    def _add_variables(self, group: str, variables: dict[str, Any]) -> None:
        self.variables |= {f"{group}/{name}": variable for name, variable in variables.items()}

    def _network(self, name: str) -> keras.Model:
        if name not in self.networks:
            raise AttributeError(f"{type(self).__name__} has no {name}")
        return self.networks[name]

    def _new_seed(self) -> int:
        return int(self.rng.integers(2**31 - 1))
