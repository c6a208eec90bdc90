"""An agent's policy, rebuilt from Keras's own layers and operations: no custom or Lambda layer."""

from itertools import accumulate, pairwise
from typing import Any

import keras
import numpy as np
from keras import ops

from agents.base import Agent
from agents.experience.spaces import Choices, Reals
from agents.networks.heads import BoxHead, EpsilonGreedy, Means, SquashedMeans
from agents.networks.scaling import CLIP, ReturnUnits, Standardize


def _affine(x: Any, scale: Any, offset: Any) -> Any:
    factors = [np.asarray(numbers, np.float64).tolist() for numbers in (scale, offset)]
    return keras.layers.Rescaling(*factors)(x)


def plain_policy(agent: Agent) -> keras.Model:
    x = observations = keras.Input((agent.observations.size,), name="observations")
    *body, head = agent.actor_net.layers
    for layer in body:
        if isinstance(layer, Standardize):
            # Subtract first: folding the mean into one step would lose digits far from zero.
            x = _affine(_affine(x, 1.0, -layer.mean.numpy()), layer.scale.numpy(), 0.0)
            x = ops.clip(x, -CLIP, CLIP)
        elif isinstance(layer, ReturnUnits):
            x = _affine(x, layer.scale.numpy()[0], 0.0)
        else:
            x = layer(x)
    if isinstance(agent.actions, Choices):
        action, outputs = _choose(x, agent.actions)
        if isinstance(head, EpsilonGreedy):
            outputs = {"q": x, "probabilities": _epsilon_greedy(x, float(head.epsilon))}
    else:
        mean, outputs = _locate(x, head)
        action = _in_space(mean, agent.actions)
    action = ops.reshape(action, (-1, *(agent.action_space.shape or ())))
    outputs["action"] = ops.cast(action, str(agent.action_space.dtype))
    return keras.Model(observations, outputs, name="policy")


def _choose(logits: Any, codec: Choices) -> tuple[Any, dict[str, Any]]:
    spans = pairwise(accumulate(codec.counts, initial=0))
    parts = [logits[:, start:stop] for start, stop in spans]
    choices = [
        ops.add(ops.argmax(part, axis=-1), int(start))
        for part, start in zip(parts, codec.start, strict=True)
    ]
    probabilities = ops.concatenate([ops.softmax(part) for part in parts], axis=-1)
    return ops.stack(choices, axis=-1), {"probabilities": probabilities}


def _epsilon_greedy(q: Any, epsilon: float) -> Any:
    best = ops.cast(ops.greater_equal(q, ops.max(q, axis=-1, keepdims=True)), "float32")
    greedy = ops.divide(best, ops.sum(best, axis=-1, keepdims=True))
    return _affine(greedy, 1.0 - epsilon, epsilon / q.shape[-1])


def _locate(x: Any, head: BoxHead) -> tuple[Any, dict[str, Any]]:
    """The most likely action, and what it takes to sample one."""
    if isinstance(head, SquashedMeans):
        u, log_std = x[:, : len(head.centre)], x[:, len(head.centre) :]
        log_std = ops.clip(_affine(log_std, 1.0, np.log(head.std)), *head.LOG_STD_RANGE)
        mean = _affine(ops.tanh(u), head.radius, head.centre)
        return mean, {"mean": mean, "u_mean": u, "u_std": ops.exp(log_std)}
    if isinstance(head, Means):
        std = np.exp(head.log_std.numpy()) * head.radius
    else:
        x, std = ops.tanh(x), head.spread
    mean = _affine(x, head.radius, head.centre)
    return mean, {"mean": mean, "std": _affine(mean, 0.0, std)}


def _in_space(mean: Any, codec: Reals) -> Any:
    action = mean if np.issubdtype(codec.space.dtype, np.floating) else ops.round(mean)
    # Rounded inwards, so that a float32 bound is never outside a float64 space.
    low, high = (np.clip(b, -3e38, 3e38).astype(np.float32) for b in (codec.low, codec.high))
    low = np.where(low < codec.low, np.nextafter(low, np.float32(np.inf)), low)
    high = np.where(high > codec.high, np.nextafter(high, np.float32(-np.inf)), high)
    return ops.minimum(ops.maximum(action, _affine(mean, 0.0, low)), _affine(mean, 0.0, high))
