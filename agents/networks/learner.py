"""The TensorFlow half of every agent: its networks, its policy, and the frame around `update`."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from agents.errors import InputError
from agents.experience.rollout import Rollout
from agents.experience.spaces import Observations, Reals
from agents.formulas import mean
from agents.networks.builder import Builder
from agents.networks.forward import forward
from agents.networks.modes import TrainingPass, need_training_mode
from agents.networks.network import Network, Target, inner_layers
from agents.networks.running import IMAGES_COUNTED
from agents.policies import IMPOSSIBLE

Diagnostics = dict[str, tf.Tensor]
MAX_DIAGNOSTICS = 12


@dataclass
class Update:
    """What has happened so far in the update that is being traced."""

    training: TrainingPass | None = None  # the latest `training_mode` block
    in_block: bool = False
    unchanged: TrainingPass | None = None  # the `unchanged` block that it is in
    called: set[keras.Model] = field(default_factory=set)
    trained: set[keras.Model] = field(default_factory=set)
    seen: list[tf.Tensor] = field(default_factory=list)  # what the running scales counted
    scale_moved: bool = False
    withheld: dict[int, tf.Tensor] | None = None  # gradients, by weight, that are not to be applied


class Learner(Builder):
    """Works on batches of tensors, so that all of it can run inside a compiled loop."""

    programs: Any  # how the graphs are run; see agents/xla
    diagnostic_names: list[str]  # known after the first update
    _now: Update

    def update(self, rollout: Rollout) -> Diagnostics:
        """Learn from a rollout. All of an algorithm's maths is here."""
        raise NotImplementedError

    # What `update` is written with

    def policy(self, x: tf.Tensor, network: keras.Model | None = None) -> Any:
        """pi(. | x), such as a `Categorical` or a `Gaussian`, from the actor's outputs."""
        network = self.actor_net if network is None else network
        head, outputs, mask = (
            network.layers[-1],
            self.raw_outputs(x, network),
            self.x_layout.mask(x),
        )
        return head.distribution(outputs) if mask is None else head.distribution(outputs, mask)

    def among_allowed(self, x: tf.Tensor, q: tf.Tensor) -> tf.Tensor:
        """`q`, a value for each action, with those that x's mask forbids below all others."""
        mask = self.x_layout.mask(x)
        return q if mask is None else tf.where(mask, q, IMPOSSIBLE)

    def value(self, x: tf.Tensor, network: Any = None) -> tf.Tensor:
        """V(x), [...] for x of [..., size], in the units of the rewards that `update` sees."""
        return self.values(x, network)[..., 0]

    def values(self, x: tf.Tensor, network: Any = None) -> tf.Tensor:
        """All of a critic's outputs, such as Q(x, a) for each a, in the same units."""
        return self.raw_outputs(x, self.critic_net if network is None else network)

    def raw_outputs(self, x: tf.Tensor, network: Any) -> tf.Tensor:
        """What the model from `build_network` gives, [..., outputs] for x of [..., size]."""
        model = network.network if isinstance(network, Target) else network
        size = model.input_shape[-1] if isinstance(model, Network) else None
        layers, training, from_x = (
            inner_layers(model),
            self._now.training,
            partial(forward, self, size),
        )
        if isinstance(network, Target):
            with network.weights_in_use():
                return from_x(layers, x, False)
        self._now.called.add(network)
        if not (training and self._now.in_block and network in training.networks):
            training = self._now.unchanged
        if training is None:
            return from_x(layers, x, False)
        if self.shared_layers not in layers:
            return training.apply(layers, x, from_x)
        # The shared body, and any memory after it, is computed once for the actor and the critic.
        cut = layers.index(self.shared_layers) + 1 + bool(self.settings.memory)
        features = training.apply(layers[:cut], x, from_x)
        return training.apply(layers[cut:], features, self.programs.through)

    @contextmanager
    def training_mode(self, *networks: keras.Model) -> Iterator[TrainingPass]:
        """Use it with a tape. Within it these networks run in Keras's training mode."""
        self._now.training, self._now.in_block = TrainingPass(networks), True
        self._now.trained.update(networks)
        try:
            yield self._now.training
        finally:
            self._now.in_block = False

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """No weight changes in this block, so a shared body need see each x only once."""
        self._now.unchanged = TrainingPass((), training=False) if self.shared_layers else None
        try:
            yield
        finally:
            self._now.unchanged = None

    def descend(self, tape: tf.GradientTape, *losses: tf.Tensor) -> None:
        """One optimiser step for the networks of the latest `training_mode` block.

        It lowers the sum of `losses` and of the layers' own penalties.
        """
        if (training := self._now.training) is None:
            raise InputError("descend follows a block `with tape, self.training_mode(network):`")
        weights = [w for network in training.networks for w in self.own_weights(network)]
        found = tape.gradient([*losses, *training.penalties], weights) if weights else []
        gradients = {id(w): g for w, g in zip(weights, found, strict=True) if g is not None}
        if self._now.withheld is None:
            self.apply_gradients(gradients, training.networks)
        else:
            for key, gradient in gradients.items():
                self._now.withheld[key] = self._now.withheld.get(key, 0.0) + tf.identity(gradient)

    def gradients(self, rollout: Rollout) -> tuple[list[tf.Tensor], list[tf.Tensor], Diagnostics]:
        """Run `update` without its steps: the actor's gradients, the critic's, and diagnostics."""
        withheld: dict[int, tf.Tensor] = {}
        self._now.withheld = withheld
        try:
            diagnostics = self.update(rollout)
        finally:
            self._now.withheld = None
        weights = [self.own_weights(network) for network in (self.actor_net, self.critic_net)]
        if any(weights) and not withheld:
            raise InputError("this update must take its steps with self.descend, to have gradients")
        actor, critic = ([withheld.get(id(w), tf.zeros_like(w)) for w in ws] for ws in weights)
        return actor, critic, diagnostics

    def apply_gradients(self, gradients: dict[int, tf.Tensor], networks: Sequence[Any]) -> None:
        """Hand each network's optimiser its share of `gradients`, which are by `id(weight)`."""
        for network in networks:
            weights = [w for w in self.own_weights(network) if id(w) in gradients]
            network.optimizer.apply([gradients[id(w)] for w in weights], weights)

    def critic_loss(
        self, targets: tf.Tensor, values: tf.Tensor, weights: tf.Tensor | None = None
    ) -> tf.Tensor:
        """The loss that the critic was compiled with: by default, the mean squared error."""
        loss = keras.losses.get(self.critic_net.loss or "mse")
        of_each = loss.call if isinstance(loss, keras.losses.Loss) else loss  # before any mean
        losses = of_each(targets[..., None], values[..., None])
        return mean(tf.reshape(losses, values.shape) if losses.shape.rank else losses, weights)

    def fit_critic(
        self,
        x: tf.Tensor,
        targets: tf.Tensor,
        weights: tf.Tensor | None = None,
        network: keras.Model | None = None,
    ) -> tf.Tensor:
        """One step of `critic_net.fit(x, targets)`. Returns the loss before it."""
        with tf.GradientTape() as tape, self.training_mode(network or self.critic_net):
            values = self.value(x) if network is None else self.value(x, network)
            loss = self.critic_loss(targets, values, weights)
        self.descend(tape, loss)
        return loss

    def q_inputs(self, x: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
        """The observation, then the action: one-hot, or as the environment got it, in [-1, 1]."""
        codec, x = self.actions, self.x_layout.observation(x)
        if isinstance(codec, Reals):
            clipped = tf.clip_by_value(actions, codec.low, codec.high)
            return tf.concat([x, (clipped - codec.centre) / codec.radius], axis=-1)
        parts = zip(tf.unstack(tf.cast(actions, tf.int32), axis=-1), codec.counts, strict=True)
        return tf.concat([x, *(tf.one_hot(part, count) for part, count in parts)], axis=-1)

    def remaining(self) -> tf.Tensor:
        """The share of the step sizes that `decay_steps` has left."""
        if self.settings.decay_steps is None:
            return tf.constant(1.0)
        share = tf.cast(1.0 - self._steps / self.settings.decay_steps, tf.float32)
        # Past the end, a trained agent that is given more experience must still learn from it.
        return tf.where(share > 0, share, 0.1)

    def move_scale(self, weights: tf.Tensor | None = None) -> None:
        """Let the observation scale catch up with its statistics, or give it these `weights`.

        That changes the policy a little. It happens after `update`, unless `update` has done it.
        """
        if (scale := self.observation_scale) is not None:
            goal = tf.where(self.counts_for(scale), scale.goal(), scale.weights())
            scale.move(goal if weights is None else weights)
        self._now.scale_moved = True

    def counts_for(self, scale: Any) -> tf.Tensor:
        """A scale is part of its network, so it stands still while that network does."""
        critic = self.networks.get("critic") if scale is self.reward_scale else None
        return self.is_learning(critic or self.acting_network)

    def is_learning(self, network: keras.Model) -> tf.Tensor:
        """False if the user has frozen a network or set its learning rate to 0."""
        if not network.trainable_weights:
            return tf.constant(False)
        return network.optimizer.learning_rate > 0 if network.compiled else tf.constant(True)

    # What the loops call

    def act(self, observations: tf.Tensor, noise: tf.Tensor | None = None) -> tf.Tensor:
        """Sample actions, [N, action size], for a batch of x, [N, ...]."""
        if noise is None:
            batch = self.x_layout.batch_shape(observations)
            noise = self.generator.uniform([*batch, self.actions.noise_size])
        return self.policy(observations).sample(noise)

    def train_step(self, rollout: Rollout) -> tf.Tensor:
        """`update`, with the time-limit rule, the running scales and the decay around it.

        Returns the values of `diagnostic_names`, padded to a size that loops know beforehand.
        """
        diagnostics = self.update(self.begin_update(rollout))
        self.count_steps(tf.reduce_sum(rollout.valid))
        if not self._now.scale_moved:  # last, so that `update` saw the very policy that acted
            self.move_scale()
        return self.end_update(diagnostics)

    def begin_update(self, rollout: Rollout) -> Rollout:
        """The rollout as `update` is to see it."""
        self._now = Update()
        self.decay_learning_rates()
        if not self.settings.bootstrap_time_limit:
            rollout = rollout._replace(terminated=rollout.ended)
        if self.settings.batch[0] is None and self._special_layers():
            rollout = rollout.padded_with_real_steps()  # zeros would spoil batch statistics
        if self.observation_scale is not None:
            counted = rollout.valid * tf.cast(self.counts_for(self.observation_scale), tf.float32)
            x = rollout.observations
            if self.observation_scale.images:
                some = np.unique(
                    np.linspace(0, counted.shape.num_elements() - 1, IMAGES_COUNTED, dtype=np.int32)
                )
                x, counted = (
                    tf.gather(tf.reshape(f, [-1, *f.shape[2:]]), some) for f in (x, counted)
                )
            self._now.seen += self.observation_scale.observe(self.x_layout.observation(x), counted)
        if self.reward_scale is not None:
            counted = rollout.valid * tf.cast(self.counts_for(self.reward_scale), tf.float32)
            self._now.seen += self.reward_scale.observe(rollout, counted, self.gamma)
        if self.settings.memory:
            x = self.x_layout.in_sequence(rollout.observations, rollout.ended)
            rollout = rollout._replace(observations=x)
        return rollout._replace(rewards=self.rewards_for_update(rollout.rewards))

    def rewards_for_update(self, rewards: tf.Tensor) -> tf.Tensor:
        return self.scaled_rewards(rewards)

    def scaled_rewards(self, rewards: tf.Tensor) -> tf.Tensor:
        """Rewards in the units that the critic learns in."""
        return rewards if self.reward_scale is None else self.reward_scale.scaled(rewards)

    def end_update(self, diagnostics: Diagnostics) -> tf.Tensor:
        """Check what `update` did, and return its diagnostics as one vector."""
        for name, kinds in self._special_layers().items():
            network = self.networks[name]
            if network in self._now.called and network not in self._now.trained:
                raise InputError(
                    f"the {name} has {kinds[0]}, which this update would ignore; compute its loss "
                    "within `with tape, self.training_mode(network):`, and then call self.descend"
                )
        if not isinstance(diagnostics, dict) or len(diagnostics) > MAX_DIAGNOSTICS:
            raise InputError(f"update should return a dict of up to {MAX_DIAGNOSTICS} numbers")
        self.diagnostic_names[:] = diagnostics
        self._now = Update()
        values = [tf.cast(value, tf.float32) for value in diagnostics.values()]
        return tf.stack([*values, *[0.0] * (MAX_DIAGNOSTICS - len(values))])

    def decay_learning_rates(self) -> None:
        if self.settings.decay_steps is not None:
            for optimization in self.optimizations.values():
                optimization.decay(self.remaining())

    def count_steps(self, steps: tf.Tensor) -> None:
        if self.settings.decay_steps is not None:  # or it would slow every `learn` for nothing
            self._steps.assign_add(tf.cast(steps, tf.float64))

    def _special_layers(self) -> dict[str, list[str]]:
        """For each trained network that has any, the layers that need training mode."""
        with tf.init_scope():
            found = {name: need_training_mode(self.networks[name]) for name in self.optimizations}
        return {n: kinds for n, kinds in found.items() if kinds and self.networks[n].trainable}

    # A policy that is taught by other means than `update`

    def checksum(self) -> int:
        return zlib.crc32(b"".join(w.numpy().tobytes() for w in self.weights_that_act()))

    def weights_that_act(self) -> list[Any]:
        return [w for layer in inner_layers(self.acting_network)[1:] for w in layer.weights]

    def hold_scale_if_taught(self) -> None:
        """Weights that were set before the first update must not have the scale pulled away."""
        scale = self.observation_scale
        if scale is not None and not np.any(scale.layer.totals[0]):
            scale.held.assign(scale.held | (self.checksum() != self._first_checksum))

    def prepare_fit(self, observations: Any) -> Any:
        """Flatten a teacher's observations. A new policy takes its scale from them, for good."""
        if self.settings.memory:
            raise InputError("fit shuffles its samples, so it cannot teach a policy with memory")
        scale = self.observation_scale
        self.hold_scale_if_taught()
        if isinstance(observations, np.ndarray | tf.Tensor | list):
            observations = self._flat_batch(observations)
            if scale is not None and not scale.held and not np.any(scale.layer.totals[0]):
                scale.suit(observations)
        if scale is not None:
            scale.held.assign(True)
        return observations

    def _flat_batch(self, observations: Any) -> Any:
        if np.shape(observations[0]) == (self.observations.flat_size,) and not isinstance(
            observations[0], tuple | dict
        ):
            return np.asarray(observations, np.float32)
        return (
            Observations(self.observation_space).encode_all(list(observations)).astype(np.float32)
        )
