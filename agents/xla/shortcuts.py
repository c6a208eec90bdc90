"""The one place where a short cut is chosen. Each gives what `plain.Programs` would, sooner.

columns        Dense layers with the batch on the last axis, which XLA vectorises better
packed         an observation and its noise as one argument, since each argument has a price;
               and the next memory in the same result as the action
one kernel     a small update as a single kernel, with no hand-over between its operations
acting ahead   the next action drawn in the update's own call, which halves the calls
LiteRT         a small policy sampled outside TensorFlow, whose every call is slow to start
next values    V of a next observation taken from the step that follows it
checked once   an observation that `learn` has checked is not checked again, in `decide` or after
cache          compiled programs kept on disk; `pglab.configure` turns this one on
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import tensorflow as tf

from agents.experience.rollout import Rollout
from agents.experience.spaces import Array
from agents.networks.forward import next_memory
from agents.networks.learner import MAX_DIAGNOSTICS
from agents.subclassing.overrides import overridden
from agents.xla import columns, lite
from agents.xla.kernel import as_one_kernel
from agents.xla.next_values import from_following_steps
from agents.xla.plain import Programs

ALLOWED = {"columns", "packed", "one kernel", "acting ahead", "LiteRT", "next values"}
ALLOWED |= {"checked once"}

_SMALL_BATCH = 64  # steps. In a larger one, the arithmetic outweighs the hand-overs.
_LARGE_BATCH = 1024  # steps. On fewer, a pass of the critic is too quick to be worth saving.


class Shortcuts(Programs):
    def __init__(self, agent: Any) -> None:
        super().__init__(agent)
        self._allowed = set(ALLOWED)
        self.packed_acting = self.compiled(self._act_on_table)
        self.training = self.compiled(self._train)
        self.training_and_acting = self.compiled(self._train_and_act)
        self._converted: dict[tuple[int, int], lite.LitePolicy | None] = {}
        self._lite: lite.LitePolicy | None = None  # the one in use
        self._looks_ahead = False
        self._expected: Array | None = None
        self._ready: tuple[bytes, Array] | None = None  # observations, and the samples for them
        self._advanced: tuple[bytes, Array] | None = None  # and the memories that follow them
        self._encoded: tuple[object, Array] | None = None  # an observation, and its encoding

    def through(self, layers: Sequence[Any], x: tf.Tensor, training: bool) -> tf.Tensor:
        if "columns" in self._allowed and tf.inside_function() and self.with_xla:
            return columns.through(layers, x, training)
        return super().through(layers, x, training)

    def next_values(self, rollout: Rollout, values: tf.Tensor) -> tf.Tensor:
        is_worth_it = rollout.rewards.shape.num_elements() >= _LARGE_BATCH or not self.with_xla
        if "next values" in self._allowed and is_worth_it and not self.agent.settings.memory:
            return from_following_steps(self.agent.value, rollout, values)
        return super().next_values(rollout, values)

    def encode(self, observation: Any, what: str = "observation") -> Array:
        is_numbers = type(observation) is np.ndarray and not observation.dtype.hasobject
        if not (is_numbers and "checked once" in self._allowed):
            return super().encode(observation, what)
        content = observation.dtype, observation.shape, observation.tobytes()
        known = self._encoded
        if known is None or known[0] != content:
            known = self._encoded = content, super().encode(observation, what).copy()
        return known[1].copy()

    def choose(self, x: Array, rng: np.random.Generator | None) -> Array:
        x = np.asarray(x, np.float32)
        if rng is self.agent.rng:
            ready, self._ready = self._ready, None
            if ready is not None and ready[0] == x.tobytes():
                return ready[1]
            if self._lite is not None and x.shape == self._lite.shape:  # until a first mask
                return self._lite(x)
        remembered = self.agent.x_layout.memory_size
        # Outside XLA, taking large images apart again costs more than an argument does.
        if "packed" not in self._allowed or not (self.with_xla or remembered):
            return super().choose(x, rng)
        results: Array = self.packed_acting(np.concatenate([x, self.noise(len(x), rng)], 1)).numpy()
        if remembered:
            self._advanced = x.tobytes(), results[:, -remembered:]
            return results[:, :-remembered]
        return results

    def advance(self, x: Array) -> Array:
        advanced, self._advanced = self._advanced, None
        return advanced[1] if advanced and advanced[0] == x.tobytes() else super().advance(x)

    def train(self, table: Array) -> Array:
        x, self._expected = self._expected, None
        self._advanced = None
        if len(table) == 1 and "acting ahead" in self._allowed and self._samples_in_graph():
            return self._train_and_sample(table[0], x)
        values = super().train(table)
        if self._lite is not None:
            self._lite.refresh()
        return values

    @contextmanager
    def left_alone(self, envs: int | None) -> Iterator[None]:
        # A method of the user's own may change the weights between an update and the next action.
        in_between = ["learn_from", "choose", *(["decide", "learn"] if envs is None else [])]
        self._looks_ahead = not overridden(self.agent, *in_between)
        if self._looks_ahead and envs is not None and self._suits_lite(envs):
            if (shape := (envs, self.agent.x_layout.size)) not in self._converted:
                self._converted[shape] = lite.convert(self.agent, envs)
            if policy := self._converted[shape]:
                policy.begin()
            self._lite = policy
        try:
            yield
        finally:
            self._looks_ahead, self._expected, self._ready, self._lite = False, None, None, None

    def refresh(self) -> None:
        self._ready = None
        if self._lite is not None:
            self._lite.refresh()

    def expect(self, x: Array) -> None:
        self._expected = x if self._looks_ahead else None

    def _samples_in_graph(self) -> bool:
        if "_in_graph" not in vars(self):
            self._in_graph = not overridden(self.agent, "choose", "act")
            self._in_graph &= self.with_xla and not self.agent.settings.memory
        return self._in_graph

    def _suits_lite(self, envs: int) -> bool:
        return (
            "LiteRT" in self._allowed
            and not tf.config.functions_run_eagerly()
            and self.agent.settings.batch[0] != 1  # there, acting ahead saves more
            and not overridden(self.agent, "act", "policy", "raw_outputs")
            and lite.suits(self.agent, envs)
        )

    def _train_and_sample(self, rows: Array, x: Array | None) -> Array:
        """One program serves whether or not the samples are wanted, so the weights are the same."""
        if x is None:
            size = self.agent.x_layout.size + self.agent.actions.noise_size
            numbers = [rows, np.zeros((len(rows), size), np.float32)]
        else:
            x = np.asarray(x, np.float32)
            numbers = [rows, x, self.agent.episode_state.noise(1, len(x), ahead=len(rows))[0]]
        results: Array = self.training_and_acting(np.concatenate(numbers, 1)).numpy()
        if x is not None:
            self._ready = x.tobytes(), results[MAX_DIAGNOSTICS:].reshape(len(x), -1)
        return results[:MAX_DIAGNOSTICS]

    # These are compiled.

    def _act_on_table(self, table: tf.Tensor) -> tf.Tensor:
        agent = self.agent
        rows, noise = tf.split(table, [agent.x_layout.size, -1], axis=-1)
        samples = agent.act(x := agent.x_layout.expand(rows), noise)
        return tf.concat([samples, next_memory(agent, x)], -1) if agent.settings.memory else samples

    def _train(self, table: tf.Tensor) -> tf.Tensor:
        def train() -> tf.Tensor:
            return self.agent.train_step(self.agent.layout.unpack(table))

        return self._at_once(train, table, MAX_DIAGNOSTICS)

    def _train_and_act(self, numbers: tf.Tensor) -> tf.Tensor:
        agent = self.agent

        def train_and_act() -> tf.Tensor:
            rows, table = tf.split(numbers, [agent.layout.width, -1], axis=-1)
            diagnostics = agent.train_step(agent.layout.unpack(rows[tf.newaxis]))
            return tf.concat([diagnostics, tf.reshape(self._act_on_table(table), [-1])], 0)

        size = MAX_DIAGNOSTICS + numbers.shape[0] * agent.actions.size
        return self._at_once(train_and_act, numbers, size)

    def _at_once(self, function: Any, table: tf.Tensor, size: int) -> tf.Tensor:
        is_small = (
            table.shape[:-1].num_elements() <= _SMALL_BATCH and not self.agent.x_layout.frames
        )
        if "one kernel" in self._allowed and is_small and self.with_xla:
            return as_one_kernel(function, table, size)
        return function()
