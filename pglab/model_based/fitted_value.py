"""Fitted value iteration: value iteration on a sample of states, with a network as V.

    y(s) = max_a [r(s, a) + gamma V(f(s, a))]          f and r are the model's
    fit V(s) to y(s)

Half of the states are drawn from all over the task, and half are those that the agent has just
visited, where accuracy matters most. There is no actor. To act, it looks one step ahead in the
same way.
"""

from typing import Any

import tensorflow as tf

from agents.experience.rollout import Rollout
from agents.networks.heads import EpsilonGreedy
from agents.networks.learner import Diagnostics
from agents.xla import averaged
from pglab.model_based.base import ModelAgent
from pglab.model_based.settings import FittedValueSettings


class FittedValueAgent(ModelAgent):
    settings_class = FittedValueSettings
    settings: FittedValueSettings

    def build_networks(self) -> None:
        self.build_critic("critic")
        self.exploration = EpsilonGreedy.of(self.settings)
        self.variables["exploration"] = self.exploration.steps

    def update(self, rollout: Rollout) -> Diagnostics:
        # Only the states are used. What follows each of them comes from the model.
        visited = tf.reshape(rollout.observations, [-1, self.observations.size])
        noise = self.generator.uniform([visited.shape[0], len(self.model.start_bounds)])
        x = tf.concat([visited, self.model.observe(self.model.anywhere(noise))], axis=0)
        y = tf.reduce_max(self.look_ahead(x), axis=-1)
        (loss,) = averaged(self.settings.critic_epochs, lambda _: [self.fit_critic(x, y)], 1)
        epsilon = self.exploration.count(rollout)
        return {"critic_loss": loss, "q": tf.reduce_mean(y), "epsilon": epsilon}

    def look_ahead(self, x: tf.Tensor) -> tf.Tensor:
        """r + gamma V(s') for each action: [N, actions]."""
        state, rewards, terminated = self.successors(self.model.state_of(x))
        future = tf.where(terminated, 0.0, self.value(self.model.observe(state)))
        return tf.reshape(self.scaled_rewards(rewards) + self.gamma * future, [x.shape[0], -1])

    def policy(self, x: tf.Tensor, network: Any = None) -> Any:
        return self.exploration.distribution(self.look_ahead(x))
