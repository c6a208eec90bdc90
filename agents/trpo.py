"""Trust region policy optimisation (TRPO).

    maximise J(theta)  subject to  KL(old, new) <= delta

It proposes the natural gradient's step, then shortens it until J has risen and the measured KL is
within the bound. If no length does both, the policy stays as it was.
"""

import tensorflow as tf

from agents.learner import Diagnostics
from agents.networks.functions import assign_flat, flatten
from agents.npg import NaturalPolicyGradientAgent
from agents.settings import TRPOSettings
from agents.surrogate import Samples


class TRPOAgent(NaturalPolicyGradientAgent):
    settings_class = TRPOSettings
    settings: TRPOSettings

    def take_step(self, samples: Samples, step: tf.Tensor, delta: tf.Tensor) -> Diagnostics:
        weights = self.actor_net.trainable_variables
        old_weights, old_objective = flatten(weights), self.objective(samples)

        def attempt(fraction: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            assign_flat(weights, old_weights + fraction * step)
            within_bound = samples.kl(self.policy(samples.x)) <= delta
            accepted = within_bound & (self.objective(samples) > old_objective)
            return tf.where(accepted, fraction, fraction * self.settings.backtrack_factor), accepted

        fraction, accepted = tf.while_loop(
            lambda _, accepted: ~accepted,
            attempt,
            (tf.constant(1.0), tf.constant(False)),
            maximum_iterations=self.settings.backtracks,
        )
        assign_flat(weights, tf.where(accepted, flatten(weights), old_weights))
        return {"step_fraction": tf.where(accepted, fraction, 0.0)}
