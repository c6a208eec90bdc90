"""Actor-critic: the policy gradient with learned values in place of returns.

    actor:  maximise  (Q(s, a) - V(s)) log pi(a | s)
    Q:      SARSA,    Q(s, a) -> r + gamma Q(s', a'),  with a' drawn from pi(. | s')
    V:      TD(0),    V(s)    -> r + gamma V(s')

The notes don't say how V learns; TD(0) is this project's choice. Nothing is replayed: a batch is
used by one update and dropped.
"""

import tensorflow as tf

from agents.base import Agent
from agents.experience.rollout import Rollout
from agents.formulas import explained_variance, td_targets
from agents.networks.learner import Diagnostics
from agents.settings import ActorCriticSettings
from agents.xla import repeat


class ActorCriticAgent(Agent):
    """`critic_net` is V. `q_net` is Q, and takes what `q_inputs` makes of a state and an action."""

    settings_class = ActorCriticSettings
    settings: ActorCriticSettings

    def build(self) -> None:
        self.q_net = self.build_critic("q", extra_inputs=self.actions.output_size)

    def update(self, rollout: Rollout) -> Diagnostics:
        x, next_x = rollout.observations, rollout.next_observations
        pair = self.q_inputs(x, rollout.actions)
        next_pair = self.q_inputs(next_x, self.act(next_x))  # `learn` is not told the next action

        def targets() -> tuple[tf.Tensor, tf.Tensor]:
            return (
                td_targets(rollout, self.value(next_pair, self.q_net), self.gamma),
                td_targets(rollout, self.value(next_x), self.gamma),
            )

        def train_critics(_: tf.Tensor) -> None:
            q_target, v_target = targets()
            self.fit_critic(pair, q_target, network=self.q_net)
            self.fit_critic(x, v_target)

        repeat(self.settings.critic_epochs, train_critics)
        q, v = self.value(pair, self.q_net), self.value(x)

        with tf.GradientTape() as tape, self.training_mode(self.actor_net):
            pi = self.policy(x)
            actor_loss = -tf.reduce_mean((q - v) * pi.log_prob(rollout.actions))
            entropy = tf.reduce_mean(pi.entropy())
            if self.settings.entropy_bonus:
                actor_loss -= self.settings.entropy_bonus * entropy
        self.descend(tape, actor_loss)

        q_target, v_target = targets()
        return {
            "actor_loss": actor_loss,
            "critic_loss": self.critic_loss(v_target, v),
            "q_loss": self.critic_loss(q_target, q),
            "entropy": entropy,
            "explained_variance": explained_variance(v_target, v),
        }
