"""Asynchronous advantage actor-critic (A3C): one global network, and workers that never wait.

Each worker, on its own environment, repeats:

    copy     the global network's weights
    compute  A2C's gradient on its copy, from its own next few steps
    push     the gradient; the global network applies it at once

Others push in the meantime, so a gradient is applied to newer weights than it was computed for.
Its staleness is the number of updates in between.
"""

import threading
import weakref
from functools import cache
from typing import Any, Protocol

import tensorflow as tf

from agents.a2c import AdvantageActorCriticAgent
from agents.experience.rollout import Rollout
from agents.experience.spaces import Array
from agents.networks.learner import Diagnostics
from agents.networks.messages import Messages
from agents.settings import A3CSettings
from agents.storage.state import description_of, take_on
from agents.xla.compiling import Compiled


class GlobalNetwork(Protocol):
    """An `A3CAgent`, or something that stands for one in another process."""

    def pull(self) -> tuple[Array, int]: ...

    def push(self, message: Array) -> tuple[Array, int]: ...

    def make_room_for_masks(self) -> None: ...


class A3CAgent(AdvantageActorCriticAgent):
    """The global network. Given to `play_qlearning` itself, it is a single worker.

    `pglab.train("a3c", ...)` runs several: a thread for each `agent.worker(seed)`, or with
    `jobs`, workers in other processes.
    """

    settings_class = A3CSettings
    settings: A3CSettings

    def build(self) -> None:
        self.lock = threading.RLock()
        self._workers: weakref.WeakSet[A3CWorker] = weakref.WeakSet()

    def update(self, rollout: Rollout) -> Diagnostics:
        # With one worker nothing comes between copy and push, so it needs no copy.
        return super().update(rollout) | {"staleness": tf.constant(0.0)}

    def worker(self, seed: int) -> "A3CWorker":
        """A new worker, with its own networks and random numbers, ready for `play_qlearning`."""
        worker: Any = self.sibling(seed, worker_class(type(self)))
        take_on(worker, description_of(self))
        worker.join(self)
        self._workers.add(worker)
        return worker  # type: ignore[no-any-return]

    def pull(self) -> tuple[Array, int]:
        """The weights, and their version: the number of pushes so far."""
        with self.lock:
            return Messages(self).weights().numpy(), self.updates

    def push(self, message: Array) -> tuple[Array, int]:
        """Apply a worker's gradient. Returns what `pull` would, straight afterwards."""
        with self.lock:
            self.notice_changes()
            weights = self._apply(message).numpy()
            self.updates += 1
            return weights, self.updates

    def make_programs(self) -> None:
        super().make_programs()
        self._apply = Compiled(self._apply_push)
        for worker in vars(self).get("_workers", ()):  # what changed here changes for them too
            worker.follow(self)

    def _apply_push(self, message: tf.Tensor) -> tf.Tensor:
        messages = Messages(self)
        self.decay_learning_rates()
        self.apply_gradients(messages.receive(message), [self.actor_net, self.critic_net])
        self.count_steps(tf.constant(self.settings.n_steps))
        self.move_scale()
        return messages.weights()


class A3CWorker(A3CAgent):
    """Learns as A2C does, but sends its gradients to the global network instead of using them."""

    def join(self, global_network: GlobalNetwork) -> None:
        self._global = global_network
        self._copy(*global_network.pull())
        if self.x_layout.mask_size:
            global_network.make_room_for_masks()

    @property
    def updates_of_all(self) -> int:
        return self._version

    def follow(self, agent: A3CAgent) -> None:
        vars(self)["settings"] = agent.settings
        take_on(self, description_of(agent))
        self.make_programs()

    def learn_from(self, table: Array) -> dict[str, float]:
        diagnostics, message = (result.numpy() for result in self._compute(table))
        report = self.report(diagnostics)  # first, so that a diverged gradient is never pushed
        weights, version = self._global.push(message)
        report["staleness"] = float(version - 1 - self._version)
        self._copy(weights, version)
        return report

    def make_programs(self) -> None:
        super().make_programs()
        self._compute = self.programs.compiled(self._compute_push)
        self._assign = Compiled(lambda weights: Messages(self).take_weights(weights))

    def add_masks(self) -> None:
        super().add_masks()
        if "_global" in vars(self):  # so that it is saved and exported with them
            self._global.make_room_for_masks()

    def counts_for(self, scale: Any) -> tf.Tensor:
        return tf.constant(True)  # the global network decides, since it has the learning rates

    def _compute_push(self, table: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        messages = Messages(self)
        actor, critic, diagnostics = self.gradients(self.begin_update(self.layout.unpack(table)))
        message = messages.pack([*actor, *critic], self._now.seen)
        return self.end_update(diagnostics), message

    def _copy(self, weights: Array, version: int) -> None:
        self._assign(weights)
        self._version = version


@cache
def worker_class(cls: type[A3CAgent]) -> type[A3CWorker]:
    """The class of an agent's workers. A subclass's own methods are its workers' too."""
    if cls is A3CAgent:
        return A3CWorker
    return type(f"{cls.__name__}Worker", (cls, A3CWorker), {"__module__": __name__})
