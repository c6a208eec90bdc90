"""Spending samples with care: correlated noise, fresh advantages, and presets for a budget."""

import json

import gymnasium as gym
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import agents
import pglab
from agents.errors import InputError
from agents.exploration import correlated
from pglab.sweeps.space import checked_space
from tests.helpers import rollout, slow, small, weights


def lag_one(series):
    return np.corrcoef(series[1:].ravel(), series[:-1].ravel())[0, 1]


@given(st.floats(0, 0.95), st.integers(0, 100))
def test_correlated_noise_is_still_uniform_at_each_step(correlation, seed):
    noise = correlated(np.random.default_rng(seed).random((20, 2000)), correlation)
    assert min(stats.kstest(noise[t], "uniform").pvalue for t in (0, 19)) > 1e-5
    assert lag_one(stats.norm.ppf(noise.clip(1e-7, 1 - 1e-7))) == pytest.approx(
        correlation, abs=0.03
    )


def test_correlated_noise_drawn_in_parts_is_that_drawn_at_once():
    noise = np.random.default_rng(0).random((10, 3))
    first = correlated(noise[:4], 0.9)
    rest = correlated(noise[4:], 0.9, before=first[-1])
    np.testing.assert_allclose([*first, *rest], correlated(noise, 0.9), atol=1e-5)


class Still(gym.Env):
    """It has one state, and keeps the actions that it is given."""

    observation_space, action_space = gym.spaces.Box(-1, 1, (1,)), gym.spaces.Box(-9, 9, (1,))

    def __init__(self, made):
        self.actions = []
        made.append(self)

    def reset(self, seed=None, options=None):
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.actions.append(action[0])
        return np.zeros(1, np.float32), 0.0, False, len(self.actions) % 500 == 0, {}


@pytest.mark.parametrize("loop", ["vector", slow("play")])
def test_actions_follow_each_other_until_the_correlation_has_fallen_but_not_in_tests(loop):
    made = []
    settings = {"envs": 1, "n_steps": 512, "initial_std": 0.1, "entropy_bonus": 0.0}
    settings |= {"noise_correlation": 0.9, "correlation_steps": 512}
    pglab.train("a2c", lambda: Still(made), steps=1024, loop=loop, progress=False, **settings)
    first, second = np.reshape(max((env.actions for env in made), key=len), (2, 512))
    assert (lag_one(first), lag_one(second)) == pytest.approx((0.9, 0), abs=0.12)

    agent = agents.AdvantageActorCriticAgent(Still([]), seed=0, **settings)
    with agent.testing_episode():
        assert abs(lag_one(np.array([agent.decide([0.0]) for _ in range(500)]))) < 0.15


@pytest.mark.slow
def test_on_the_compiled_loop_it_finds_a_goal_that_independent_noise_does_not():
    def arrivals(correlation):
        run = pglab.train(
            "a2c",
            "MountainCarContinuous-v0",
            steps=65_536,
            initial_std=0.5,
            actor_kwargs={"learning_rate": 0.0},
            noise_correlation=correlation,
            progress=False,
        )
        return (run.episodes["length"] < 999).sum()

    assert arrivals(0.9) > 5 + 3 * arrivals(0.0)


def test_a_saved_agent_goes_on_with_the_noise_that_it_was_in(tmp_path):
    agent = small("a2c", Still([]), noise_correlation=0.9, initial_std=0.1)
    agent.decide([0.0])
    agent.save(tmp_path / "a.agent")
    assert agents.load(tmp_path / "a.agent").decide([0.0]) == agent.decide([0.0])


class OwnDecide(agents.AdvantageActorCriticAgent):
    def decide(self, observation):
        return np.random.randint(2)


class OwnChoose(agents.AdvantageActorCriticAgent):
    def choose(self, x, rng):
        return np.random.randint(2, size=(len(x), 1))


class OwnAct(agents.AdvantageActorCriticAgent):
    def act(self, observations, noise=None):
        return super().act(observations)


@pytest.mark.parametrize("method", ["decide", "choose", "act"])
def test_a_method_that_draws_its_own_actions_refuses_the_correlation(method):
    cls = {"decide": OwnDecide, "choose": OwnChoose, "act": OwnAct}[method]
    assert "noise_correlation" not in pglab.plan(cls, "Taxi-v4").settings
    with pytest.raises(InputError, match=rf"\.{method} draws its own actions"):
        pglab.plan(cls, "Taxi-v4", noise_correlation=0.5)


def test_methods_that_pass_the_noise_on_keep_the_correlation():
    class Passes(agents.AdvantageActorCriticAgent):
        def choose(self, x, rng):
            return super().choose(x, rng)

        def act(self, observations, noise=None):
            return self.policy(observations).sample(noise)

    class Direct(agents.AdvantageActorCriticAgent):
        def choose(self, x, rng):
            return self.programs.choose(x, rng)

    for cls in Passes, Direct:
        assert pglab.plan(cls, "Taxi-v4").settings["noise_correlation"] == 0.9


def test_an_a3c_workers_correlation_falls_with_the_steps_of_all_workers():
    settings = {"n_steps": 4, "noise_correlation": 0.99, "correlation_steps": 400_000}
    agent = agents.A3CAgent(Still([]), seed=0, **settings)
    assert lag_one(agent.worker(1).episode_state.noise(20, 50)) > 0.8
    agent.updates = 100_000
    assert abs(lag_one(agent.worker(1).episode_state.noise(20, 50))) < 0.15


def test_an_update_that_keeps_the_rollout_to_itself_refuses_fresh_advantages():
    class Own(agents.PPOAgent):
        def update(self, rollout):
            self.for_each_minibatch(self.samples(rollout)[0], lambda batch: None)

    with pytest.raises(InputError, match="refresh_advantages would have no effect"):
        Own(Still([]), refresh_advantages=True).update(rollout([1.0, 1.0]))
    assert (
        "refresh_advantages" not in pglab.plan(Own, "Taxi-v4", preset="mujoco", clip=0.2).settings
    )


def test_an_update_that_calls_its_parents_keeps_the_presets_fresh_advantages():
    class Watches(agents.PPOAgent):
        def update(self, rollout):
            return super().update(rollout) | {"reward": tf.reduce_mean(rollout.rewards)}

    assert pglab.plan(Watches, "Taxi-v4", preset="mujoco").settings["refresh_advantages"]


@pytest.mark.parametrize("refresh", [False, True])
def test_each_epoch_sees_the_returns_of_the_critic_as_it_is_then(refresh):
    settings = {"gae_lambda": 0.0, "gamma": 0.5, "epochs": 3, "normalize_advantages": False}
    agent = small("ppo-clip", Still([]), hidden=(), refresh_advantages=refresh, **settings)
    bias, seen = agent.critic_net.layers[-1].bias, []
    r = rollout([1.0, 1.0])

    def step(batch):
        seen.append([float(batch.returns[0]), float(batch.advantages[0])])
        bias.assign_add(tf.ones(1))  # V is 0, then 1, then 2

    before = weights(agent)
    agent.for_each_minibatch(agent.samples(r)[0], step, r)
    assert seen == ([[1, 1], [1.5, 0.5], [2, 0]] if refresh else [[1, 1]] * 3)
    assert (weights(agent) - before).sum() == 3


@pytest.mark.parametrize("agent", ["reinforce", "ac", "a2c", "ppo", "ppo-clip", "npg", "trpo"])
def test_a_task_that_steps_in_python_gets_no_budget_meant_for_a_port(agent):
    assert pglab.plan(agent, "Pendulum-v1", env_kwargs={"g": 9.0}).steps <= 500_000
    assert pglab.plan(agent, "Pendulum-v1").steps >= 3_000_000


def test_a_preset_suits_the_budget_and_the_users_own_sizes_win():
    def batch(**options):
        return pglab.plan("ppo-clip", "Taxi-v4", **options).agent_settings().batch

    assert [batch(steps=n) for n in (2e4, 1e5, 5e5, 1e7)] == [
        (128, 4),
        (256, 4),
        (256, 8),
        (512, 16),
    ]
    assert [batch(envs=1), batch(envs=32), batch(n_steps=7)] == [(2048, 1), (256, 32), (7, 16)]
    assert pglab.plan("trpo", "Taxi-v4", steps=1000).settings["correlation_steps"] == 400
    assert "noise_correlation" not in pglab.plan("trpo", "Taxi-v4", episodes=9).settings


def test_a_runs_config_keeps_off_what_was_off_and_a_sweep_can_turn_it_on(tmp_path):
    config = pglab.plan("ppo-clip", "Taxi-v4", noise_correlation=0.0)
    (tmp_path / "config.json").write_text(json.dumps(config.model_dump()))
    assert pglab.plan(config=tmp_path / "config.json").agent_settings().noise_correlation == 0
    assert checked_space(config, {"noise_correlation": [0.0, 0.5]})
