"""Whole learning runs, on a seed that no preset was tuned on.

These are a sample. `python -m benchmarks scores` trains every preset on five seeds.
"""

import gymnasium as gym
import pytest

import agents
import pglab
from pglab.reproduction import CHAPTER
from play import play_qlearning
from tests.helpers import NAMES, SMALL

pytestmark = pytest.mark.slow


def score(name, env, greedy, **options):
    run = pglab.train(name, env, seed=7, progress=False, **options)
    return pglab.evaluate(run, greedy=greedy).mean


@pytest.mark.parametrize("name", ["reinforce", "a2c", "ppo", "trpo"])
def test_tuned_presets_beat_the_chapter(name):
    assert score(name, "Acrobot-v1", greedy=False) > CHAPTER


@pytest.mark.parametrize("name", ["a2c", "ppo-clip"])
def test_gaussian_policies_swing_the_pendulum_up(name):
    assert score(name, "Pendulum-v1", greedy=True) > -200


@pytest.mark.parametrize("name", ["reinforce", "a2c", "ppo", "trpo"])
def test_the_defaults_solve_a_task_that_has_no_preset(name):
    lake = {"is_slippery": False}
    assert score(name, "FrozenLake-v1", greedy=True, env_kwargs=lake, steps=50_000) == 1


# A2C's defaults are the chapter's, and the Acrobot experiment's test shows that they learn.
@pytest.mark.parametrize("name", [name for name in NAMES if name not in ("a2c", "ppo-clip")])
def test_each_class_learns_from_the_environment_alone(name):
    env = gym.make("CartPole-v1", max_episode_steps=200)
    agent = getattr(agents, SMALL[name][0])(env, seed=7)
    # A random policy lasts about 22 steps.
    returns = [play_qlearning(env, agent, train=True, seed=episode) for episode in range(400)]
    if name == "ac":  # it keeps swinging up and down, so its last policy alone is a toss-up
        assert sum(returns[-100:]) / 100 > 100
    else:
        assert pglab.evaluate(agent, "CartPole-v1", episodes=20).mean > 100


@pytest.mark.parametrize(
    ("name", "env", "least"),
    [
        ("dqn", "Acrobot-v1", -85),
        ("ddpg", "Pendulum-v1", -180),
        ("sac", "Pendulum-v1", -180),
        ("fvi", "Acrobot-v1", CHAPTER),
        ("beam", "Acrobot-v1", -59.5),
        ("gps", "Pendulum-v1", -200),
    ],
)
def test_the_other_families_learn_too(name, env, least):
    assert score(name, env, greedy=True) > least
