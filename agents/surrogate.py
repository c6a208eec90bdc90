"""The importance-sampled objective that PPO, NPG and TRPO all improve.

    J(theta) = mean over (s, a) from pi_old of  [pi(a | s) / pi_old(a | s)] A(s, a)

Its gradient at the old parameters is the policy gradient. Away from them it ignores the change in
which states are visited, so each of the three keeps the new policy near the old in its own way.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from agents.base import Agent
from agents.errors import InputError
from agents.experience.rollout import Rollout
from agents.formulas import explained_variance, lambda_returns, standardized
from agents.networks.learner import Diagnostics
from agents.networks.modes import differ_in_training
from agents.settings import SurrogateSettings
from agents.xla import repeat


class Samples(NamedTuple):
    """A rollout as N separate samples, with all that is held fixed during an update.

    With memory, the steps stay in order: the fields are [time, N], for N sequences.
    """

    x: tf.Tensor
    actions: tf.Tensor
    old_pi: Any
    old_log_probs: tf.Tensor
    advantages: tf.Tensor
    returns: tf.Tensor

    def at(self, places: tf.Tensor) -> "Samples":
        """Some of the N samples."""
        axis = self.returns.shape.rank - 1
        part: Samples = tf.nest.map_structure(lambda f: tf.gather(f, places, axis=axis), self)
        return part

    def ratio(self, pi: Any) -> tf.Tensor:
        return tf.exp(pi.log_prob(self.actions) - self.old_log_probs)

    def surrogate(self, pi: Any) -> tf.Tensor:
        """J."""
        return tf.reduce_mean(self.ratio(pi) * self.advantages)

    def kl(self, pi: Any) -> tf.Tensor:
        """KL(old, new), averaged over the states."""
        return tf.reduce_mean(self.old_pi.kl(pi))


class SurrogateAgent(Agent):
    settings: SurrogateSettings

    def check_networks(self) -> None:
        super().check_networks()
        if kinds := differ_in_training(self.actor_net):
            raise InputError(
                f"the actor's {' and '.join(kinds)} would make the policy that learns differ from "
                "the one that acted, and the ratio needs them equal; use it in the critic alone, "
                "or use LayerNormalization"
            )

    def samples(self, rollout: Rollout) -> tuple[Samples, Diagnostics]:
        """The rollout's samples, and how well the critic foresaw their returns."""
        with self.unchanged():  # nothing has changed the networks since they chose these actions
            x, actions = self.as_samples(rollout.observations), self.as_samples(rollout.actions)
            values, old_pi = self.value(x), self.policy(x)
            next_values = self.programs.next_values(rollout, values)
        returns = lambda_returns(rollout, next_values, self.gamma, self.settings.gae_lambda)
        returns = self.as_samples(returns)
        advantages = returns - values
        if self.settings.normalize_advantages:
            advantages = standardized(advantages)
        return Samples(x, actions, old_pi, old_pi.log_prob(actions), advantages, returns), {
            "critic_loss": self.critic_loss(returns, values),
            "explained_variance": explained_variance(returns, values),
        }

    def as_samples(self, field: tf.Tensor) -> tf.Tensor:
        """From [time, envs, ...] to [N, ...] or, with memory, to [time, N, ...]."""
        steps, _, *rest = field.shape
        if not self.settings.memory:
            return tf.reshape(field, [-1, *rest])
        # A sequence is an environment's whole rollout, or an equal part of it.
        least = min(
            steps, getattr(self.settings, "sequence_steps", None) or self.settings.minibatch_size
        )
        length = next(n for n in range(least, steps + 1) if steps % n == 0)
        return tf.concat(tf.split(field, steps // length), axis=1)

    def with_entropy_bonus(self, objective: tf.Tensor, pi: Any) -> tf.Tensor:
        if not self.settings.entropy_bonus:
            return objective
        return objective + self.settings.entropy_bonus * tf.reduce_mean(pi.entropy())

    def for_each_minibatch(
        self, samples: Samples, step: Callable[[Samples], object], rollout: Rollout | None = None
    ) -> None:
        """Call `step` on shuffled minibatches, going through the samples `epochs` times.

        `refresh_advantages` needs the `rollout` that the samples came from.
        """
        *time, n = samples.returns.shape  # a minibatch takes whole sequences
        count = math.ceil(n / max(1, self.settings.minibatch_size // math.prod(time)))
        order = self.shuffled(n, count) if count > 1 else None

        def epoch(number: tf.Tensor) -> None:
            latest = self.refreshed(samples, rollout)
            if order is None:
                step(latest)
            else:
                repeat(count, lambda i: step(latest.at(tf.gather(order, number * count + i))))

        repeat(self.settings.epochs, epoch)

    def refreshed(self, samples: Samples, rollout: Rollout | None) -> Samples:
        """With `refresh_advantages`, the samples as the critic would judge them now."""
        if not self.settings.refresh_advantages:
            return samples
        if rollout is None:
            raise InputError(
                "refresh_advantages would have no effect: it needs the rollout, "
                "as in self.for_each_minibatch(samples, step, rollout)"
            )
        fresh, _ = self.samples(rollout)
        return samples._replace(advantages=fresh.advantages, returns=fresh.returns)

    def shuffled(self, n: int, count: int) -> tf.Tensor:
        """The samples of each minibatch, `count` of them in each epoch: [minibatches, size]."""
        # Sorting is slow in XLA. Two fixed shuffles with a random rotation between them give each
        # epoch another order. A few samples come twice, if that is needed to even out the parts.
        size = math.ceil(n / count)
        shuffle = np.random.default_rng(0).permutation(n).astype(np.int32)
        turns = self.generator.uniform([self.settings.epochs, 1], maxval=n, dtype=tf.int32)
        order = tf.gather(shuffle, (np.resize(shuffle, count * size) + turns) % n)
        return tf.reshape(order, [-1, size])
