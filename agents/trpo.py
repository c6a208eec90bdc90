"""Trust region policy optimisation (TRPO).

    maximise J(theta)  subject to  KL(old, new) <= delta

It proposes the natural gradient's step, then shortens it until J has risen and the measured KL is
within the bound. If no length does both, the policy stays as it was.
"""

import tensorflow as tf

from agents.fisher import backtrack
from agents.networks.flat import assign_constrained, assign_flat, flatten
from agents.networks.learner import Diagnostics
from agents.npg import NaturalPolicyGradientAgent
from agents.settings import TRPOSettings
from agents.surrogate import Samples


class TRPOAgent(NaturalPolicyGradientAgent):
    settings_class = TRPOSettings
    settings: TRPOSettings

    def take_step(self, samples: Samples, step: tf.Tensor, delta: tf.Tensor) -> Diagnostics:
        weights = self.actor_net.trainable_variables
        old_weights, old_objective = flatten(weights), self.objective(samples)

        def is_good(fraction: tf.Tensor) -> tf.Tensor:
            assign_constrained(weights, old_weights + fraction * step)
            within_bound = samples.kl(self.policy(samples.x)) <= delta
            return within_bound & (self.objective(samples) > old_objective)

        fraction = backtrack(is_good, self.settings.backtrack_factor, self.settings.backtracks)
        assign_flat(weights, tf.where(fraction > 0, flatten(weights), old_weights))
        return {"step_fraction": fraction}
