"""The plain way to run an agent: its own `act` and `train_step`, compiled, on its own layers."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import tensorflow as tf

from agents.experience.rollout import Rollout
from agents.experience.spaces import Array
from agents.networks.forward import next_memory
from agents.policies import GREEDY
from agents.xla.compiling import Compiled
from agents.xla.engine import suits_xla


class Programs:
    def __init__(self, agent: Any) -> None:
        self.agent = agent
        self.acting = self.compiled(lambda x, noise: agent.act(agent.x_layout.expand(x), noise))
        self.advancing = self.compiled(lambda x: next_memory(agent, agent.x_layout.expand(x)))
        self.training = self.compiled(lambda table: agent.train_step(agent.layout.unpack(table)))

    @cached_property
    def with_xla(self) -> bool:
        return suits_xla(self.agent)

    def compiled(self, function: Callable[..., Any]) -> Compiled:
        return Compiled(function, lambda: self.with_xla)

    def through(self, layers: Sequence[Any], x: tf.Tensor, training: bool) -> tf.Tensor:
        """Call `layers` in turn, on inputs shaped [..., size]."""
        y = tf.reshape(x, [-1, x.shape[-1]])
        for layer in layers:
            y = layer(y, training=training)
        return tf.reshape(tf.cast(y, tf.float32), [*x.shape[:-1], *y.shape[1:]])

    def next_values(self, rollout: Rollout, values: tf.Tensor) -> tf.Tensor:
        """V of each next observation, [time, envs]. `values` are the observations' own."""
        return self.agent.value(rollout.next_observations)

    def encode(self, observation: Any, what: str = "observation") -> Array:
        """One observation, checked and flat."""
        encoded: Array = self.agent.observations.encode(observation, what)
        return encoded

    def choose(self, x: Array, rng: np.random.Generator | None) -> Array:
        samples: Array = self.acting(np.asarray(x, np.float32), self.noise(len(x), rng)).numpy()
        return samples

    def advance(self, x: Array) -> Array:
        """What the agent remembers once it has seen each x."""
        memories: Array = self.advancing(np.asarray(x, np.float32)).numpy()
        return memories

    def train(self, table: Array) -> Array:
        values: Array = self.training(table).numpy()
        return values

    def noise(self, rows: int, rng: np.random.Generator | None) -> Array:
        if rng is self.agent.rng:
            return self.agent.episode_state.noise(1, rows)[0]  # type: ignore[no-any-return]
        shape = rows, self.agent.actions.noise_size
        return (np.full(shape, GREEDY) if rng is None else rng.random(shape)).astype(np.float32)

    # Hints from the loops, which only the short cuts have a use for.

    @contextmanager
    def left_alone(self, envs: int | None) -> Iterator[None]:
        """Only the loop touches the agent in this block: with `choose` on `envs` observations at
        a time or, for None, with `decide` and `learn`."""
        yield

    def refresh(self) -> None:
        """Something other than an update has changed the weights."""

    def expect(self, x: Array) -> None:
        """After the coming update, the agent will be asked to sample for these observations."""
