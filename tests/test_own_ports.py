"""A port of the user's own, which may draw random numbers."""

import gymnasium as gym
import numpy as np
import pytest
import tensorflow as tf

import pglab
from agents import InputError
from pglab.envs import PORTS, Ported
from pglab.envs.port import Port
from tests.helpers import small_settings, weights
from tests.probes import Probe


class Gusts(Port):
    """One step, which pays a sum of each kind of draw."""

    start_bounds = ((0.0, 1.0),)

    def step(self, state, action):
        shape = state[0].shape
        coin = tf.random.categorical(tf.zeros([*shape, 2]), 1)[:, 0]
        die = tf.random.uniform(shape, 0, 3, tf.int32)
        noise = tf.random.normal(shape) - tf.random.normal(shape) + tf.random.uniform(shape)
        reward = noise + tf.cast(coin, tf.float32) + tf.cast(die, tf.float32)
        return state, reward, tf.ones(shape, tf.bool)


@pytest.fixture
def register(monkeypatch):
    def register(port):
        spec = gym.envs.registration.EnvSpec("Gusts-v0", Probe, max_episode_steps=5)
        monkeypatch.setitem(gym.registry, "Gusts-v0", spec)
        monkeypatch.setitem(PORTS, "Gusts-v0", Ported(port, Probe, 5))

    return register


def train(**options):
    settings = small_settings("a2c", envs=8, decay=False, progress=False)
    return pglab.train("a2c", "tests.probes:Gusts-v0", **settings, **options)


@pytest.mark.slow
def test_a_random_port_repeats_with_its_seed_and_when_resumed(register):
    register(Gusts)
    first, other = train(steps=4096, seeds=2).runs
    resumed = pglab.resume(train(steps=2048), "Gusts-v0", steps=4096, progress=False)
    rewards = first.episodes["return"]
    assert first.config.loop == "compiled"
    np.testing.assert_array_equal(resumed.episodes["return"], rewards)
    np.testing.assert_array_equal(weights(resumed.load_agent()), weights(first.load_agent()))
    assert abs(np.corrcoef(rewards, other.episodes["return"])[0, 1]) < 0.06
    assert len(set(rewards)) > 4000
    assert (rewards.mean(), rewards.var()) == pytest.approx(
        (2, 2 + 1 / 12 + 1 / 4 + 2 / 3), rel=0.07
    )
    with pytest.raises(InputError, match="is random"):
        pglab.FittedValueAgent(gym.make("Gusts-v0"))


@pytest.mark.parametrize(
    ("draw", "message"),
    [(lambda: np.random.normal(), "numpy.random"), (lambda: tf.random.gamma([], 2.0), "Gamma")],
)
def test_a_draw_that_could_not_repeat_is_refused(draw, message, register):
    class Unsure(Gusts):
        def step(self, state, action):
            return state, state[0] + draw(), state[0] > 0

    register(Unsure)
    with pytest.raises(InputError, match=message):
        train(steps=32)
