"""Asynchronous advantage actor-critic (A3C): one global network, and workers that never wait.

Each worker, on its own environment, repeats:

    copy     the global network's weights
    compute  A2C's gradient on its copy, from its own next few steps
    push     the gradient; the global network applies it at once

Others push in the meantime, so a gradient is applied to newer weights than it was computed for.
Its staleness is the number of updates in between.
"""

import threading
from typing import Protocol

import tensorflow as tf

from agents.a2c import AdvantageActorCriticAgent
from agents.experience.rollout import Rollout
from agents.experience.spaces import Array, Spaces
from agents.learner import Diagnostics
from agents.networks.functions import assign_flat, flatten, unflatten
from agents.settings import A3CSettings
from agents.xla.compiling import Compiled


class GlobalNetwork(Protocol):
    """An `A3CAgent`, or something that stands for one in another process."""

    def pull(self) -> tuple[Array, int]: ...

    def push(self, message: Array) -> tuple[Array, int]: ...


class _Replica(AdvantageActorCriticAgent):
    """What the global network and a worker have in common: the order of their messages."""

    settings_class = A3CSettings
    settings: A3CSettings

    def build(self) -> None:
        super().build()
        self._trained = [*self.actor_net.trainable_variables, *self.critic_net.trainable_variables]
        self._scales = [s for s in (self.input_scale, self.return_units) if s is not None]
        self._totals = [scale.totals for scale in self._scales]
        # Messages are flat float64 vectors, since the running scales' totals need that precision.
        self._copied = [*self._trained, *(w for scale in self._scales for w in scale.weights)]


class A3CAgent(_Replica):
    """The global network. Given to `play_qlearning` itself, it is a single worker.

    `pglab.train("a3c", ...)` runs several: a thread for each `agent.worker(seed)`, or with
    `jobs`, workers in other processes.
    """

    def build(self) -> None:
        super().build()
        self.lock = threading.RLock()
        self._apply = Compiled(self._apply_push)

    def update(self, rollout: Rollout) -> Diagnostics:
        # With one worker nothing comes between copy and push, so it needs no copy.
        return super().update(rollout) | {"staleness": tf.constant(0.0)}

    def worker(self, seed: int) -> "A3CWorker":
        """A new worker, with its own networks and random numbers, ready for `play_qlearning`."""
        spaces = Spaces(self.observation_space, self.action_space)
        worker = A3CWorker(spaces, **self.settings.model_dump(), seed=seed)
        worker.join(self)
        return worker

    def pull(self) -> tuple[Array, int]:
        """The weights, and their version: the number of pushes so far."""
        with self.lock:
            return flatten(self._copied, tf.float64).numpy(), self.updates

    def push(self, message: Array) -> tuple[Array, int]:
        """Apply a worker's gradient. Returns what `pull` would, straight afterwards."""
        with self.lock:
            weights = self._apply(message).numpy()
            self.updates += 1
            return weights, self.updates

    def _apply_push(self, message: tf.Tensor) -> tf.Tensor:
        parts = unflatten(message, [*self._trained, *self._totals])
        actor, both = len(self.actor_net.trainable_variables), len(self._trained)
        self.decay_learning_rates()
        self.apply_gradients(parts[:actor], parts[actor:both])
        self.count_steps(tf.constant(self.settings.n_steps))
        for scale, seen in zip(self._scales, parts[both:], strict=True):
            scale.add(seen)
        return flatten(self._copied, tf.float64)


class A3CWorker(_Replica):
    """Learns as A2C does, but sends its gradients to the global network instead of using them."""

    def join(self, global_network: GlobalNetwork) -> None:
        self._global = global_network
        self._compute, self._assign = Compiled(self._compute_push), Compiled(self._assign_weights)
        self._copy(*global_network.pull())

    def learn_from(self, table: Array) -> dict[str, float]:
        diagnostics, message = (result.numpy() for result in self._compute(table))
        report = self.report(diagnostics)  # first, so that a diverged gradient is never pushed
        weights, version = self._global.push(message)
        report["staleness"] = float(version - 1 - self._version)
        self._copy(weights, version)
        return report

    def apply_gradients(self, actor: list[tf.Tensor], critic: list[tf.Tensor]) -> None:
        self._gradients = [*actor, *critic]  # kept for `_compute_push`, not applied

    def _compute_push(self, table: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        before = [tf.identity(totals) for totals in self._totals]
        diagnostics = self.train_step(self.layout.unpack(table))
        seen = [after - earlier for after, earlier in zip(self._totals, before, strict=True)]
        return diagnostics, flatten([*self._gradients, *seen], tf.float64)

    def _copy(self, weights: Array, version: int) -> None:
        self._assign(weights)
        self._version = version

    def _assign_weights(self, weights: tf.Tensor) -> None:
        assign_flat(self._copied, weights)
