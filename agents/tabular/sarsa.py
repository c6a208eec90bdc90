"""SARSA: the values of the policy that is being followed, with its exploring.

    Q(s, a) <- Q(s, a) + alpha (r + gamma Q(s', a') - Q(s, a)),    a' from the policy at s'

`learn` is not told the next action, so a' is drawn here, from the policy that will draw it.
"""

import tensorflow as tf

from agents.tabular.table import QTableAgent


class SarsaAgent(QTableAgent):
    def next_value(self, state: tf.Tensor) -> tf.Tensor:
        action = self.act(self.x_of(state))[0, 0]
        return tf.gather(tf.gather(self.table, state), tf.cast(action, tf.int32))
