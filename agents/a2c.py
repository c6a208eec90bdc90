"""Advantage actor-critic (A2C), the chapter's worked example. At each step:

    u        = r + gamma V(s')                                 the TD target
    td_error = u - V(s)                                        the advantage, estimated
    actor:     minimise  -I td_error log pi(a | s)
    critic:    minimise  (u - V(s)) ** 2
    I       <- gamma I, or 1 when the episode ends             the discount accumulator

With `n_steps` or `envs` above 1, u is the n-step return and the losses are means over the batch.
"""

import tensorflow as tf

from agents.base import Agent
from agents.experience.rollout import Rollout
from agents.formulas import discounts, explained_variance, lambda_returns
from agents.learner import Diagnostics
from agents.settings import A2CSettings


class AdvantageActorCriticAgent(Agent):
    """The chapter's agent. `decide`, `learn` and `build_network` come from the base class."""

    settings_class = A2CSettings
    settings: A2CSettings

    def build(self) -> None:
        self._discount = self.add_per_env("discount", 1.0)

    @property
    def discount(self) -> float:
        """The accumulator I, as the next update will find it (in the first environment)."""
        return float(self._discount.variable[0])

    @discount.setter
    def discount(self, value: float) -> None:
        self._discount.write(tf.constant([value], tf.float32))

    def update(self, rollout: Rollout) -> Diagnostics:
        actor_gradients, critic_gradients, diagnostics = self.gradients(rollout)
        self.apply_gradients(actor_gradients, critic_gradients)
        return diagnostics

    def gradients(self, rollout: Rollout) -> tuple[list[tf.Tensor], list[tf.Tensor], Diagnostics]:
        x = rollout.observations
        # For a single step this is u = reward + (1 - done) * gamma * V(next_observation).
        next_values = self.value(rollout.next_observations)
        u = lambda_returns(rollout, next_values, self.gamma, self.settings.gae_lambda)
        values = self.value(x)
        td_error = u - values  # computed outside the tape, so no gradient flows through it

        discount = 1.0
        if self.settings.accumulate_discount:
            discount, following = discounts(self._discount.read(rollout), rollout.ended, self.gamma)
            self._discount.write(following)

        with tf.GradientTape() as tape:
            pi = self.policy(x)
            actor_loss = -tf.reduce_mean(discount * td_error * pi.log_prob(rollout.actions))
            entropy = tf.reduce_mean(pi.entropy())
            if self.settings.entropy_bonus:
                actor_loss -= self.settings.entropy_bonus * entropy
        actor_gradients = tape.gradient(actor_loss, self.actor_net.trainable_variables)

        critic_loss, critic_gradients = self.critic_gradients(x, u)

        diagnostics = {
            "actor_loss": actor_loss,
            "critic_loss": critic_loss,
            "td_error": tf.reduce_mean(td_error),
            "entropy": entropy,
        }
        if u.shape.num_elements() > 1:
            diagnostics["explained_variance"] = explained_variance(u, values)
        return actor_gradients, critic_gradients, diagnostics

    def apply_gradients(self, actor: list[tf.Tensor], critic: list[tf.Tensor]) -> None:
        self.actor_net.optimizer.apply(actor, self.actor_net.trainable_variables)
        self.critic_net.optimizer.apply(critic, self.critic_net.trainable_variables)
