"""The longest learning runs that have a bar to pass: `pytest benchmarks/test_learning.py`."""

import gymnasium as gym
import pytest

import pglab
from pglab.catalogue import class_of
from pglab.reproduction import CHAPTER
from play import play_qlearning

pglab.configure()


# A2C's defaults are the chapter's, and the Acrobot experiment's test shows that they learn.
@pytest.mark.parametrize("name", ["reinforce", "ac", "a3c", "ppo", "npg", "trpo"])
def test_each_class_learns_from_the_environment_alone(name: str) -> None:
    env = gym.make("CartPole-v1", max_episode_steps=200)
    agent = class_of(name)(env, seed=7)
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
def test_the_other_families_learn_too(name: str, env: str, least: float) -> None:
    run = pglab.train(name, env, seed=7, progress=False)
    assert pglab.evaluate(run, greedy=True).mean > least
