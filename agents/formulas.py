"""The formulas that the algorithms share. Sequences are shaped [time, envs]."""

from typing import Protocol

import tensorflow as tf

from agents.experience.rollout import Rollout
from agents.xla import scan


class Outcomes(Protocol):
    """A rollout, or any other steps that have these."""

    @property
    def rewards(self) -> tf.Tensor: ...

    @property
    def terminated(self) -> tf.Tensor: ...


def td_targets(rollout: Outcomes, next_values: tf.Tensor, gamma: float) -> tf.Tensor:
    """u = r + gamma V(s'), with nothing added after a terminal step."""
    return rollout.rewards + (1.0 - rollout.terminated) * gamma * tf.stop_gradient(next_values)


def lambda_returns(
    rollout: Rollout, next_values: tf.Tensor, gamma: float, lam: float = 1.0
) -> tf.Tensor:
    """G_t = r_t + gamma ((1 - lam) V(s_t+1) + lam G_t+1).

    Where an episode or the rollout stops, G_t is the TD target. So lam = 0 gives TD targets, and
    lam = 1 gives n-step returns, or over whole episodes the reward-to-go. G_t - V(s_t) is the
    generalised advantage estimate.
    """
    next_values = tf.stop_gradient(next_values)
    targets = td_targets(rollout, next_values, gamma)
    reach = gamma * lam * (1.0 - rollout.ended)

    def step(later: tf.Tensor, now: tuple[tf.Tensor, ...]) -> tf.Tensor:
        target, weight, next_value = now
        return target + weight * (later - next_value)

    return scan(step, (targets, reach, next_values), next_values[-1], reverse=True)


def discounts(first: tf.Tensor, ended: tf.Tensor, gamma: float) -> tuple[tf.Tensor, tf.Tensor]:
    """The accumulator: I <- gamma I after each step, and I <- 1 after an episode's last.

    Returns I at each step, [time, envs], and I for the step after the rollout, [envs].
    """
    after = scan(lambda discount, end: tf.where(end > 0, 1.0, gamma * discount), ended, first)
    return tf.concat([first[tf.newaxis], after[:-1]], axis=0), after[-1]


def mean(values: tf.Tensor, weights: tf.Tensor | None = None) -> tf.Tensor:
    """The mean, over the entries whose weight is 1."""
    if weights is None:
        return tf.reduce_mean(values)
    return tf.reduce_sum(weights * values) / tf.reduce_sum(weights)


def explained_variance(
    targets: tf.Tensor, values: tf.Tensor, weights: tf.Tensor | None = None
) -> tf.Tensor:
    """1 for a perfect critic, and 0 for a constant one or for constant targets."""

    def variance(x: tf.Tensor) -> tf.Tensor:
        return mean(tf.square(x - mean(x, weights)), weights)

    total = variance(targets)
    return tf.where(total > 1e-12, 1.0 - variance(targets - values) / total, 0.0)


def standardized(values: tf.Tensor) -> tf.Tensor:
    """With mean 0 and standard deviation 1. A lone value is kept, since it would become 0."""
    if values.shape.num_elements() == 1:
        return values
    # The floor keeps the rounding errors of equal values from being blown up into a signal.
    floor = 1e-5 * tf.reduce_max(tf.abs(values)) + 1e-30
    spread = tf.math.reduce_std(values)
    return tf.where(spread > floor, (values - tf.reduce_mean(values)) / spread, 0.0)
