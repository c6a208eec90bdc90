"""TD(0): the values of a policy that is given, and stays as it is.

V(s) <- V(s) + alpha (r + gamma V(s') - V(s))
"""

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from agents.errors import InputError
from agents.networks.heads import Probabilities
from agents.settings import TableSettings
from agents.tabular.table import TabularAgent


class TDAgent(TabularAgent):
    """It acts at random, until `follow` gives it another policy."""

    settings_class = TableSettings

    def build_networks(self) -> None:
        choices = self.actions.output_size
        head = Probabilities([choices], dtype="float32")
        self.add_network("actor", self.new_table(choices, head))
        self.add_network("critic", self.new_table(1))

    def next_value(self, state: tf.Tensor) -> tf.Tensor:
        return tf.gather(self.table, state)[0]

    def follow(self, policy: ArrayLike) -> None:
        """Act by `policy`: probabilities shaped [states, actions]."""
        probabilities, logits = np.asarray(policy, float), self.actor_net.layers[0].kernel
        if probabilities.shape != logits.shape:
            raise InputError(f"the policy has shape {probabilities.shape}, not {logits.shape}")
        if not (probabilities.min() >= 0 and np.allclose(probabilities.sum(axis=1), 1)):
            raise InputError("each row of the policy should be probabilities that sum to 1")
        logits.assign(np.log(probabilities + 1e-30))
