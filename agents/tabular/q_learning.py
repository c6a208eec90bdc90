"""Q-learning: the values of the best policy, whichever policy is being followed.

Q(s, a) <- Q(s, a) + alpha (r + gamma max_a' Q(s', a') - Q(s, a))
"""

import tensorflow as tf

from agents.tabular.table import QTableAgent


class QLearningAgent(QTableAgent):
    def next_value(self, state: tf.Tensor) -> tf.Tensor:
        return tf.reduce_max(self.among_allowed(self.x_of(state), tf.gather(self.table, state)))
