"""Running statistics of observations and rewards, which one wild value cannot spoil.

Once there is a spread to judge by, a wild value is counted as if it were only far out. The first
values have nothing to be judged by, so they are on probation: if what follows them is far
steadier, they are forgotten.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from agents.experience.images import Part
from agents.experience.rollout import PerEnv, Rollout
from agents.networks.scaling import CLIP, ReturnUnits, Standardize
from agents.xla import scan

MAX_REWARD = 100.0  # times the usual size of a return
PROBATION = 6  # windows. Each is as long as all that came before it.
_FIRST_WINDOW = 64
_STEADIER = 10.0
IMAGES_COUNTED = 32  # of each rollout. Counting all would cost as much as learning from them.
_ROUNDING = 2e-7  # of a float32, as a share of its size


def moments(samples: tf.Tensor, valid: tf.Tensor) -> tf.Tensor:
    """[count, mean, sum of squared deviations] of each column, over the rows where `valid` is 1."""
    x = tf.cast(samples, tf.float64)
    weights = tf.cast(tf.reshape(valid, [-1, 1]), tf.float64)
    # Measured from the first sample, so that a constant's deviations are exactly 0.
    gaps = weights * (x - x[0])
    count, total = tf.reduce_sum(weights), tf.reduce_sum(gaps, axis=0)
    shift = total / tf.maximum(count, 1.0)
    squares = tf.maximum(tf.reduce_sum(gaps * gaps, axis=0) - total * shift, 0.0)
    return tf.stack([tf.fill(shift.shape, count), x[0] + shift, squares])


def merged(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """The moments of two sets of samples together (Chan et al., 1979)."""
    (n1, mean1, squares1), (n2, mean2, squares2) = tf.unstack(first), tf.unstack(second)
    gap, share = mean2 - mean1, n2 / tf.maximum(n1 + n2, 1.0)
    return tf.stack([n1 + n2, mean1 + share * gap, squares1 + squares2 + n1 * share * gap * gap])


def deviation(totals: tf.Tensor) -> tf.Tensor:
    """The standard deviation, or 0 for what varies only by rounding."""
    count, mean, squares = tf.unstack(totals)
    std = tf.sqrt(squares / tf.maximum(count, 1.0))
    return tf.where(std > _ROUNDING * tf.abs(mean) + 1e-30, std, tf.zeros_like(std))


def root_mean_square(totals: tf.Tensor) -> tf.Tensor:
    count, mean, squares = tf.unstack(totals)
    return tf.sqrt(mean * mean + squares / tf.maximum(count, 1.0))


class Tally:
    """The moments of all that has been seen, and of the latest window, to check them against."""

    def __init__(self, totals: Any, spread: Any) -> None:
        self.totals, self._spread = totals, spread
        self.window = tf.Variable(np.zeros(totals.shape), trainable=False)
        self.checks = tf.Variable(np.zeros(totals.shape[1]), trainable=False)

    def add(self, batch: tf.Tensor) -> tf.Tensor:
        """Count a batch's moments. Returns True for each column whose past was forgotten."""
        totals, window = (merged(tf.identity(m), batch) for m in (self.totals, self.window))
        is_full = window[0] >= tf.maximum(totals[0] / 2, _FIRST_WINDOW)
        recent = self._spread(window)
        is_checked = is_full & (recent > 0) & (self.checks < PROBATION)
        is_spoilt = is_checked & (self._spread(totals) > _STEADIER * recent)
        self.totals.assign(tf.where(is_spoilt, window, totals))
        self.window.assign(tf.where(is_full, tf.zeros_like(window), window))
        self.checks.assign_add(tf.cast(is_checked, tf.float64))
        return is_spoilt


class ObservationScale:
    """Counting observations changes no network. Only `move` does, so an update can allow for it."""

    def __init__(self, size: int, images: Sequence[Part] = ()) -> None:
        """Each pixel of `images` has a mean of its own, and all share one spread."""
        self.layer, self.images = Standardize(size), images
        for image in images:
            first = self.layer.scale.numpy()
            first[image.flat] = 1 / max(float(image.space.high.max()), 1.0)
            self.layer.scale.assign(first)
        self._tally = Tally(self.layer.totals, deviation)
        # Weights that were taught before any update suit the scale that they were taught with.
        self.held = tf.Variable(False, trainable=False)
        self.variables = {
            "window": self._tally.window,
            "checks": self._tally.checks,
            "held": self.held,
        }
        self.counted = [self.layer.totals]  # the shapes of what `observe` returns

    def observe(self, observations: tf.Tensor, valid: tf.Tensor) -> list[tf.Tensor]:
        """Count the observations where `valid` is 1. Returns what `add` needs to do the same."""
        totals = tf.identity(self.layer.totals)
        mean, std = tf.cast(totals[1], tf.float32), tf.cast(self._spread(totals), tf.float32)
        reach = tf.where(std > 0, CLIP * std, np.inf)
        x = tf.reshape(observations, [-1, self.layer.size])
        seen = moments(tf.clip_by_value(x, mean - reach, mean + reach), valid)
        self.add(seen)
        return [seen]

    def add(self, seen: tf.Tensor) -> None:
        self._tally.add(seen)

    def _spread(self, totals: tf.Tensor) -> tf.Tensor:
        std = deviation(totals)
        for image in self.images:
            shared = tf.fill([image.size], tf.sqrt(tf.reduce_mean(std[image.flat] ** 2)))
            std = tf.concat([std[: image.flat.start], shared, std[image.flat.stop :]], axis=0)
        return std

    def weights(self) -> tf.Tensor:
        """The layer's [mean, scale] as they are."""
        return tf.stack([tf.identity(self.layer.mean), tf.identity(self.layer.scale)])

    def goal(self) -> tf.Tensor:
        """The [mean, scale] that the statistics call for."""
        totals, now = tf.identity(self.layer.totals), self.weights()
        # The networks know nothing about a feature that has never varied, so it is switched off.
        scale = tf.math.divide_no_nan(tf.ones_like(totals[1]), self._spread(totals))
        goal = tf.cast(tf.stack([totals[1], scale]), tf.float32)
        # A feature that is now always clipped tells the networks nothing, and so is not held.
        in_range = tf.abs(goal[0] - now[0]) * now[1] < CLIP
        return tf.where((totals[0] == 0) | (self.held & in_range), now, goal)

    def move(self, weights: tf.Tensor) -> None:
        self.layer.mean.assign(weights[0])
        self.layer.scale.assign(weights[1])

    def suit(self, observations: Any) -> None:
        """Take the scale of a teacher's observations."""
        for part in np.array_split(observations, min(8, len(observations))):
            self.observe(tf.constant(part, tf.float32), tf.ones(len(part)))
        self._move_with_all_on(self.goal())

    def allow_for_a_new_task(self) -> None:
        """A feature that was constant may now differ, by many of its tiny standard deviations."""
        if not np.all(self.layer.scale):
            self._move_with_all_on(self.weights())
            self.held.assign(True)

    def _move_with_all_on(self, weights: tf.Tensor) -> None:
        """For a scale that is about to be held, in which no feature may stay switched off."""
        mean, scale = tf.unstack(weights)
        self.move([mean, tf.where(scale > 0, scale, 1 / tf.maximum(tf.abs(mean), 1.0))])


class RewardScale:
    """Rewards are divided by the root mean square of each episode's discounted sum so far.

    Unlike the standard deviation, that is no trouble for constant returns.
    """

    def __init__(self, running_return: PerEnv) -> None:
        self.layer, self._running = ReturnUnits(1), running_return
        self._rewards = Tally(tf.Variable(np.zeros((3, 1)), trainable=False), root_mean_square)
        tally = self._rewards
        self.variables = {"totals": tally.totals, "window": tally.window, "checks": tally.checks}
        self.counted = [tally.totals, self.layer.totals]  # the shapes of what `observe` returns

    def scaled(self, rewards: tf.Tensor) -> tf.Tensor:
        return self._bounded(rewards) / self.layer.scale[0]

    def observe(self, rollout: Rollout, valid: tf.Tensor, gamma: float) -> list[tf.Tensor]:
        """Count the steps where `valid` is 1. Returns what `add` needs to do the same."""
        rewards = self._bounded(rollout.rewards)
        of_rewards = moments(tf.reshape(rewards, [-1, 1]), valid)
        is_spoilt = self._rewards.add(of_rewards)

        goes_on = rollout.valid * (1.0 - rollout.ended)
        carried = tf.concat([tf.ones_like(goes_on[:1]), goes_on[:-1]], axis=0)
        first = tf.where(is_spoilt, 0.0, self._running.read(rollout))
        returns = scan(
            lambda total, now: now[0] + gamma * now[1] * total, (rewards, carried), first
        )
        self._running.write(returns[-1] * goes_on[-1])
        of_returns = moments(tf.reshape(returns, [-1, 1]), valid)
        self._add_returns(of_returns, is_spoilt)
        return [of_rewards, of_returns]

    def add(self, of_rewards: tf.Tensor, of_returns: tf.Tensor) -> None:
        self._add_returns(of_returns, self._rewards.add(of_rewards))

    def _add_returns(self, seen: tf.Tensor, is_spoilt: tf.Tensor) -> None:
        totals = tf.where(is_spoilt, seen, merged(tf.identity(self.layer.totals), seen))
        size = tf.cast(root_mean_square(totals), tf.float32)
        self.layer.totals.assign(totals)
        self.layer.scale.assign(tf.where(size > 1e-30, size, self.layer.scale))

    def _bounded(self, rewards: tf.Tensor) -> tf.Tensor:
        has_scale = root_mean_square(tf.identity(self.layer.totals))[0] > 1e-30
        limit = tf.where(has_scale, MAX_REWARD * self.layer.scale[0], np.inf)
        return tf.clip_by_value(rewards, -limit, limit)
