"""LiteRT's copy of a policy against the agent's own."""

import copy

import numpy as np
import pytest
from gymnasium import spaces

import agents
from agents.xla import lite
from play import play_qlearning
from tests.helpers import small
from tests.probes import Probe

BOX = spaces.Box(np.float32([-1, 0]), np.float32([1, 30]))


def noisy(action_space):
    def observe(env):
        return env.np_random.normal([1000, 0], [0.5, 30]).astype(np.float32)

    observations = spaces.Box(-1e4, 1e4, (2,))
    return Probe(16, observe=observe, observation_space=observations, action_space=action_space)


@pytest.mark.parametrize(
    ("name", "space", "activation"),
    [
        ("a2c", spaces.Discrete(3), "relu"),
        ("a2c", spaces.MultiDiscrete([2, 4]), "elu"),
        ("a2c", BOX, "silu"),
        ("ddpg", BOX, "linear"),
        ("sac", BOX, "tanh"),
    ],
    ids=str,
)
def test_it_samples_what_the_agent_would_and_follows_its_learning(name, space, activation):
    env, actor = noisy(space), {"hidden_sizes": [8], "output_gain": 1.0, "activation": activation}
    agent = small(name, env, n_steps=4, normalize_observations=True, actor_kwargs=actor)
    assert lite.suits(agent, 20)
    policy = lite.LitePolicy(agent, 20)
    x = np.random.default_rng(0).normal([1000, 0], [0.5, 30], (20, 2)).astype(np.float32)
    for seed in range(2):
        play_qlearning(env, agent, train=True, seed=seed)
        rng = copy.deepcopy(agent.rng)
        policy.begin()
        for _ in range(3):
            np.testing.assert_allclose(policy(x), agent.choose(x, rng), rtol=1e-4, atol=1e-4)
    agent.actor_net.trainable_variables[0].assign(np.nan * agent.actor_net.trainable_variables[0])
    with pytest.raises(agents.DivergedError):
        policy.refresh()


def test_a_policy_that_is_large_or_unusual_stays_with_tensorflow():
    class Hot(agents.PPOAgent):
        def policy(self, x):
            return super().policy(0.5 * x)

    assert lite.suits(agents.PPOAgent(Probe()), 16)
    assert not lite.suits(agents.PPOAgent(Probe()), 64)
    assert not lite.suits(Hot(Probe()), 1)
    assert not lite.suits(agents.PPOAgent(Probe(), {"activation": "gelu"}), 1)
    assert not lite.suits(agents.DQNAgent(Probe(), n_steps=4), 1)
