"""What `decide` and `learn` know of the episode under way: its mask, memory and noise."""

import math
from typing import Any

import numpy as np

from agents.errors import InputError
from agents.experience import masks
from agents.experience.spaces import Array
from agents.exploration import correlated
from agents.subclassing.overrides import takes

UNKNOWN: Any = object()  # a mask that nobody has told of. None means that all is allowed.


class Episode:
    def __init__(self, agent: Any, is_test: bool = False) -> None:
        self._agent, self._is_test = agent, is_test
        self.last_noise: Array | None = None  # kept only if the next step's is to follow it
        self.memory = np.zeros(agent.x_layout.memory_size, np.float32)
        self._offered = UNKNOWN  # the mask of the newest observation
        self._offered_before = UNKNOWN
        self._decided: Array | None = None  # the x of the latest decision
        self._masks_inside = masks.is_in_observation(agent.observation_space)

    def noise(self, steps: int, envs: int, ahead: int = 0) -> Array:
        """Uniform noise, [steps, envs, size], for steps that begin `ahead` of the latest update."""
        agent, last = self._agent, self.last_noise
        noise: Array = agent.rng.random((steps, envs, agent.actions.noise_size)).astype(np.float32)
        if not self._is_test and agent.settings.correlation(agent.updates_of_all):
            batch = math.prod(agent.settings.batch)
            updates = (agent.updates_of_all + (ahead + t * envs) // batch for t in range(steps))
            before = last if last is not None and len(last) == envs else None
            noise = correlated(noise, [*map(agent.settings.correlation, updates)], before)
            self.last_noise = noise[-1]
        return noise

    def offer(self, mask: Any) -> None:
        self._offered_before, self._offered = self._offered, mask

    def perceive(self, observation: Any, mask: Any) -> Array:
        """x, for a decision."""
        x: Array = self._agent.programs.encode(observation)
        mask = self._mask(observation, self._offered) if mask is None else mask
        if mask is None and not self._agent.x_layout.extras:
            return x
        self._decided = self._joined(x, mask)
        return self._decided

    def decided(self, x: Array) -> None:
        if self._agent.x_layout.memory_size:
            self.memory = self._agent.programs.advance(x[np.newaxis])[0]

    def transition(
        self, observation: Any, next_observation: Any, next_mask: Any, ended: bool
    ) -> list[Array]:
        """x as it was when the agent decided, and the x that follows."""
        agent = self._agent
        x = agent.programs.encode(observation)
        next_x = agent.programs.encode(next_observation, "next observation")
        if next_mask is None:
            next_mask = self._mask(next_observation, self._offered)
        if next_mask is None and not agent.x_layout.extras:
            return [x, next_x]
        is_told = next_mask is not None or self._offered is not UNKNOWN
        decided, self._decided = self._decided, None
        if decided is None or decided[: len(x)].tobytes() != x.astype(np.float32).tobytes():
            # The step was chosen by something else, which heeded a mask only if it took one.
            mask = self._mask(observation, self._offered_before)
            decided = self._joined(x, mask if takes(agent.decide, "mask") else None)
            self.decided(decided)
        is_restricted = not decided[agent.x_layout.mask_columns].all()
        if is_restricted and agent.settings.bootstraps_on_actions and not (is_told or ended):
            raise InputError(
                f"{type(agent).__name__} values the next state by its allowed actions, so "
                "a step that was decided with a mask needs learn(..., next_mask=...)"
            )
        next_x = self._joined(next_x, next_mask, ended)
        if len(decided) < len(next_x):  # this is the first mask that the agent has met
            decided = agent.x_layout.join(x, 1.0, decided[len(x) :])
        if ended:
            self.memory = np.zeros_like(self.memory)
        return [decided, next_x]

    def forget_masks(self) -> None:
        self._offered = self._offered_before = UNKNOWN

    def _mask(self, observation: Any, offered: Any) -> Any:
        if offered is not UNKNOWN:
            return offered
        inside = self._masks_inside and self._agent.wants_masks
        return masks.mask_in(observation) if inside else None

    def _joined(self, x: Array, mask: Any, at_an_ending: bool = False) -> Array:
        agent, allowed = self._agent, np.ones(1)
        if mask is not None:
            agent.make_room_for_masks()
            allowed = masks.checked_mask(mask, agent.actions, at_an_ending)
        joined: Array = agent.x_layout.join(x, allowed, self.memory)
        return joined


def require_allowed(agent: Any, x: Array, samples: Array) -> None:
    """No forbidden action may be sent, even by an `act` or a `choose` of the user's own."""
    inputs, actions = agent.x_layout, agent.actions
    if inputs.mask_size and not masks.allows(x[:, inputs.mask_columns], samples, actions):
        raise InputError(
            f"{type(agent).__name__} chose an action that the mask forbids; "
            "sample from self.policy(x), which heeds it, or give masks=False"
        )
