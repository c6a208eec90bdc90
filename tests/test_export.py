import json
import zipfile

import keras
import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces

import agents
import pglab
from agents import InputError
from agents.policies import Categorical
from play import play_qlearning
from tests.helpers import python, small
from tests.probes import Probe

ACTIONS = {
    "discrete": spaces.Discrete(3, start=-1),
    "multi": spaces.MultiDiscrete([[2, 3]], start=[[4, -1]]),
    "box": spaces.Box(np.array([[-0.1, 0.0]]), np.array([[0.1, np.inf]]), dtype=np.float64),
    "whole": spaces.Box(5, 9, (2,), np.int32),
}

STRANGER = """
import sys
sys.modules.update(agents=None, pglab=None, play=None)  # importing any of them now fails
import keras, numpy as np, tensorflow as tf
x = np.load("x.npy")
for name in sys.argv[1:]:
    np.savez(f"{name}-keras", **keras.saving.load_model(f"{name}/policy.keras")(x))
    saved = tf.saved_model.load(f"{name}/saved_model")
    np.savez(f"{name}-saved", **saved.serve(x))
"""


OTHER_HEADS = {
    "dqn": ACTIONS["discrete"],
    "ddpg": spaces.Box(-1, 3, (2,)),
    "sac": spaces.Box(0, 1, (2,)),
}


def trained(space, name="ppo"):
    def observe(env):
        return env.np_random.normal([1000, 0], [0.5, 30]).astype(np.float32)

    observations = spaces.Box(-1e4, 1e4, (2,))
    env = Probe(16, observe=observe, observation_space=observations, action_space=space)
    network = {"critic_kwargs" if name == "dqn" else "actor_kwargs": {"output_gain": 2.0}}
    agent = small(name, env, normalize_observations=True, normalize_rewards=True, **network)
    play_qlearning(env, agent, train=True, seed=0)
    return agent


@pytest.mark.slow
def test_both_models_give_the_agents_actions_without_this_project(tmp_path):
    x = np.random.default_rng(0).normal([1000, 0], [2, 200], (50, 2)).astype(np.float32)
    np.save(tmp_path / "x.npy", x)
    made = {name: trained(space) for name, space in ACTIONS.items()}
    made |= {name: trained(space, name) for name, space in OTHER_HEADS.items()}
    for name, agent in made.items():
        folder = pglab.export(agent, tmp_path / name)
        with zipfile.ZipFile(folder / "policy.keras") as model:
            assert b"Lambda" not in model.read("config.json")
        assert json.loads((folder / "spaces.json").read_text())["observation_space"]["shape"] == [2]
    python("-c", STRANGER, *made, cwd=tmp_path)

    for name, agent in made.items():
        expected = np.array([agent.decide(row, greedy=True) for row in x])
        assert len(np.unique(expected, axis=0)) > 1
        for kind in "keras", "saved":
            with np.load(tmp_path / f"{name}-{kind}.npz") as got:
                np.testing.assert_allclose(got["action"], expected, atol=1e-5)
                assert all(agent.action_space.contains(action) for action in got["action"])
                output = got["mean" if "mean" in got else "probabilities"]
                np.testing.assert_allclose(output, agent.actor_net(x), atol=1e-5)
                if "q" in got:
                    np.testing.assert_allclose(got["q"], agent.critic_net(x), atol=1e-4)
                if "u_std" in got:
                    u = agent.policy(x).u
                    np.testing.assert_allclose(got["u_mean"], u.mean, atol=1e-5)
                    np.testing.assert_allclose(got["u_std"], np.exp(u.log_std), 1e-4)
                if "std" in got:
                    np.testing.assert_allclose(got["std"], np.exp(agent.policy(x).log_std), 1e-5)


@pytest.mark.slow
def test_the_command_exports_into_the_run_and_overwrites_nothing(tmp_path):
    run = pglab.train("a2c", "CartPole-v1", preset="notes", episodes=1, out=tmp_path)
    done = python("-m", "pglab", "export", tmp_path)
    assert (done.stdout, done.stderr) == (f"saved {tmp_path / 'export'}\n", "")
    with pytest.raises(InputError, match="already exists"):
        pglab.export(run, tmp_path / "export")


class Careful(agents.PPOAgent):
    """It never takes action 0, nor action 1 where the observation's second number is negative."""

    def policy(self, x):
        negative = tf.cast(x[..., 1] < 0, tf.float32)
        forbidden = tf.stack([tf.ones_like(negative), negative, tf.zeros_like(negative)], axis=-1)
        log_probs = super().policy(x).log_probs - 1e9 * forbidden[..., tf.newaxis, :]
        return Categorical(tf.nn.log_softmax(log_probs))


class Doubling(keras.layers.Layer):
    def call(self, x):
        return 2 * keras.ops.sin(x)


def parts(inputs):
    picture = keras.layers.BatchNormalization()(keras.layers.Conv2D(2, 2)(inputs["picture"]))
    features = [keras.layers.Flatten()(picture), keras.layers.Dropout(0.5)(inputs["speed"])]
    return keras.layers.Concatenate()(features)


@pytest.mark.slow
def test_a_users_own_policy_and_layers_are_exported_whatever_keras_is_set_to(tmp_path):
    box = spaces.Box(-9, 9, (10,))
    nested = spaces.Dict(picture=spaces.Box(0, 1, (3, 3, 1)), speed=spaces.Box(0, 1, (1,)))
    three, wide = spaces.Discrete(3), {"output_gain": 5.0, "hidden_sizes": [8]}
    keras.config.set_dtype_policy("mixed_bfloat16")
    try:
        made = {
            "careful": Careful(Probe(observation_space=box, action_space=three), wide, seed=0),
            "parts": small(
                "a2c", Probe(observation_space=nested), shared_body=parts, actor_kwargs=wide
            ),
            "custom": small(
                "a2c", Probe(observation_space=box), actor_kwargs={"body": lambda x: Doubling()(x)}
            ),
            "table": small("td", Probe(observation_space=spaces.Discrete(10))),
        }
        made["table"].follow(np.eye(2)[np.arange(10) % 2])
        for name, agent in made.items():
            pglab.export(agent, tmp_path / name)
    finally:
        keras.config.set_dtype_policy("float32")
    x = np.random.default_rng(0).normal(size=(40, 10)).astype(np.float32)
    x[:10] = np.eye(10)
    np.save(tmp_path / "x.npy", x)
    python("-c", STRANGER, *made, cwd=tmp_path)

    for name, agent in made.items():
        rows = x[:10] if name == "table" else x
        observations = [spaces.unflatten(agent.observation_space, row) for row in rows]
        expected = [agent.decide(observation, greedy=True) for observation in observations]
        assert set(expected) == ({1, 2} if name == "careful" else {0, 1}), name
        for kind in "keras", "saved":
            with np.load(tmp_path / f"{name}-{kind}.npz") as got:
                assert got["action"].tolist()[: len(rows)] == expected
                assert name != "careful" or not got["probabilities"][:, 0].any()


def test_what_cannot_be_exported_is_refused_by_name(tmp_path):
    class Python(agents.PPOAgent):
        def decide(self, observation):
            return 1

    class Sorting(agents.PPOAgent):
        def policy(self, x):
            return super().policy(tf.cumsum(x, axis=-1))

    for cls, message in (Python, "Python.decide is Python"), (Sorting, "Sorting's policy.*Cumsum"):
        with pytest.raises(InputError, match=message):
            pglab.export(cls(Probe()), tmp_path / "export")
    assert not list(tmp_path.iterdir())
