"""What every agent shares: the notes' `decide` and `learn`, on top of `act` and `update`."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self

import gymnasium as gym
import numpy as np
import tensorflow as tf

from agents.errors import DivergedError, InputError
from agents.experience.buffer import Buffer
from agents.experience.episode import Episode, require_allowed
from agents.experience.masks import allows
from agents.experience.spaces import Array, Reals, Spaces, checked_reward
from agents.storage import archive, state
from agents.subclassing.adaptable import Adaptable
from agents.subclassing.construction import rebuild

_REMEMBERED_DECISIONS = 10_000


class Agent(Adaptable):
    """The Python half of an agent: it checks what the environment gives, and calls the graph.

    `actor_kwargs` and `critic_kwargs` go to `build_network`; what they leave out keeps the
    agent's default. `agents/settings/` lists the other settings. Without a `seed`, one is drawn
    from `numpy.random` and kept as `agent.seed`.
    """

    diagnostics: dict[str, float]  # those of the latest update
    episode_state: Episode
    _at_time_limit: bool

    def __init__(
        self,
        env: gym.Env[Any, Any] | Spaces,
        actor_kwargs: Mapping[str, Any] | None = None,
        critic_kwargs: Mapping[str, Any] | None = None,
        gamma: float = 0.99,
        **settings: Any,
    ) -> None:
        self.set_up(env, actor_kwargs, critic_kwargs, gamma, **settings)
        self.finish_building()

    def decide(self, observation: Any, greedy: bool = False, mask: Any = None) -> Any:
        """An action for the environment: a sample from the policy or, if `greedy`, its mode.

        `mask` is true for each action that is allowed.
        """
        x = self.perceive(observation, mask)
        return self.action_for(x, self.choose(x[np.newaxis], None if greedy else self.rng))

    def learn(
        self,
        observation: Any,
        action: Any,
        reward: float,
        next_observation: Any,
        done: bool,
        truncated: bool = False,
        next_mask: Any = None,
    ) -> dict[str, float] | None:
        """Take one step. If it completes a batch, update and return the diagnostics.

        `done` means that nothing follows. `truncated` ends the episode but keeps the bootstrap.
        """
        step = observation, action, reward, next_observation, done, truncated
        batch = self.remember_step(*step, next_mask)
        return None if batch is None else self.learn_from(batch)

    # What `decide` and `learn` are made of

    def perceive(self, observation: Any, mask: Any = None) -> Array:
        """x: the observation, checked and flat, with its mask and what the agent remembers."""
        return self.episode_state.perceive(observation, mask)

    def choose(self, x: Array, rng: np.random.Generator | None) -> Array:
        """`act` on a NumPy batch of x: sampled with `rng`, or greedy with None."""
        return self.programs.choose(x, rng)

    def action_for(self, x: Array, samples: Array) -> Any:
        """The policy's one sample, as the environment takes it."""
        action = self.actions.decode(samples)[0]
        if self.x_layout.extras:
            require_allowed(self, x[np.newaxis], samples)
            self.episode_state.decided(x)
        if isinstance(self.actions, Reals):
            # The environment gets the action clipped, but `learn` needs the one that was drawn.
            self._unclipped[_decision(x, self.actions.encode(action))] = samples[0]
            if len(self._unclipped) > _REMEMBERED_DECISIONS:
                del self._unclipped[next(iter(self._unclipped))]
        return action

    def remember_step(
        self,
        observation: Any,
        action: Any,
        reward: float,
        next_observation: Any,
        done: bool,
        truncated: bool,
        next_mask: Any = None,
    ) -> Array | None:
        """Check a step and keep it. Returns the batch, if this step completes one."""
        taken, reward = self.actions.encode(action), checked_reward(reward)
        ended = bool(done or truncated)
        x, next_x = self.episode_state.transition(observation, next_observation, next_mask, ended)
        columns = self.x_layout.mask_columns
        if self.x_layout.mask_size and not allows(x[columns], np.array(taken), self.actions):
            x[columns] = 1.0  # whatever chose this action was not held to the mask
        if self._unclipped:
            taken = self._unclipped.pop(_decision(x, taken), taken)
        if done and self._at_time_limit:
            done, truncated = False, True
        self._between_episodes = ended
        batch = self.buffer.add(
            self.layout.row(x, taken, next_x, reward, bool(done), bool(truncated))
        )
        if batch is not None and not ended:
            self.programs.expect(next_x[np.newaxis])
        return batch

    def learn_from(self, table: Array) -> dict[str, float]:
        """`update` on a NumPy table of steps, [time, envs, layout.width]. It runs compiled."""
        self.notice_changes()
        table = np.asarray(table, np.float32)
        if not np.isfinite(self.layout.numbers(table)).all():
            raise InputError("the steps to learn from hold NaN or infinity")
        if tf.config.functions_run_eagerly():  # for a debugger, with nothing in between
            values = self.train_step(self.layout.unpack(tf.constant(table))).numpy()
        else:
            values = self.programs.train(table)
        return self.report(values)

    def report(self, values: Array, updates: int = 1) -> dict[str, float]:
        """Take what `train_step` returned, and check it here, since XLA lets NaN through."""
        diagnostics = dict(zip(self.diagnostic_names, values.tolist(), strict=False))
        if not math.isfinite(sum(diagnostics.values())):
            raise DivergedError(next(n for n, v in diagnostics.items() if not math.isfinite(v)))
        self.updates += updates
        self.diagnostics = diagnostics
        return diagnostics

    @property
    def updates_of_all(self) -> int:
        """The updates behind the weights. For an A3C worker, that counts the others' too."""
        return self.updates

    # Episodes

    def begin_episode(self) -> None:
        """Say that the next step starts an episode, even if the last one never ended."""
        self.reset_memory()
        if self._between_episodes:
            return
        self.buffer.abandon_episode()
        if not self.buffer.rows:  # otherwise the coming update will meet the end itself
            for numbers in self.per_env.values():
                numbers.restart()

    def reset_memory(self) -> None:
        """Forget the episode so far. A loop of your own that never calls `learn` needs this."""
        self.episode_state.memory = np.zeros(self.x_layout.memory_size, np.float32)

    @contextmanager
    def testing_episode(self) -> Iterator[None]:
        """An episode with no learning. It leaves alone the one that the agent was in."""
        earlier, self.episode_state = self.episode_state, Episode(self, is_test=True)
        try:
            yield
        finally:
            self.episode_state = earlier

    @contextmanager
    def training_episode(self) -> Iterator[None]:
        """An episode of `play_qlearning`, in which only `decide` and `learn` touch the agent."""
        self.begin_episode()
        try:
            with self.programs.left_alone(None):
                yield
        finally:
            self._at_time_limit = False
            self.episode_state.forget_masks()

    def expect_time_limit(self) -> None:
        """Say that the coming `done` is only a time limit, to a `learn` with no `truncated`."""
        self._at_time_limit = True

    def expect_mask(self, mask: Any) -> None:
        """Tell of the newest observation's mask, for a `decide` or `learn` that takes none."""
        self.episode_state.offer(mask)

    def add_masks(self) -> None:
        self.buffer.rows = [self.layout.widened(row) for row in self.buffer.rows]

    # Saving

    def save(self, path: archive.StrPath) -> None:
        """Write the networks, optimisers, random state and pending steps to a file, atomically."""
        archive.write(path, *state.state_of(self))

    def restore(self, header: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
        """Take on a saved state, in place."""
        self.forget_experience()
        state.restore(self, header, arrays)

    def reset(self, seed: int) -> None:
        """Become the new agent that `seed` would build, keeping the compiled programs."""
        self.restore(*state.state_of(self.sibling(seed)))

    def sibling(self, seed: int, cls: type | None = None) -> Self:
        """A new agent with the same spaces, settings and arguments."""
        spaces = Spaces(self.observation_space, self.action_space)
        settings, arguments = self.settings.model_dump(), self.own_arguments()
        made: Self = rebuild(cls or type(self), spaces, settings, seed, arguments)
        return made

    def forget_experience(self) -> None:
        self.buffer = Buffer(self.settings, self.network_sizes)
        self.diagnostics, self.episode_state = {}, Episode(self)
        self._unclipped: dict[bytes, Array] = {}
        self._between_episodes = self._at_time_limit = False


def _decision(x: Array, action: Array) -> bytes:
    return hash(x.tobytes()).to_bytes(8, signed=True) + action.tobytes()
