"""What every agent shares: the notes' `decide` and `learn`, on top of `act` and `update`."""

import math
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
import tensorflow as tf

from agents.errors import DivergedError, InputError
from agents.experience.rollout import Buffer
from agents.experience.spaces import Array, Reals, Spaces, checked_reward
from agents.learner import MAX_DIAGNOSTICS, Learner
from agents.networks.functions import with_names
from agents.policies import GREEDY
from agents.settings import Settings
from agents.storage import archive, saving
from agents.xla.compiling import Compiled
from agents.xla.control import as_one_kernel

_REMEMBERED_DECISIONS = 10_000
_SMALL_BATCH = 64


class Agent(Learner):
    """The Python half of an agent: it checks what the environment gives, and calls the graph.

    `actor_kwargs` and `critic_kwargs` go to `build_network`; what they leave out keeps the
    agent's default. `agents/settings.py` lists the other settings. Without a `seed`, a fresh one
    is drawn and kept as `agent.seed`.
    """

    settings_class: ClassVar[type[Settings]]

    def __init_subclass__(cls) -> None:
        saving.CLASSES[cls.__name__] = cls

    def __init__(
        self,
        env: gym.Env[Any, Any] | Spaces,
        actor_kwargs: Mapping[str, Any] | None = None,
        critic_kwargs: Mapping[str, Any] | None = None,
        gamma: float = 0.99,
        *,
        seed: int | None = None,
        **settings: Any,
    ) -> None:
        if isinstance(env, gym.vector.VectorEnv) or not hasattr(env, "action_space"):
            raise InputError(f"an agent is built from one Gymnasium environment, not {env!r:.60}")
        if seed is not None and not (isinstance(seed, int | np.integer) and seed >= 0):
            raise InputError(f"seed should be a whole number from 0, not {seed!r}")
        settings["actor_kwargs"] = with_names(actor_kwargs or {})
        settings["critic_kwargs"] = with_names(critic_kwargs or {})
        super().__init__(
            Spaces(env.observation_space, env.action_space),
            self.settings_class.check({"gamma": gamma, **settings}),
            secrets.randbits(32) if seed is None else int(seed),
        )
        self.build()
        self.updates = 0
        self.diagnostics: dict[str, float] = {}  # those of the latest update
        self.buffer = Buffer(*self.settings.batch)
        self.compiled_act = Compiled(self._act_on_table)
        self.compiled_update = Compiled(self._train_on_table)
        self.compiled_update_and_act = Compiled(self._train_and_act_on_rows)
        self._unclipped: dict[bytes, Array] = {}
        self._between_episodes = self._acts_ahead = False
        self._ready: tuple[bytes, Array] | None = None  # an observation, and its action

    def decide(self, observation: Any, greedy: bool = False) -> Any:
        """An action for the environment: a sample from the policy or, if `greedy`, its mode."""
        x = self.observations.encode(observation)
        ready, self._ready = self._ready, None
        if ready is not None and not greedy and ready[0] == x.tobytes():
            sample = ready[1]
        else:
            sample = self.choose(x[np.newaxis], None if greedy else self.rng)
        action = self.actions.decode(sample)[0]
        if isinstance(self.actions, Reals):
            # The environment gets the action clipped, but `learn` needs the one that was drawn.
            self._unclipped[self._decision(x, self.actions.encode(action))] = sample[0]
            if len(self._unclipped) > _REMEMBERED_DECISIONS:
                del self._unclipped[next(iter(self._unclipped))]
        return action

    def learn(
        self,
        observation: Any,
        action: Any,
        reward: float,
        next_observation: Any,
        done: bool,
        truncated: bool = False,
    ) -> dict[str, float] | None:
        """Take one transition. If it completes a batch, update and return the diagnostics.

        `done` means that nothing follows. `truncated` ends the episode but keeps the bootstrap.
        """
        x = self.observations.encode(observation)
        next_x = self.observations.encode(next_observation, "next observation")
        taken, reward = self.actions.encode(action), checked_reward(reward)
        if self._unclipped:
            taken = self._unclipped.pop(self._decision(x, taken), taken)
        row = self.layout.row(x, taken, next_x, reward, bool(done), bool(truncated))
        self._between_episodes = bool(done or truncated)
        table = self.buffer.add(row)
        if table is None:
            return None
        return self._learn_and_act(row, next_x) if self._acts_ahead else self.learn_from(table)

    @contextmanager
    def training_episode(self) -> Iterator[None]:
        """An episode in which nothing touches the agent between `learn` and the next `decide`.

        An agent that updates at every step then draws its next action in the update's own
        compiled call. It is the same action, for one call a step instead of two.
        """
        self.begin_episode()
        unchanged = self.keeps("decide", "choose", "learn", "learn_from")
        self._acts_ahead = unchanged and self.settings.batch == (1, 1)
        try:
            yield
        finally:
            self._acts_ahead, self._ready = False, None

    def keeps(self, *methods: str) -> bool:
        """Whether these are still the base class's own, so that a short cut may go round them."""
        own = (getattr(getattr(self, name), "__func__", None) for name in methods)
        return all(f is getattr(Agent, name) for f, name in zip(own, methods, strict=True))

    def begin_episode(self) -> None:
        """Say that the next transition starts an episode, even if the last one never ended."""
        if self._between_episodes:
            return
        self.buffer.abandon_episode()
        if not self.buffer.rows:  # otherwise the coming update will meet the end itself
            for state in self.per_env:
                state.restart()

    def choose(self, x: Array, rng: np.random.Generator | None) -> Array:
        """`act` on a NumPy batch of flat observations: sampled with `rng`, or greedy with None."""
        size = self.observations.size
        table = np.empty((len(x), size + self.actions.noise_size), np.float32)
        table[:, :size] = x
        table[:, size:] = GREEDY if rng is None else rng.random((len(x), self.actions.noise_size))
        actions: Array = self.compiled_act(table).numpy()
        return actions

    def learn_from(self, table: Array) -> dict[str, float]:
        """`train_step` on a NumPy table of transitions, [time, envs, layout.width]."""
        return self.report(self.compiled_update(table).numpy())

    def learn_and_choose(self, rows: Array, x: Array) -> tuple[dict[str, float], Array]:
        """`learn_from` one step of each environment, then sample for `x`: one call, not two."""
        return self._learn_and_sample(rows, x, self.rng.random((len(x), self.actions.noise_size)))

    def report(self, values: Array, updates: int = 1) -> dict[str, float]:
        """Take what `train_step` returned, and check it here, since XLA lets NaN through."""
        diagnostics = dict(zip(self.diagnostic_names, values.tolist(), strict=False))
        for name, value in diagnostics.items():
            if not math.isfinite(value):
                raise DivergedError(name)
        self.updates += updates
        self.diagnostics = diagnostics
        return diagnostics

    def save(self, path: archive.StrPath) -> None:
        """Write the networks, optimisers, random state and pending steps to a file, atomically."""
        archive.write(path, *saving.state_of(self))

    def restore(self, header: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
        """Take on a saved state, in place."""
        saving.restore(self, header, arrays)
        self.diagnostics, self._unclipped, self._between_episodes = {}, {}, False

    def reset(self, seed: int) -> None:
        """Become the new agent that `seed` would build, keeping the compiled programs."""
        spaces = Spaces(self.observation_space, self.action_space)
        self.restore(*saving.state_of(type(self)(spaces, **self.settings.model_dump(), seed=seed)))

    def _learn_and_act(self, row: Array, next_x: Array) -> dict[str, float]:
        shape = 1, self.actions.noise_size
        noise = np.zeros(shape) if self._between_episodes else self.rng.random(shape)
        diagnostics, sample = self._learn_and_sample(row[np.newaxis], next_x[np.newaxis], noise)
        if not self._between_episodes:
            self._ready = next_x.tobytes(), sample
        return diagnostics

    def _learn_and_sample(self, *columns: Array) -> tuple[dict[str, float], Array]:
        results = self.compiled_update_and_act(np.concatenate(columns, 1, dtype="f")).numpy()
        samples = results[MAX_DIAGNOSTICS:].reshape(-1, self.actions.size)
        return self.report(results[:MAX_DIAGNOSTICS]), samples

    def _act_on_table(self, table: tf.Tensor) -> tf.Tensor:
        return self.act(*tf.split(table, [self.observations.size, -1], axis=-1))

    def _train_on_table(self, table: tf.Tensor) -> tf.Tensor:
        def train(table: tf.Tensor) -> tf.Tensor:
            return self.train_step(self.layout.unpack(table))

        if table.shape[0] * table.shape[1] > _SMALL_BATCH:
            return train(table)
        return as_one_kernel(train, table, MAX_DIAGNOSTICS)

    def _train_and_act_on_rows(self, numbers: tf.Tensor) -> tf.Tensor:
        def train_and_act(numbers: tf.Tensor) -> tf.Tensor:
            rows, table = tf.split(numbers, [self.layout.width, -1], axis=-1)
            diagnostics = self.train_step(self.layout.unpack(rows[tf.newaxis]))
            return tf.concat([diagnostics, tf.reshape(self._act_on_table(table), [-1])], 0)

        if (envs := numbers.shape[0]) > _SMALL_BATCH:
            return train_and_act(numbers)
        return as_one_kernel(train_and_act, numbers, MAX_DIAGNOSTICS + envs * self.actions.size)

    @staticmethod
    def _decision(x: Array, action: Array) -> bytes:
        return hash(x.tobytes()).to_bytes(8, signed=True) + action.tobytes()
