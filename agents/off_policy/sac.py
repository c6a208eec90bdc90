"""Soft actor-critic (SAC): maximise the return plus alpha times the policy's entropy H.

    V(s)  =  E_a [min(Q1, Q2)(s, a)] + alpha H(pi(. | s))       the soft value
    critics:  Q1, Q2 (s, a) -> r + gamma V_target(s')
    actor:    maximise  V(s)
    alpha:    rises while H is below its target, and falls while it is above

For discrete actions the expectation is a sum. For continuous ones it is one sample, written as a
function of the actor's outputs and of noise, so that the gradient flows through the action.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from agents.experience.rollout import Rollout
from agents.experience.spaces import Choices
from agents.formulas import td_targets
from agents.networks.heads import Probabilities, SquashedMeans
from agents.off_policy.replay import ReplayAgent
from agents.settings import SACSettings


class SACAgent(ReplayAgent):
    """`critic_net` is Q1, and `critics` has both."""

    settings_class = SACSettings
    settings: SACSettings
    reports = ("critic_loss", "actor_loss", "q", "entropy", "alpha")

    def build_networks(self) -> None:
        actions = self.actions
        if isinstance(actions, Choices):
            self.build_actor(Probabilities(actions.counts))
        else:
            head = SquashedMeans.over(actions, self.settings.initial_std)
            self.build_actor(head, outputs=2 * actions.size)
        self.critics = [self.build_q("critic"), self.build_q("twin")]

    def build(self) -> None:
        super().build()
        self.targets = [self.add_target("critic"), self.add_target("twin")]
        self.alpha = self.add_variable("alpha", self.settings.entropy_bonus)

    def gradient_step(self, batch: Rollout) -> Sequence[tf.Tensor]:
        next_values, _ = self.soft_value(batch.next_observations, self.targets)
        y = td_targets(batch, next_values, self.gamma)
        critic_loss = sum(self.fit_q(critic, batch, y) for critic in self.critics) / 2

        with tf.GradientTape() as tape, self.training_mode(self.actor_net):
            values, entropy = self.soft_value(batch.observations, self.critics)
            actor_loss = -tf.reduce_mean(values)
        self.descend(tape, actor_loss)

        entropy = tf.reduce_mean(entropy)
        if rate := self.settings.temperature_rate:
            alpha = self.alpha * tf.exp(rate * (self.wanted_entropy(batch.observations) - entropy))
            # Bounded, or a target that no policy can meet would take it to 0 or to infinity.
            self.alpha.assign(tf.clip_by_value(alpha, 1e-6, 1e6))
        return critic_loss, actor_loss, tf.reduce_mean(y), entropy, tf.identity(self.alpha)

    def soft_value(self, x: tf.Tensor, critics: list[Any]) -> tuple[tf.Tensor, tf.Tensor]:
        """V(x), and the entropy that is part of it."""
        pi = self.policy(x)
        if isinstance(self.actions, Choices):
            each = tf.minimum(*(self.values(x, critic) for critic in critics))
            q, entropy = tf.reduce_sum(tf.exp(pi.log_probs[:, 0]) * each, axis=-1), pi.entropy()
        else:
            u = pi.u.sample(self.generator.uniform(pi.u.mean.shape))
            q = tf.minimum(*(self.q(x, pi.squash(u), critic) for critic in critics))
            entropy = -pi.log_density(u)
        return q + self.alpha * entropy, entropy

    def wanted_entropy(self, x: tf.Tensor) -> Any:
        """`target_entropy`, which for a Box is given as if each range were [-1, 1]."""
        actions, target = self.actions, self.settings.target_entropy
        if isinstance(actions, Choices):
            if (mask := self.x_layout.mask(x)) is None:
                return 0.3 * math.log(actions.output_size) if target is None else target
            most = tf.math.log(tf.reduce_sum(tf.cast(mask, tf.float32), axis=-1))
            return tf.reduce_mean(0.3 * most if target is None else tf.minimum(target, most))
        return (-actions.size if target is None else target) + float(np.log(actions.radius).sum())
