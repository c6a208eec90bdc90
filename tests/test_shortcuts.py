"""Each short cut against the plain path, which calls the user's methods and layers."""

import copy
import sys

import gymnasium as gym
import keras
import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

import agents
import pglab
from agents.xla import columns, lite, shortcuts
from agents.xla.kernel import as_one_kernel
from agents.xla.next_values import from_following_steps
from agents.xla.plain import Programs
from play import play_qlearning
from tests.helpers import rollout, slow, small, small_settings, weights
from tests.probes import Probe

BOX = spaces.Box(np.float32([-1, 0]), np.float32([1, 30]))
EVERY = sorted(shortcuts.ALLOWED)


def trained(monkeypatch, allowed, name, loop, n_steps):
    monkeypatch.setattr(shortcuts, "ALLOWED", set(allowed))
    settings = small_settings(name, n_steps=n_steps, envs=1 if loop == "play" else 3)
    run = pglab.train(name, "CartPole-v1", loop=loop, steps=150, progress=False, **settings)
    return run.episodes["length"].tolist(), weights(run.load_agent())


@pytest.mark.parametrize(
    ("name", "loop", "n_steps", "each"),
    [
        ("a2c", "vector", 1, [EVERY]),
        ("a2c", "play", 1, [EVERY]),
        ("ppo", "vector", 10, [EVERY]),
        slow("a2c", "vector", 1, [["acting ahead"], ["one kernel"], ["packed"]]),
        slow("a2c", "vector", 10, [["LiteRT"], ["columns"]]),
        slow("dqn", "vector", 1, [EVERY]),
        slow("trpo", "compiled", 10, [EVERY]),
    ],
    ids=str,
)
def test_a_run_is_the_same_without_them(name, loop, n_steps, each, monkeypatch):
    plain_lengths, plain_weights = trained(monkeypatch, [], name, loop, n_steps)
    for allowed in each:
        lengths, got = trained(monkeypatch, allowed, name, loop, n_steps)
        assert lengths == plain_lengths != []
        np.testing.assert_allclose(got, plain_weights, rtol=1e-3, atol=1e-4)


def test_they_can_be_deleted(monkeypatch):
    env = gym.make("CartPole-v1")
    quick = small("a2c", env, n_steps=1)
    monkeypatch.setattr("agents.subclassing.adaptable.Shortcuts", Programs)
    plain = small("a2c", env, n_steps=1)
    assert type(plain.programs) is Programs
    for agent in quick, plain:
        play_qlearning(env, agent, train=True, seed=0)
    np.testing.assert_allclose(weights(quick), weights(plain), atol=1e-5)
    assert quick.programs.packed_acting.traces == quick.programs.training_and_acting.traces == 1


def models():
    layers, x = keras.layers, keras.Input((4,))
    twice, hidden = layers.Dense(4, "tanh"), layers.Dense(4, "relu")(x)
    image = layers.Conv1D(2, 2)(layers.Reshape((4, 1))(x))
    outputs = {
        "chain": layers.Dense(3, "softmax")(layers.LayerNormalization()(hidden)),
        "wide": layers.Dense(3)(layers.Dense(40, "tanh")(hidden)),
        "branch": layers.Dense(3)(hidden + x),
        "one layer twice": twice(twice(x)),
        "dense on a sequence": layers.Flatten()(layers.Dense(2)(image)),
        "a call with arguments": layers.BatchNormalization()(layers.Dense(3)(x), training=True),
        "no bias": layers.Dense(3, use_bias=False)(x),
    }
    return [pytest.param(keras.Model(x, y), id=name) for name, y in outputs.items()]


@pytest.mark.parametrize("rows", [3, 20, 200])
@pytest.mark.parametrize("model", models())
def test_columns_give_what_calling_the_model_gives(model, rows):
    x = tf.constant(np.random.default_rng(0).normal(size=(rows, 4)), tf.float32)
    with tf.GradientTape(persistent=True) as tape:
        got, expected = columns.through([model], x, False), model(x)
        losses = [tf.reduce_sum(y**3) * min(1, 20 / rows) for y in (got, expected)]
    np.testing.assert_allclose(got, expected, atol=1e-5)
    for a, b in zip(*(tape.gradient(y, model.trainable_weights) for y in losses), strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-3, atol=1e-3)


@given(st.integers(1, 40), st.integers(1, 4), st.floats(0, 1), st.integers(0, 99))
def test_next_values_from_the_following_steps_are_the_critics_own(steps, envs, cut, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(steps + 1, envs))
    terminated, truncated = rng.random((2, steps, envs)) < [[[0.1]], [[cut]]]
    next_x = np.where(terminated | truncated, rng.normal(size=(steps, envs)), x[1:])
    r = rollout(np.zeros((steps, envs)), terminated, truncated, observations=x[:-1])
    r = r._replace(next_observations=tf.constant(next_x[..., None], tf.float32))
    found = from_following_steps(lambda x: 2 * x[..., 0], r, 2 * r.observations[..., 0])
    np.testing.assert_allclose(found.numpy()[~terminated], 2 * next_x[~terminated], rtol=1e-6)


@pytest.mark.slow
def test_next_values_leave_a_long_rollouts_update_as_it_was(monkeypatch):
    def trained(allowed):
        monkeypatch.setattr(shortcuts, "ALLOWED", allowed)
        env = gym.make("Acrobot-v1", max_episode_steps=30)  # so that many episodes are cut
        agent = small("ppo", env, n_steps=1024, minibatch_size=512)
        while not agent.updates:
            play_qlearning(env, agent, train=True, seed=len(agent.buffer.rows))
        return weights(agent)

    np.testing.assert_allclose(trained({"next values"}), trained(set()), atol=1e-5)


def test_one_kernel_runs_once_and_never_for_ever():
    count = tf.Variable(0.0)
    run = tf.function(lambda x: as_one_kernel(lambda: count.assign_add(1.0)[None], x, 1))
    assert run(tf.ones(2)).numpy() == [1]
    assert np.isnan(run(tf.constant([1.0, np.nan])))
    assert count.numpy() == 1


def noisy(action_space):
    def observe(env):
        return env.np_random.normal([1000, 0], [0.5, 30]).astype(np.float32)

    observations = spaces.Box(-1e4, 1e4, (2,))
    return Probe(16, observe=observe, observation_space=observations, action_space=action_space)


def residual(x):
    hidden = keras.layers.LayerNormalization()(keras.layers.Dense(5, "sigmoid")(x[:, :1]))
    hidden = keras.layers.Dropout(0.5)(hidden + keras.layers.Dense(5, "leaky_relu")(x))
    return keras.layers.Concatenate()([hidden, x])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "space", "network"),
    [
        ("a2c", spaces.Discrete(3), {"activation": "relu", "body": residual}),
        ("a2c", spaces.MultiDiscrete([2, 4]), {"activation": "elu"}),
        ("a2c", BOX, {"activation": "silu"}),
        ("ddpg", BOX, {"activation": "linear"}),
        ("sac", BOX, {"activation": "tanh"}),
    ],
    ids=["body", "multi", "box", "ddpg", "sac"],
)
def test_litert_samples_what_the_agent_would_and_follows_its_learning(name, space, network):
    env, actor = noisy(space), {"hidden_sizes": [8], "output_gain": 1.0, **network}
    agent = small(name, env, n_steps=4, normalize_observations=True, actor_kwargs=actor)
    assert lite.suits(agent, 20)
    policy, plain = lite.convert(agent, 20), Programs(agent)
    x = np.random.default_rng(0).normal([1000, 0], [0.5, 30], (20, 2)).astype(np.float32)
    for seed in range(2):
        play_qlearning(env, agent, train=True, seed=seed)
        rng = copy.deepcopy(agent.rng)
        policy.begin()
        for _ in range(3):
            np.testing.assert_allclose(policy(x), plain.choose(x, rng), rtol=1e-4, atol=1e-4)
    agent.actor_net.trainable_variables[0].assign(np.nan * agent.actor_net.trainable_variables[0])
    with pytest.raises(agents.DivergedError):
        policy.refresh()


def test_a_policy_that_is_large_or_unusual_stays_with_tensorflow():
    class Hot(agents.PPOAgent):
        def policy(self, x):
            return super().policy(0.5 * x)

    def suits(agent, envs):
        return agent.programs._suits_lite(envs)

    assert suits(agents.PPOAgent(Probe()), 16)
    assert not suits(agents.PPOAgent(Probe()), 64)
    assert not suits(Hot(Probe()), 1)
    assert not suits(agents.PPOAgent(Probe(), {"activation": "gelu"}), 1)
    assert not suits(agents.DQNAgent(Probe(), n_steps=4), 1)


@pytest.mark.parametrize("missing", ["ai_edge_litert", "tf.lite"])
def test_training_needs_neither_litert_nor_its_converter(missing, monkeypatch):
    if missing == "tf.lite":
        monkeypatch.setattr(tf, "lite", None)
    else:
        monkeypatch.setitem(sys.modules, missing, None)
    run = pglab.train("a2c", Probe, steps=16, progress=False, **small_settings("a2c", envs=2))
    assert run.load_agent().updates == 2
    assert lite.convert(run.load_agent(), 2) is None
