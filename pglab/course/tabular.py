"""The real agents on a small MDP, with tables going in and coming out."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from agents.base import Agent
from agents.experience.rollout import Rollout
from agents.experience.spaces import Array
from pglab.mdp import MDP, Episodes, MDPEnv


def tabular_agent(cls: type[Agent], mdp: MDP, logits: Array, **settings: Any) -> Any:
    """An agent whose actor is the table `logits`, and whose critic is a table of zeros.

    Its optimisers are plain gradient steps of size 1, so an update's change is its gradient.
    """

    def build_network(self: Agent, *args: Any, **kwargs: Any) -> keras.Model:
        network = cls.build_network(self, *args, **kwargs)
        network.compile(optimizer=keras.optimizers.SGD(1.0), loss=network.loss)
        return network

    plain = type(f"Plain{cls.__name__}", (cls,), {"build_network": build_network})
    linear: dict[str, Sequence[int]] = {"hidden_sizes": []}
    given = {"actor_kwargs": linear, "critic_kwargs": linear, "gamma": mdp.gamma, **settings}
    # As a whole set, so that the critic is a table even for an agent that makes no use of it.
    agent = plain(MDPEnv(mdp), seed=0, **cls.settings_class.check(given).model_dump())
    set_table(agent.actor_net, logits)
    set_table(agent.critic_net, np.zeros(mdp.states))
    return agent


def set_table(network: keras.Model, values: Array) -> None:
    """Make a network with no hidden layer look `values` up by state."""
    kernel, bias = network.trainable_variables
    kernel.assign(np.reshape(values, kernel.shape).astype(np.float32))
    bias.assign(tf.zeros_like(bias))


def actor_step(agent: Agent, rollout: Rollout) -> Array:
    """What one `update` adds to a tabular agent's logits. Its weights are then put back."""
    before = {name: network.get_weights() for name, network in agent.networks.items()}
    agent.update(rollout)
    step = agent.actor_net.get_weights()[0] - before["actor"][0]
    for name, network in agent.networks.items():
        network.set_weights(before[name])
    return np.asarray(step)


def one_hot_states(agent: Agent) -> tf.Tensor:
    """Every Discrete observation, as the networks see it."""
    return tf.eye(agent.observations.flat_size)


def policy_table(agent: Agent) -> Array:
    """pi(a | s), [states, actions], for any agent with Discrete observations and actions."""
    return np.asarray(agent.actor_net(one_hot_states(agent)), np.float64)


def value_table(agent: Agent) -> Array:
    """The critic's V(s), [states]."""
    return np.asarray(agent.critic_net(one_hot_states(agent)), np.float64)[:, 0]


def q_table(agent: Any) -> Array:
    """An `ActorCriticAgent`'s Q(s, a), [states, actions]."""
    x = one_hot_states(agent)
    actions = [tf.fill([len(x), 1], float(a)) for a in range(agent.action_space.n)]
    return np.hstack([agent.q_net(agent.q_inputs(x, a)) for a in actions]).astype(np.float64)


def as_rollout(mdp: MDP, episodes: Episodes) -> Rollout:
    """Episodes as an agent's `update` takes them, one to a column."""
    one_hot = np.eye(mdp.states)
    fields = {
        "observations": one_hot[episodes.states],
        "actions": episodes.actions[..., np.newaxis],
        "next_observations": one_hot[episodes.next_states],
        "rewards": episodes.rewards,
        "terminated": episodes.terminated,
        "truncated": np.zeros_like(episodes.valid),
        "valid": episodes.valid,
    }
    return Rollout(**{name: tf.constant(field, tf.float32) for name, field in fields.items()})
