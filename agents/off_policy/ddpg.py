"""Deep deterministic policy gradient (DDPG): an actor mu(s) that climbs the critic's Q.

    critic:  Q(s, a) -> r + gamma Q_target(s', mu_target(s'))
    actor:   maximise  Q(s, mu(s)) - c max(|u| - 2, 0) ** 2

The actor's gradient comes through Q's slope in the action, not from log pi, so it needs no
sampling. Noise is added to the actions only to explore.

u is the actor's output before tanh squeezes it into the actions' range. The small penalty on it,
with c = `saturation_penalty`, is not in the published method.
"""

from collections.abc import Sequence

import tensorflow as tf

from agents.experience.rollout import Rollout
from agents.formulas import td_targets
from agents.networks.heads import Bounded
from agents.off_policy.replay import ReplayAgent
from agents.settings import DDPGSettings


class DDPGAgent(ReplayAgent):
    """`actor_net` is mu. `critic_net` is Q, and takes what `q_inputs` makes."""

    settings_class = DDPGSettings
    settings: DDPGSettings
    reports = ("critic_loss", "actor_loss", "q")

    def build_networks(self) -> None:
        self.build_actor(Bounded.over(self.actions, self.settings.initial_std))
        self.build_q("critic")

    def build(self) -> None:
        super().build()
        self.target_actor, self.target_critic = self.add_target("actor"), self.add_target("critic")

    def gradient_step(self, batch: Rollout) -> Sequence[tf.Tensor]:
        x, next_x = batch.observations, batch.next_observations
        with self.target_actor.weights_in_use():
            next_actions = self.policy(next_x).mean
        y = td_targets(batch, self.q(next_x, next_actions, self.target_critic), self.gamma)
        critic_loss = self.fit_q(self.critic_net, batch, y)

        with tf.GradientTape() as tape, self.training_mode(self.actor_net):
            actor_loss = -tf.reduce_mean(self.q(x, self.policy(x).mean))
            u = self.raw_outputs(x, self.actor_net)
            # Far out, tanh is flat, and an actor that has strayed there could never come back.
            excess = tf.reduce_mean(tf.nn.relu(tf.abs(u) - 2.0) ** 2)
            loss = actor_loss + self.settings.saturation_penalty * excess
        self.descend(tape, loss)
        return critic_loss, actor_loss, tf.reduce_mean(y)
