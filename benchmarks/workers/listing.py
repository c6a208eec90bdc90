"""A baseline that makes the same Keras calls as the chapter's listing.

Each step has three `predict` calls, one eager `GradientTape` and one `fit`. It is given every
benefit of the doubt: `predict` prints no progress bar, and the first steps are not timed.
"""

from typing import Any

import keras
import numpy as np
import tensorflow as tf


def _network(outputs: int, activation: str | None, learning_rate: float) -> keras.Model:
    network = keras.Sequential(
        [
            keras.Input((6,)),
            keras.layers.Dense(100, "relu"),
            keras.layers.Dense(outputs, activation),
        ]
    )
    network.compile(keras.optimizers.Adam(learning_rate), "mse")
    return network


class ListingAgent:
    def __init__(self) -> None:
        self.actor, self.critic = _network(3, "softmax", 1e-4), _network(1, None, 2e-4)
        self.rng, self.discount = np.random.default_rng(0), 1.0

    def decide(self, observation: Any) -> int:
        probabilities = self.actor.predict(observation[None], verbose=0)[0]
        return int(self.rng.multinomial(1, probabilities.astype(float) * 0.999999).argmax())

    def learn(self, before: Any, action: int, reward: float, after: Any, done: bool) -> None:
        future = self.critic.predict(after[None], verbose=0)
        target = reward + (0.0 if done else 0.99) * future
        weight = self.discount * (target - self.critic.predict(before[None], verbose=0))
        with tf.GradientTape() as tape:
            probability = tf.clip_by_value(self.actor(before[None])[0, action], 1e-6, 1.0)
            loss = -weight * tf.math.log(probability)
        weights = self.actor.trainable_variables
        self.actor.optimizer.apply(tape.gradient(loss, weights), weights)
        self.critic.fit(before[None], target, verbose=0)
        self.discount = 1.0 if done else 0.99 * self.discount
