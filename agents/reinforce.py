"""REINFORCE: the policy gradient from N whole episodes.

    gradient = (1 / N) sum_n sum_t (G - b) grad log pi(a_t | s_t)

The notes improve it a step at a time, and each step is a setting:

    G   the trajectory's return, or with `reward_to_go` only the rewards from t on
        (discounted by `gamma`; 1 turns that off)
    b   `baseline`: "none", "constant" or a number, or "value" for V(s_t)
    N   `episodes_per_update`
"""

import tensorflow as tf

from agents.base import Agent
from agents.experience.rollout import Rollout
from agents.formulas import explained_variance, lambda_returns, mean
from agents.networks.learner import Diagnostics
from agents.settings import ReinforceSettings
from agents.xla import repeat


class ReinforceAgent(Agent):
    settings_class = ReinforceSettings
    settings: ReinforceSettings

    def build(self) -> None:
        self._past_average = self.add_variable("past_average", 0.0)
        self._past_batches = self.add_variable("past_batches", 0.0)

    def update(self, rollout: Rollout) -> Diagnostics:
        # Each column of the rollout is one episode, and `valid` is 0 after its end.
        x, valid = rollout.observations, rollout.valid
        episodes = self.settings.episodes_per_update
        has_critic = self.settings.baseline == "value"

        # Only a critic can say what would have followed an episode that a time limit cut.
        tail = self.value(rollout.next_observations) if has_critic else tf.zeros_like(valid)
        to_go = lambda_returns(rollout, valid * tail, self.gamma)
        returns = to_go if self.settings.reward_to_go else tf.broadcast_to(to_go[0], to_go.shape)
        baseline = self.baseline(x, returns, valid)

        with tf.GradientTape() as tape, self.training_mode(self.actor_net):
            pi = self.policy(x)
            terms = (returns - baseline) * pi.log_prob(rollout.actions)
            if self.settings.entropy_bonus:
                terms += self.settings.entropy_bonus * pi.entropy()
            # Divide by N. Dividing by the number of steps would favour short episodes.
            actor_loss = -tf.reduce_sum(valid * terms) / episodes
        self.descend(tape, actor_loss)

        diagnostics = {"actor_loss": actor_loss, "entropy": mean(pi.entropy(), valid)}
        if has_critic:
            diagnostics["critic_loss"] = self.critic_loss(to_go, baseline, valid)
            diagnostics["explained_variance"] = explained_variance(to_go, baseline, valid)
            repeat(self.settings.critic_epochs, lambda _: self.fit_critic(x, to_go, valid))
        return diagnostics

    def baseline(self, x: tf.Tensor, returns: tf.Tensor, valid: tf.Tensor) -> tf.Tensor:
        """b. It must not depend on this batch's actions, or the gradient would be biased."""
        match self.settings.baseline:
            case "none":
                return tf.constant(0.0)
            case "value":
                return self.value(x)
            case "constant":
                # The mean of earlier batches, the latest ten or so once there are more.
                before = tf.identity(self._past_average)
                share = tf.maximum(1.0 / self._past_batches.assign_add(1.0), 0.1)
                self._past_average.assign_add(share * (mean(returns, valid) - before))
                return before
            case number:
                return self.scaled_rewards(tf.constant(number))
