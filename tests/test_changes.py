"""What the user gives or assigns takes effect, before and after saving, or is refused by name."""

import gymnasium as gym
import keras
import numpy as np
import pytest
import tensorflow as tf

import agents
from agents import InputError
from play import play_qlearning
from tests.helpers import actor_weights, class_of, small, task_for, weights
from tests.probes import Probe, Sign


def after_an_update(name="a2c", **settings):
    agent = small(name, Sign(), **settings)
    play_qlearning(Sign(), agent, train=True, seed=0)
    assert agent.updates
    return agent


def reloaded(agent, folder):
    agent.save(folder / "agent")
    return agents.load(folder / "agent")


def test_gamma(tmp_path):
    agent = after_an_update(n_steps=1)
    agent.gamma = 0.5
    for one in agent, reloaded(agent, tmp_path):
        value = float(one.critic_net(np.ones((1, 1)))[0, 0])
        error = one.learn([1.0], 0, 2.0, [1.0], False)["td_error"]
        assert (error, one.discount) == pytest.approx((2 + 0.5 * value - value, 0.5))


def test_beta_and_other_settings(tmp_path):
    agent = after_an_update("ppo", kl_target=None)
    agent.beta = 7
    play_qlearning(Sign(), agent, train=True)
    assert agent.diagnostics["beta"] == 7
    agent.clip = 0.1
    loaded = reloaded(agent, tmp_path)
    play_qlearning(Sign(), loaded, train=True)
    assert (loaded.clip, "clip_fraction" in loaded.diagnostics) == (0.1, True)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("gamma", 2, "gamma should be less than or equal to 1"),
        ("beta", -1.0, "beta should be greater"),
        ("n_steps", 9, "n_steps is built into the agent"),
        ("actor_net", keras.Sequential(), "actor_net is built into the agent"),
        ("settings", None, "one setting at a time"),
        ("learning_rate", 0.1, "actor_net.optimizer.learning_rate"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_change_is_refused_by_name(name, value, message):
    with pytest.raises(InputError, match=message):
        setattr(small("ppo", Probe()), name, value)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a2c", "trpo"])
def test_trainable(name, tmp_path):
    agent = after_an_update(name, normalize_observations=True)
    agent.actor_net.trainable = False
    agent = reloaded(agent, tmp_path) if name == "trpo" else agent
    actor, everything = agent.actor_net.get_weights(), weights(agent)
    play_qlearning(Sign(), agent, train=True)
    assert all(map(np.array_equal, agent.actor_net.get_weights(), actor))
    assert (weights(agent) != everything).any()


def test_a_layer_that_was_built_frozen_can_be_freed(tmp_path):
    def frozen(x):
        return keras.layers.Dense(3, trainable=False)(x)

    agent = after_an_update(actor_kwargs={"body": frozen})
    before = agent.actor_net.get_weights()[0]
    agent.actor_net.layers[0].layers[1].trainable = True
    play_qlearning(Sign(), agent, train=True)
    assert (agent.actor_net.get_weights()[0] != before).all()
    np.testing.assert_array_equal(weights(reloaded(agent, tmp_path)), weights(agent))


def test_a_learning_rate_is_not_put_back_by_the_decay():
    agent = after_an_update(decay_steps=100)
    agent.actor_net.optimizer.learning_rate = 0.0
    agent.critic_net.optimizer.learning_rate = 0.5
    before = actor_weights(agent)
    play_qlearning(Sign(), agent, train=True)
    np.testing.assert_array_equal(actor_weights(agent), before)
    assert float(agent.critic_net.optimizer.learning_rate) == pytest.approx(0.5 * (1 - 36 / 100))


def test_a_new_optimizer_with_a_schedule(tmp_path):
    agent = after_an_update(decay_steps=1000)
    schedule = keras.optimizers.schedules.PiecewiseConstantDecay([9], [0.1, 0.0])
    agent.critic_net.compile(keras.optimizers.SGD(schedule, momentum=0.5), "mae")
    play_qlearning(Sign(), agent, train=True, seed=1)
    loaded = reloaded(agent, tmp_path)
    for one in agent, loaded:
        play_qlearning(Sign(), one, train=True, seed=2)
    assert (type(loaded.critic_net.optimizer), loaded.critic_net.loss) == (
        keras.optimizers.SGD,
        keras.losses.get("mae"),
    )
    assert (
        int(loaded.critic_net.optimizer.iterations),
        float(loaded.critic_net.optimizer.learning_rate),
    ) == (10, 0)
    np.testing.assert_array_equal(weights(loaded), weights(agent))


def test_an_attribute_that_compiled_code_reads(tmp_path):
    class Tempered(agents.AdvantageActorCriticAgent):
        def __init__(self, env, sharpness=1.0, **settings):
            super().__init__(env, **settings)
            self.sharpness, self.decisions = sharpness, 0
            self.total = tf.Variable(0.0)

        def decide(self, observation):
            self.decisions += 1
            return super().decide(observation)

        def update(self, rollout):
            self.total.assign_add(self.sharpness)
            return super().update(rollout)

    agent = Tempered(Probe(), 2.0, seed=0)
    play_qlearning(Probe(3), agent, train=True)
    assert agent.programs.training_and_acting.traces == 1  # counting compiled nothing again
    agent.sharpness = 10.0
    play_qlearning(Probe(1), agent, train=True)
    loaded = reloaded(agent, tmp_path)
    assert (loaded.sharpness, loaded.decisions, loaded.total.numpy()) == (10, 4, 16)
    loaded.reset(1)
    assert (loaded.sharpness, loaded.decisions, loaded.total.numpy()) == (2, 0, 0)


def test_a3cs_workers_follow_a_change():
    agent = small("a3c", Probe())
    worker = agent.worker(0)
    agent.gamma = 0.0
    value = float(agent.critic_net(np.ones((1, 1)))[0, 0])
    play_qlearning(Probe(4), worker, train=True)
    assert worker.diagnostics["td_error"] == pytest.approx(1 - value)


@pytest.mark.parametrize(
    ("name", "settings", "idle"),
    [
        ("ppo", {"clip": 0.2, "beta": 3.0}, "beta"),
        ("ppo", {"clip": 0.2, "kl_target": 0.02}, "kl_target"),
        ("trpo", {"actor_kwargs": {"learning_rate": 0.1}}, "actor_kwargs.learning_rate"),
        ("npg", {"actor_kwargs": {"learning_rate": 0.1}}, "actor_kwargs.learning_rate"),
        ("a2c", {"initial_std": 0.5}, "initial_std"),
        ("a2c", {"n_steps": 1, "envs": 1, "gae_lambda": 0.5}, "gae_lambda"),
        ("a2c", {"critic_kwargs": {"hidden_sizes": [], "activation": "elu"}}, "critic_kwargs.act"),
        ("reinforce", {"baseline": "none", "critic_epochs": 2}, "critic_epochs"),
        ("reinforce", {"baseline": 1.0, "critic_kwargs": {"learning_rate": 1.0}}, "critic_kwargs"),
        ("sac", {"temperature_rate": 0.0, "target_entropy": 0.1}, "target_entropy"),
    ],
)
def test_a_setting_with_no_effect_is_refused_but_opens_if_it_was_stored(name, settings, idle):
    cls, env = class_of(name), gym.make("CartPole-v1")
    with pytest.raises(InputError, match=f"^{idle}.* would have no effect: "):
        cls(env, **settings)
    stored = cls.settings_class.check(settings)
    assert cls(env, **stored.model_dump()).settings == stored


def test_a_table_refuses_a_network():
    class Deep(agents.QLearningAgent):
        def build_network(self, **kwargs):
            return super().build_network(**kwargs)

    with pytest.raises(InputError, match="build_network would not run"):
        Deep(task_for("q-learning"))
