"""The running scales need no care from the user."""

from functools import cache, partial

import gymnasium as gym
import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import agents
import pglab
from agents.networks.running import ObservationScale, merged, moments
from play import play_qlearning
from tests.helpers import slow, small, small_settings, value
from tests.probes import Probe, Sign

SCALED = {"normalize_observations": True, "normalize_rewards": True}


@given(st.integers(0, 2**32), st.integers(1, 9), st.sampled_from([0.0, 1e6]))
def test_merged_moments_are_those_of_all_the_valid_samples(seed, cut, offset):
    rng = np.random.default_rng(seed)
    x, valid = offset + rng.normal(size=(10, 3)), np.float32([1, *rng.integers(2, size=9)])
    got = merged(moments(x[:cut], valid[:cut]), moments(x[cut:], valid[cut:]))
    kept = x[valid > 0]
    expected = [np.full(3, len(kept)), kept.mean(axis=0), len(kept) * kept.var(axis=0)]
    np.testing.assert_allclose(got, expected, rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize(
    ("batch", "at"), [(1, 0), (1, 1), (1, 100), (256, 0), (256, 300), (256, 9000)]
)
def test_one_wild_observation_leaves_the_scale_right_whenever_it_comes(batch, at):
    x = np.float32(np.random.default_rng(0).normal([5, 0], [2, 1e-9], (max(700, 50 * batch), 2)))
    x[at] = 1e6
    scale = ObservationScale(2)
    observe = tf.function(scale.observe, autograph=False)
    for start in range(0, len(x), batch):
        observe(tf.constant(x[start : start + batch]), tf.ones(batch))
    mean, factor = scale.goal().numpy()
    np.testing.assert_allclose(1 / factor, [2, 1e-9], rtol=0.15)
    np.testing.assert_allclose((mean - [5, 0]) * factor, 0, atol=0.15)


@pytest.mark.parametrize("name", ["ppo-clip", slow("a2c"), slow("trpo"), slow("sac")])
def test_a_feature_that_was_constant_in_training_may_move(name):
    def observe(env):
        return np.float32([env.np_random.normal(), 10.0, 0.0, 0.1])

    box = spaces.Box(-np.inf, np.inf, (4,))
    env = Probe(40, observe=observe, observation_space=box, action_space=spaces.Box(-1, 1, (1,)))
    agent = small(name, env, **SCALED)
    play_qlearning(env, agent, train=True, seed=0)
    usual, moved, other = agent.actor_net(
        np.float32([[0.5, 10, 0, 0.1], [0.5, 10.001, 0.001, 7], [-0.5, 10, 0, 0.1]])
    ).numpy()
    assert usual == moved != other


def test_a_feature_that_begins_to_vary_is_switched_on():
    scale = ObservationScale(1)
    for values in [3.0] * 500, [3.0, 4.0] * 250:
        scale.observe(tf.constant(values)[:, None], tf.ones(500))
    assert float(scale.goal()[1, 0]) == pytest.approx(1 / np.std([3, 3, 3, 4]))


@cache
def sign_score(name, steps, **task):
    run = pglab.train(name, partial(Sign, **task), steps=steps, progress=False)
    return pglab.evaluate(run.load_agent(), partial(Sign, task.get("size", 1.0))).mean


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "task"),
    [
        ("ppo-clip", {"glitch": (2400, "observation", 1e6)}),
        ("a2c", {"glitch": (3, "reward", -1e9)}),
        ("a2c", {"size": 1e-9}),
        ("a2c", {"glitch": (40, "reward", -1e9)}),
        ("a2c", {"glitch": (1000, "reward", 1e9)}),
        ("a2c", {"glitch": (1, "observation", 1e6)}),
        ("ppo-clip", {"glitch": (1, "reward", -1e9)}),
        ("reinforce", {"glitch": (3, "reward", -1e9)}),
        ("trpo", {"size": 1e-9}),
    ],
    ids=str,
)
def test_a_glitch_or_a_tiny_scale_costs_little(name, task):
    assert sign_score(name, 48_000, **task) > 0.95 * sign_score(name, 48_000) > 17


@pytest.mark.slow
def test_a_replayed_glitch_costs_little():
    clean = sign_score("dqn", 24_000)
    assert sign_score("dqn", 24_000, glitch=(3, "reward", -1e9)) > 0.95 * clean > 17


@pytest.mark.slow
def test_a_rare_large_reward_still_counts_in_full():
    env = Probe(64, observe=lambda _: np.zeros(1, np.float32))
    env.pay = lambda env, _: 300.0 * (env.t == 64) - 0.001
    settings = {"gamma": 0.0, "n_steps": 64, "decay_steps": 64 * 150, "normalize_rewards": True}
    agent = small("a2c", env, rate=0.03, **settings)
    for _ in range(150):
        play_qlearning(env, agent, train=True)
    assert value(agent, 0) == pytest.approx(300 / 64, rel=0.1)


@pytest.mark.parametrize("name", ["trpo", "ppo", slow("npg")])
def test_kl_is_between_the_policy_that_acted_and_the_one_that_acts_next(name):
    env = gym.make("Acrobot-v1")
    agent = small(
        name, env, n_steps=64, **SCALED, **({"minibatch_size": 32} if name == "ppo" else {})
    )
    x, moves = env.reset(seed=0)[0], []
    for _ in range(12):
        states, before = [], agent.observation_scale.weights().numpy()
        for _ in range(64):
            states.append(x)
            action = agent.decide(x)
            next_x, reward, done, truncated, _ = env.step(action)
            old = agent.actor_net(np.array(states)).numpy() if len(states) == 64 else None
            diagnostics = agent.learn(x, action, reward, next_x, done, truncated)
            x = env.reset()[0] if done or truncated else next_x
        kl = stats.entropy(old, agent.actor_net(np.array(states)).numpy(), axis=1).mean()
        assert diagnostics["kl"] == pytest.approx(kl, abs=1e-5)
        assert name != "trpo" or kl <= 0.01 + 1e-6
        moves.append((agent.observation_scale.weights().numpy() != before).any())
    assert all(moves)


def pendulum_teacher(x):
    return np.clip(-8 * x[:, 1:2] - 1.5 * x[:, 2:], -2, 2)


@pytest.mark.parametrize(("rate", "by"), [(0.0, "fit"), (1e-6, "fit"), (1e-6, "hand")])
def test_a_taught_policy_survives_its_first_normalised_updates(rate, by):
    env = gym.make("Pendulum-v1", max_episode_steps=8)
    agent = small("ppo-clip", env, **SCALED)
    x = np.float32(np.random.default_rng(0).uniform([-1, -1, -8], [1, 1, 8], (256, 3)))
    if by == "fit":
        agent.actor_net.fit(x, pendulum_teacher(x), epochs=3, verbose=0)
    else:
        agent.actor_net.layers[-2].kernel.assign(np.ones((8, 1)))
    taught = agent.actor_net(x).numpy()
    agent.actor_net.optimizer.learning_rate = rate
    play_qlearning(env, agent, train=True, seed=0)
    assert (agent.updates, taught.std() > 0.1) == (2, True)
    np.testing.assert_allclose(agent.actor_net(x), taught, atol=1e-3 if rate else 0)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a2c", "dqn"])
def test_a_policy_that_is_not_learning_is_not_moved_by_its_scale(name):
    env = gym.make("CartPole-v1")
    agent = small(name, env, **SCALED)
    play_qlearning(env, agent, train=True, seed=0)
    network, x = agent.acting_network, np.float32(np.eye(4))
    network.optimizer.learning_rate = 0.0
    before, updates = agent.raw_outputs(x, network).numpy(), agent.updates
    play_qlearning(env, agent, train=True, seed=1)
    assert agent.updates > updates
    np.testing.assert_array_equal(agent.raw_outputs(x, network), before)


def test_a_held_scale_lets_go_of_a_feature_that_is_always_clipped():
    env = Probe(16, observe=lambda env: env.np_random.normal(1000, 1, 1).astype(np.float32))
    agent = small("a2c", env, **SCALED)
    agent.actor_net.trainable_variables[-1].assign([0.1, 0.0])
    play_qlearning(env, agent, train=True, seed=0)
    assert value(agent, 999) != value(agent, 1001)


@pytest.mark.slow
def test_the_scales_are_the_same_after_saving(tmp_path):
    env = Sign(glitch=(3, "reward", -1e9))
    agent = agents.PPOAgent(env, seed=0, **small_settings("ppo", n_steps=20), **SCALED)
    for seed in range(5):
        play_qlearning(env, agent, train=True, seed=seed)
    agent.save(tmp_path / "agent")
    loaded = agents.load(tmp_path / "agent")
    for one in agent, loaded:
        for seed in range(5, 10):
            play_qlearning(Sign(), one, train=True, seed=seed)
    assert value(loaded, 0.5) == value(agent, 0.5)
    assert 1 < agent.reward_scale.layer.scale.numpy()[0] < 20
