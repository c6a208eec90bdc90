"""What DQN, DDPG and SAC share: a replay buffer, and target networks.

Each of them learns Q from steps that older policies took, drawn at random from the buffer. Its
targets come from a copy of Q that follows slowly, so that a step towards them doesn't move them.
"""

from collections.abc import Sequence
from typing import Any, ClassVar

import keras
import numpy as np
import tensorflow as tf

from agents.base import Agent
from agents.experience.rollout import Rollout
from agents.experience.spaces import Choices
from agents.networks.learner import Diagnostics
from agents.networks.network import Target
from agents.networks.scaling import Scale
from agents.off_policy.frame_store import FrameStore
from agents.settings import ReplaySettings
from agents.xla import averaged


class Replay:
    """The latest `capacity` transitions, as the rows of one variable that is written in a ring.

    Images are kept apart from the rows, in the agent's `frame_store`.
    """

    def __init__(self, agent: Agent, capacity: int) -> None:
        self._layout, self._generator, self._capacity = agent.layout, agent.generator, capacity
        codec = agent.x_layout.frames
        self._frames = agent.frame_store = None if codec is None else FrameStore(codec)
        width = agent.layout.width - 2 * agent.observations.words
        self.rows = agent.add_variable("replay/rows", tf.zeros([capacity, width]))
        self.added = agent.add_variable("replay/added", np.int64(0))
        agent.filled["replay/rows"] = self.added

    def add(self, rollout: Rollout) -> None:
        rows = tf.reshape(self._layout.pack(rollout), [-1, self._layout.width])
        places = (self.added + tf.range(rows.shape[0], dtype=tf.int64)) % self._capacity
        count = rows.shape[0]
        if self._frames is not None:
            parts = tf.split(rows, self._layout.spans, axis=-1)
            # Counting by its result makes every later draw wait until the frames are there.
            words = tf.stack(parts[::2], axis=1)
            count = tf.reshape(tf.numpy_function(self._frames.put, [places, words], tf.int64), [])
            rows = tf.concat(parts[1::2], axis=-1)
        self.rows.scatter_nd_update(places[:, tf.newaxis], rows)
        self.added.assign_add(count)

    def draw(self, shape: list[int]) -> tf.Tensor:
        """Places in the ring, drawn uniformly and with replacement."""
        size = tf.cast(tf.minimum(self.added, self._capacity), tf.int32)
        return self._generator.uniform_full_int(shape, tf.int32) % size

    def batch(self, places: tf.Tensor, rows: tf.Tensor) -> Rollout:
        """The transitions at these places, given their `rows`."""
        if self._frames is not None:
            words = tf.numpy_function(self._frames.get, [places], tf.float32)
            words.set_shape([*places.shape, 2, self._layout.spans[0]])
            first, second = tf.split(rows, self._layout.spans[1::2], axis=-1)
            rows = tf.concat([words[:, 0], first, words[:, 1], second], axis=-1)
        return self._layout.unpack(rows)


class ReplayAgent(Agent):
    settings: ReplaySettings
    reports: ClassVar[tuple[str, ...]]  # the names of what `gradient_step` returns

    def gradient_step(self, batch: Rollout) -> Sequence[tf.Tensor]:
        """Learn from replayed transitions, shaped [batch, ...]. All of the algorithm is here."""
        raise NotImplementedError

    def build(self) -> None:
        self.replay = Replay(self, self.settings.buffer_size)
        self._followers: list[tuple[Any, Any]] = []  # each weight, and its target's copy
        self._gradient_steps = self.add_variable("gradient_steps", np.int64(0))

    def update(self, rollout: Rollout) -> Diagnostics:
        settings = self.settings
        self.replay.add(rollout)
        places = self.replay.draw([settings.gradient_steps, settings.batch_size])
        rows = tf.gather(self.replay.rows, places)

        def step(i: tf.Tensor) -> Sequence[tf.Tensor]:
            batch = self.replay.batch(tf.gather(places, i), tf.gather(rows, i))
            figures = self.gradient_step(batch._replace(rewards=self.scaled_rewards(batch.rewards)))
            self.move_targets()
            return figures

        steps = tf.where(self.replay.added >= settings.learning_starts, settings.gradient_steps, 0)
        return dict(zip(self.reports, averaged(steps, step, len(self.reports)), strict=True))

    def add_masks(self) -> None:
        super().add_masks()
        rows = self.layout.widened(self.replay.rows.numpy(), with_images=False)
        self.replay.rows = self.add_variable("replay/rows", rows)

    def rewards_for_update(self, rewards: tf.Tensor) -> tf.Tensor:
        """The rewards' scale changes as the agent learns, so the buffer keeps them unscaled."""
        return rewards

    def add_target(self, name: str) -> Target:
        """A copy of the network `name`, which `move_targets` draws after it."""
        network = self.networks[name]
        scales = [w for layer in network.layers if isinstance(layer, Scale) for w in layer.weights]
        target = Target(network, shared=scales)
        self._followers += [pair for pair in target.pairs if pair[1].dtype.is_floating]
        self.add_network(f"target_{name}", target)
        return target

    def move_targets(self) -> None:
        """target <- (1 - tau) target + tau network, every `target_every` gradient steps."""
        due = self._gradient_steps.assign_add(1) % self.settings.target_every == 0
        tau = tf.where(due, self.settings.tau, 0.0)
        for weight, target in self._followers:
            target.assign((1.0 - tau) * target + tau * weight)

    def build_q(self, name: str) -> keras.Model:
        """A Q network: an output for each discrete action, or one for the action in its input."""
        if isinstance(self.actions, Choices):
            return self.build_critic(name, outputs=self.actions.output_size)
        return self.build_critic(name, extra_inputs=self.actions.size)

    def q(self, x: tf.Tensor, actions: tf.Tensor, network: Any = None) -> tf.Tensor:
        """Q(x, actions), [batch]."""
        if isinstance(self.actions, Choices):
            taken = tf.one_hot(tf.cast(actions[..., 0], tf.int32), self.actions.output_size)
            return tf.reduce_sum(taken * self.values(x, network), axis=-1)
        return self.value(self.q_inputs(x, actions), network)

    def fit_q(self, network: keras.Model, batch: Rollout, targets: tf.Tensor) -> tf.Tensor:
        """One step of Q(s, a) towards `targets`. Returns the loss before it."""
        with tf.GradientTape() as tape, self.training_mode(network):
            loss = self.critic_loss(targets, self.q(batch.observations, batch.actions, network))
        self.descend(tape, loss)
        return loss
