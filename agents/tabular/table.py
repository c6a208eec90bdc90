"""What the tabular agents share. Each moves one entry of its table at each step:

    entry <- entry + alpha (r + gamma next_value(s') - entry)

They differ only in `next_value`. A table is a network too: one linear layer on one-hot states.
A rollout holds each state's number instead, so that a step costs the same in a table of any size.
"""

from typing import NamedTuple

import keras
import tensorflow as tf

from agents.base import Agent
from agents.experience.rollout import Rollout
from agents.experience.spaces import StateNumbers
from agents.formulas import td_targets
from agents.networks.learner import Diagnostics
from agents.networks.network import Network
from agents.settings import QTableSettings, TableSettings
from agents.xla import averaged


class Step(NamedTuple):
    """One transition, with its states and its action as indices."""

    state: tf.Tensor
    action: tf.Tensor
    next_state: tf.Tensor
    rewards: tf.Tensor
    terminated: tf.Tensor


class TabularAgent(Agent):
    settings: TableSettings
    observations_class = StateNumbers

    def next_value(self, state: tf.Tensor) -> tf.Tensor:
        raise NotImplementedError

    @property
    def table(self) -> tf.Variable:
        """Q, [states, actions], or V, [states, 1]."""
        return self.critic_net.layers[0].kernel.value

    def new_table(self, columns: int, *head: keras.layers.Layer) -> keras.Model:
        zeros = keras.layers.Dense(columns, None, False, "zeros", dtype="float32")
        return Network([keras.Input((self.observations.flat_size,)), zeros, *head])

    def raw_outputs(self, x: tf.Tensor, network: keras.Model) -> tf.Tensor:
        """The table's rows, for states given by their numbers or one-hot."""
        x = self.x_layout.observation(x)
        if x.shape[-1] == self.observations.flat_size > 1:
            return super().raw_outputs(x, network)
        return tf.gather(network.layers[0].kernel.value, tf.cast(x[..., 0], tf.int32))

    def add_masks(self) -> None:
        super().add_masks()
        shape = self.observations.flat_size, self.actions.output_size
        self._masks = self.add_variable("masks", tf.ones(shape))  # the latest of each state

    def x_of(self, state: tf.Tensor) -> tf.Tensor:
        """A state as `policy` takes it, with its mask if there are masks: [1, size]."""
        x = tf.cast([[state]], tf.float32)
        return tf.concat([x, [tf.gather(self._masks, state)]], 1) if self.x_layout.mask_size else x

    def update(self, rollout: Rollout) -> Diagnostics:
        states, actions, next_states = (tf.cast(field[..., 0], tf.int32) for field in rollout[:3])
        masks = self.x_layout.mask(rollout.next_observations)
        fields = states, actions, next_states, rollout.rewards, rollout.terminated

        def learn(i: tf.Tensor) -> list[tf.Tensor]:
            step = Step(*(tf.gather(tf.reshape(field, [-1]), i) for field in fields))
            if masks is not None:
                mask = tf.gather(tf.reshape(masks, [-1, masks.shape[-1]]), i)
                # After an ending no action is taken, so its mask says nothing.
                known = tf.where(step.terminated > 0, self.x_of(step.next_state)[0, 1:] > 0, mask)
                self._masks.scatter_nd_update([[step.next_state]], [tf.cast(known, tf.float32)])
            error = self.learn_step(step)
            return [error, error * error]

        # One after another, so that a batch of steps teaches just what single steps would.
        error, loss = averaged(states.shape.num_elements(), learn, 2)
        return {"td_error": error, "critic_loss": loss}

    def learn_step(self, step: Step) -> tf.Tensor:
        """Move the step's entry, and return its TD error."""
        entry = [[step.state, step.action if self.table.shape[1] > 1 else 0]]
        target = td_targets(step, self.next_value(step.next_state), self.gamma)
        error = target - tf.gather_nd(tf.identity(self.table), entry)[0]
        if self.critic_net.trainable_weights:
            self.table.scatter_nd_add(entry, [self.settings.step_size * self.remaining() * error])
        return error


class QTableAgent(TabularAgent):
    """A table of Q, and the epsilon-greedy policy on it."""

    settings_class = QTableSettings
    settings: QTableSettings

    def build_networks(self) -> None:
        self.add_network("critic", self.new_table(self.actions.output_size))
        self.exploration = self.build_greedy_actor(self.settings)

    def update(self, rollout: Rollout) -> Diagnostics:
        return super().update(rollout) | {"epsilon": self.exploration.count(rollout)}
