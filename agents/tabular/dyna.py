"""Dyna-Q: Q-learning on each real step, and then on steps imagined by a model that it learns.

    learn     Q-learning's update, from (s, a, r, s')
    model     remember that (s, a) led to (r, s')
    plan      `planning_steps` times: pick a pair that has been tried, ask the model, and learn

The model keeps several outcomes of each pair. With only the last, as in Sutton and Barto's
version, it would take one slip on the ice for a certainty.
"""

import numpy as np
import tensorflow as tf

from agents.settings import DynaSettings
from agents.tabular.q_learning import QLearningAgent
from agents.tabular.table import Step
from agents.xla import repeat


class DynaQAgent(QLearningAgent):
    settings_class = DynaSettings
    settings: DynaSettings

    def build(self) -> None:
        pairs = self.observations.flat_size * self.actions.output_size
        # An outcome is (next state, reward, terminated).
        self._outcomes = self.add_variable("outcomes", tf.zeros([pairs, self.settings.outcomes, 3]))
        self._visits = self.add_variable("visits", np.zeros(pairs, np.int32))
        self._tried = self.add_variable("tried", np.zeros(pairs + 1, np.int32))  # in order found
        self._found = self.add_variable("found", np.int32(0))

    def learn_step(self, step: Step) -> tf.Tensor:
        learn = super().learn_step
        error = learn(step)
        self.remember(step)
        if self.settings.planning_steps:
            steps = self.imagine(self.settings.planning_steps)
            repeat(
                self.settings.planning_steps,
                lambda i: learn(Step(*(tf.gather(f, i) for f in steps))),
            )
        return error

    def remember(self, step: Step) -> None:
        pair = step.state * self.actions.output_size + step.action
        visits = tf.gather(self._visits, pair)
        outcome = [tf.cast(step.next_state, tf.float32), step.rewards, step.terminated]
        self._outcomes.scatter_nd_update([[pair, visits % self.settings.outcomes]], [outcome])
        self._visits.scatter_nd_add([[pair]], [1])
        # The pair goes at the end of the list, which then grows only if the pair is new.
        self._tried.scatter_nd_update([[self._found]], [pair])
        self._found.assign_add(tf.cast(visits == 0, tf.int32))

    def imagine(self, count: int) -> Step:
        draws = self.generator.uniform_full_int([2, count], tf.int32)
        pairs = tf.gather(self._tried, draws[0] % self._found)
        kept = tf.minimum(tf.gather(self._visits, pairs), self.settings.outcomes)
        outcomes = tf.gather_nd(tf.identity(self._outcomes), tf.stack([pairs, draws[1] % kept], 1))
        next_states, rewards, terminated = tf.unstack(outcomes, axis=1)
        states, actions = pairs // self.actions.output_size, pairs % self.actions.output_size
        return Step(states, actions, tf.cast(next_states, tf.int32), rewards, terminated)
