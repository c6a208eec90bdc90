"""Planning by beam search: no learning, only the model, and a search for the shortest way to win.

At each depth, try every action from every state in the beam. Stop if one reaches the goal.
Otherwise keep the `width` states with the most promise, and only one of any that are nearly equal.

The agent follows its plan while the environment does what the model foresaw, and then plans anew.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from agents.errors import InputError
from agents.experience.rollout import Rollout
from agents.experience.spaces import Array
from agents.networks.learner import Diagnostics
from agents.xla.compiling import Compiled
from pglab.envs.port import Port
from pglab.model_based.base import ModelAgent
from pglab.model_based.settings import BeamSettings

TOLERANCE = 1e-3  # an observation this near to the foreseen one is on the plan


class Plan(NamedTuple):
    observations: Array  # [steps + 1, size]: what the model foresees
    actions: Array  # [steps + 1]: the last, at the goal, is only a filler


class BeamSearchAgent(ModelAgent):
    """It has no networks, and its sampled action is its greedy one."""

    settings_class = BeamSettings
    settings: BeamSettings

    def build_networks(self) -> None:
        if type(self.model).promise is Port.promise:
            raise InputError(
                f"the port of {self.settings.model} has no `promise` to rank states by"
            )
        self._expand = Compiled(self._children)
        self._plans: dict[int, Plan] = {}  # for each environment

    def update(self, rollout: Rollout) -> Diagnostics:
        """Nothing is learnt. It only measures how well the model foresaw each step."""
        x, actions, next_x = (tf.reshape(field, [-1, field.shape[-1]]) for field in rollout[:3])
        state, _, _ = self.model.step(self.model.state_of(x), actions)
        return {"model_error": tf.reduce_max(tf.abs(self.model.observe(state) - next_x))}

    def choose(self, x: Array, rng: np.random.Generator | None) -> Array:
        return np.array([[self._next_action(i, row)] for i, row in enumerate(x)], np.float32)

    def _next_action(self, env: int, x: Array) -> int:
        if plan := self._plans.get(env):
            errors = np.abs(plan.observations - x).max(axis=1)
            if errors.min() < TOLERANCE:
                return int(plan.actions[errors.argmin()])
        self._plans[env] = self.search(x)
        return int(self._plans[env].actions[0])

    def search(self, observation: Array) -> Plan:
        """The first way to the goal that is found, or the most promising one at the time limit."""
        width, choices = self.settings.width, self.actions.output_size
        beam = np.stack(self.model.state_of(tf.constant([observation], tf.float32)), axis=1)
        levels = [(beam, np.zeros(1, int))]  # each depth's states, and which children they were
        for _ in range(self.model.max_episode_steps):
            padded = np.resize(beam, (width, beam.shape[1]))  # one shape, so one program
            children, promise, won = (
                t.numpy()[: len(beam) * choices] for t in self._expand(padded)
            )
            kept = np.flatnonzero(won) if won.any() else self._best_distinct(children, promise)
            beam = children[kept]
            levels.append((beam, kept))
            if won.any():
                break
        # Of the winners, the one furthest past the goal has the most room for the model's errors.
        place, states, actions = int(promise[kept].argmax()), [], [0]
        for beam, kept in reversed(levels):
            states.append(beam[place])
            place, action = divmod(int(kept[place]), choices)
            actions.append(action)
        foreseen = self.model.observe(tuple(tf.unstack(np.array(states[::-1]), axis=1)))
        return Plan(foreseen.numpy(), np.array(actions[-2::-1]))

    def _best_distinct(self, states: Array, promise: Array) -> Array:
        order = np.argsort(-promise)
        cubes = np.floor(states[order] / self.settings.resolution).astype(np.int64)
        # One number for each cube. They may overflow, which merges two cubes only by rare chance.
        _, firsts = np.unique(cubes @ 1_000_003 ** np.arange(cubes.shape[1]), return_index=True)
        return order[np.sort(firsts)[: self.settings.width]]

    def _children(self, beam: tf.Tensor) -> tuple[tf.Tensor, ...]:
        state, _, won = self.successors(tuple(tf.unstack(beam, axis=1)))
        return tf.stack(state, axis=1), self.model.promise(state), won
