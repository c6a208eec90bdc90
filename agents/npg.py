"""Natural policy gradient (NPG): the steepest step when distance is measured by KL.

direction  x = F^-1 g,                  g the policy gradient and F the Fisher matrix
step       sqrt(2 delta / x'F x) x,     so that KL, about step'F step / 2, is delta
"""

import tensorflow as tf

from agents.experience.rollout import Rollout
from agents.fisher import conjugate_gradients, fisher_vector_product
from agents.learner import Diagnostics
from agents.networks.functions import assign_flat, flatten
from agents.settings import NaturalSettings
from agents.surrogate import Samples, SurrogateAgent


class NaturalPolicyGradientAgent(SurrogateAgent):
    settings_class = NaturalSettings
    settings: NaturalSettings

    def update(self, rollout: Rollout) -> Diagnostics:
        samples, diagnostics = self.samples(rollout)
        weights = self.actor_net.trainable_variables
        delta = self.settings.max_kl * self.remaining()

        with tf.GradientTape() as tape:
            objective = self.objective(samples)
        g = flatten(tape.gradient(objective, weights))

        def fisher(v: tf.Tensor) -> tf.Tensor:
            product = fisher_vector_product(lambda: samples.kl(self.policy(samples.x)), weights, v)
            return product + self.settings.damping * v

        x = conjugate_gradients(fisher, g, self.settings.cg_iterations)
        # x'F x is x'g. With no gradient it is 0, and so is the step.
        curvature = tf.reduce_sum(x * g)
        step = tf.where(curvature > 1e-30, tf.sqrt(2.0 * delta / curvature), 0.0) * x
        diagnostics |= self.take_step(samples, step, delta)

        self.for_each_minibatch(samples, lambda batch: self.fit_critic(batch.x, batch.returns))

        pi = self.policy(samples.x)
        return diagnostics | {
            "actor_loss": -self.objective(samples),
            "entropy": tf.reduce_mean(pi.entropy()),
            "kl": samples.kl(pi),
        }

    def objective(self, samples: Samples) -> tf.Tensor:
        pi = self.policy(samples.x)
        return self.with_entropy_bonus(samples.surrogate(pi), pi)

    def take_step(self, samples: Samples, step: tf.Tensor, delta: tf.Tensor) -> Diagnostics:
        """NPG trusts the quadratic estimate of KL, and takes the whole step."""
        weights = self.actor_net.trainable_variables
        assign_flat(weights, flatten(weights) + step)
        return {}
