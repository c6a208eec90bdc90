"""Guided policy search, in its mirror-descent form (Montgomery and Levine, 2016). It alternates:

    teach   from each start, iLQR finds a controller p:  minimise cost  subject to  KL(p, pi) <= d
    learn   fit the policy pi to the teachers' actions, by supervised learning

A teacher knows the model, but only one trajectory. Held near the policy, the teachers ask for
what one network can do, and agree with each other. Only the policy ever acts in the environment.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from agents.experience.rollout import Rollout
from agents.networks.heads import Bounded
from agents.networks.learner import Diagnostics
from agents.xla import averaged
from pglab.model_based import ilqr
from pglab.model_based.base import ModelAgent
from pglab.model_based.settings import GuidedSettings

# The constraint's multiplier eta, in `cost + eta KL`. A teacher tries them all at once.
ETAS = np.geomspace(0.003, 30, 5, dtype=np.float32)


class Teachers(NamedTuple):
    controller: ilqr.Controller
    cost: tf.Tensor  # [1, teachers]: of its whole trajectory
    kl: tf.Tensor  # [1, teachers]: from the policy, as the mean over its steps


class GuidedPolicyAgent(ModelAgent):
    settings_class = GuidedSettings
    settings: GuidedSettings

    def build_networks(self) -> None:
        self.head = Bounded.over(self.actions, self.settings.initial_std)
        self.build_actor(self.head)

    def update(self, rollout: Rollout) -> Diagnostics:
        x = tf.reshape(rollout.observations, [-1, self.observations.size])
        start = tf.stack(self.model.state_of(x), axis=-1)
        pupil = self.unroll(start, lambda _, states: self.mean_action(states))
        (teachers,) = tf.while_loop(
            lambda _: True,
            lambda teachers: (self.improve(teachers),),
            (pupil,),
            maximum_iterations=self.settings.ilqr_iterations,
        )
        # Towards its horizon a teacher grows short-sighted, so only its first half is taught.
        taught = ilqr.Controller(*(t[: self.settings.horizon // 2] for t in teachers.controller))
        noise = self.settings.state_noise * self.generator.normal(taught.states.shape)
        states = taught.states + noise
        actions = self.in_range(taught(states))

        def imitate(_: tf.Tensor) -> list[tf.Tensor]:
            with tf.GradientTape() as tape, self.training_mode(self.actor_net):
                loss = tf.reduce_mean(self.kl(actions, self.mean_action(states)))
            self.descend(tape, loss)
            return [loss]

        return {
            "actor_loss": averaged(self.settings.epochs, imitate, 1)[0],
            "kl": tf.reduce_mean(teachers.kl),
            "teacher_gain": tf.reduce_mean(pupil.cost - teachers.cost),
        }

    def improve(self, teachers: Teachers) -> Teachers:
        """One iteration of iLQR for each eta. Keeps the cheapest result within the bound."""
        states, actions, _ = teachers.controller
        jacobians, cost = ilqr.linearise(self.dynamics, states, actions)
        kl = self.kl_expansion(states, actions)
        count = states.shape[1]
        states, actions, jacobians, cost, kl = tf.nest.map_structure(
            lambda t: tf.concat([t] * len(ETAS), axis=1), (states, actions, jacobians, cost, kl)
        )
        eta = np.repeat(ETAS, count)[:, np.newaxis]
        both = ilqr.Quadratic(
            cost.gradient + eta * kl.gradient, cost.hessian + eta[..., np.newaxis] * kl.hessian
        )
        low, high = self.head.centre - self.head.radius, self.head.centre + self.head.radius
        changes, gains = ilqr.backward(jacobians, both, (low - actions, high - actions), self.gamma)
        plan = ilqr.Controller(states, actions + changes, gains)
        tried = self.unroll(states[0], plan.at, gains)
        # The teachers so far are candidates too, so none gets worse.
        every = tf.nest.map_structure(lambda *ts: tf.concat(ts, axis=1), teachers, tried)
        allowed = (every.kl <= self.settings.max_kl) & tf.math.is_finite(every.cost)
        costs = tf.reshape(tf.where(allowed, every.cost, np.inf), [-1, count])
        best = tf.argmin(costs, output_type=tf.int32) * count + tf.range(count)
        better: Teachers = tf.nest.map_structure(lambda t: tf.gather(t, best, axis=1), every)
        return better

    def unroll(self, start: tf.Tensor, act: ilqr.Act, gains: tf.Tensor | None = None) -> Teachers:
        """Follow `act` through the model. With no `gains`, it is the policy that is followed."""
        horizon, size = self.settings.horizon, self.actions.size
        states, actions, costs = ilqr.forward(
            self.dynamics, start, lambda t, s: self.in_range(act(t, s)), horizon, size
        )
        if gains is None:
            _, gains = ilqr.with_jacobian(self.mean_action, states)
        weights = np.float32(self.gamma) ** np.arange(horizon, dtype=np.float32)[:, np.newaxis]
        return Teachers(
            ilqr.Controller(states, actions, gains),
            tf.reduce_sum(weights * costs, axis=0, keepdims=True),
            tf.reduce_mean(self.kl(actions, self.mean_action(states)), axis=0, keepdims=True),
        )

    def dynamics(self, states: tf.Tensor, actions: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        state, rewards, _ = self.model.step(tuple(tf.unstack(states, axis=-1)), actions)
        return tf.stack(state, axis=-1), -rewards

    def mean_action(self, states: tf.Tensor) -> tf.Tensor:
        return self.policy(self.model.observe(tuple(tf.unstack(states, axis=-1)))).mean

    def in_range(self, actions: tf.Tensor) -> tf.Tensor:
        centre, radius = self.head.centre, self.head.radius
        return tf.clip_by_value(actions, centre - radius, centre + radius)

    def kl(self, actions: tf.Tensor, means: tf.Tensor) -> tf.Tensor:
        """Between two Gaussians that have the policy's spread."""
        return 0.5 * tf.reduce_sum(((actions - means) / self.head.spread) ** 2, axis=-1)

    def kl_expansion(self, states: tf.Tensor, actions: tf.Tensor) -> ilqr.Quadratic:
        """`kl` from the policy as a quadratic in z, with the policy taken as linear."""
        n = states.shape[-1]
        gap, slope = ilqr.with_jacobian(
            lambda z: (z[..., n:] - self.mean_action(z[..., :n])) / self.head.spread,
            tf.concat([states, actions], axis=-1),
        )
        across = ilqr.transposed(slope)
        return ilqr.Quadratic(ilqr.apply(across, gap), ilqr.product(across, slope))
