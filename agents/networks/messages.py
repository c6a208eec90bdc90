"""What an A3C worker and the global network send each other: flat float64 vectors.

The running scales need that precision. A push holds the gradients, how far statistics such as
BatchNormalization's have moved, and what the running scales have counted.
"""

from typing import Any

import tensorflow as tf

from agents.networks.flat import assign_flat, flatten, unflatten


class Messages:
    """Make one at the start of a computation, since it notes the statistics as they are then."""

    def __init__(self, agent: Any) -> None:
        actor, critic = agent.actor_net, agent.critic_net
        self._scales = [s for s in (agent.observation_scale, agent.reward_scale) if s is not None]
        self._agent = agent
        self._trained = [*agent.own_weights(actor), *agent.own_weights(critic)]
        self._learnt = _distinct([*actor.weights, *critic.weights], self._scales)
        trained = set(map(id, self._trained))
        self._is_trained = [id(weight) in trained for weight in self._learnt]
        self._before = [tf.identity(weight) for weight in self._learnt]
        self._copied = self._learnt + [
            v for scale in self._scales for v in (*scale.layer.weights, *scale.variables.values())
        ]

    def weights(self) -> tf.Tensor:
        return flatten(self._copied, tf.float64)

    def take_weights(self, weights: tf.Tensor) -> None:
        assign_flat(self._copied, weights)

    def pack(self, gradients: list[tf.Tensor], seen: list[tf.Tensor]) -> tf.Tensor:
        """`gradients` are those of the actor's trainable weights, and then of the critic's."""
        by_weight = dict(zip(map(id, self._trained), gradients, strict=True))
        changes = [
            by_weight[id(weight)] if id(weight) in by_weight else weight - before
            for weight, before in zip(self._learnt, self._before, strict=True)
        ]
        return flatten([*changes, self._is_trained, *seen], tf.float64)

    def receive(self, message: tf.Tensor) -> dict[int, tf.Tensor]:
        """Take on a push's statistics, and return its gradients by `id(weight)`."""
        counted = [like for scale in self._scales for like in scale.counted]
        flags = tf.TensorSpec([len(self._learnt)], tf.bool)
        parts = iter(unflatten(message, [*self._learnt, flags, *counted]))
        changes = [next(parts) for _ in self._learnt]
        # A weight may have been frozen or freed since the worker computed this.
        are_gradients = tf.unstack(next(parts))
        for scale in self._scales:
            counts = self._agent.counts_for(scale)
            seen = [next(parts) for _ in scale.counted]
            scale.add(*(tf.where(counts, part, tf.zeros_like(part)) for part in seen))
        gradients = {}
        for weight, change, is_gradient in zip(self._learnt, changes, are_gradients, strict=True):
            if weight.trainable:
                gradients[id(weight)] = tf.where(is_gradient, change, tf.zeros_like(change))
            else:
                weight.assign_add(tf.where(is_gradient, tf.zeros_like(change), change))
        return gradients


def _distinct(weights: list[Any], scales: list[Any]) -> list[Any]:
    of_scales = {id(weight) for scale in scales for weight in scale.layer.weights}
    return list({id(w): w for w in weights if id(w) not in of_scales}.values())
