"""Deep Q-learning (DQN): learn the best policy's Q, and take the action that it values most.

    y = r + gamma max_a' Q_target(s', a')
    minimise (y - Q(s, a)) ** 2

The max asks nothing of the policy that took the step, so old steps can be replayed. With `double`,
Q picks a' and Q_target values it (van Hasselt et al., 2016), which stops the max from feeding on
the target's own errors.
"""

from collections.abc import Sequence

import tensorflow as tf

from agents.experience.rollout import Rollout
from agents.formulas import td_targets
from agents.networks.learner import Diagnostics
from agents.off_policy.replay import ReplayAgent
from agents.settings import DQNSettings


class DQNAgent(ReplayAgent):
    """`critic_net` gives Q for each action. `actor_net` is the epsilon-greedy policy on it."""

    settings_class = DQNSettings
    settings: DQNSettings
    reports = ("critic_loss", "q")

    def build_networks(self) -> None:
        self.build_q("critic")
        self.exploration = self.build_greedy_actor(self.settings)

    def build(self) -> None:
        super().build()
        self.target_net = self.add_target("critic")

    def update(self, rollout: Rollout) -> Diagnostics:
        return super().update(rollout) | {"epsilon": self.exploration.count(rollout)}

    def gradient_step(self, batch: Rollout) -> Sequence[tf.Tensor]:
        next_q = self.values(batch.next_observations, self.target_net)
        chooser = self.values(batch.next_observations) if self.settings.double else next_q
        chooser = self.among_allowed(batch.next_observations, chooser)
        best = tf.one_hot(tf.argmax(chooser, axis=-1, output_type=tf.int32), next_q.shape[-1])
        y = td_targets(batch, tf.reduce_sum(best * next_q, axis=-1), self.gamma)
        return self.fit_q(self.critic_net, batch, y), tf.reduce_mean(y)
