"""Whole learning runs, on a seed that no preset was tuned on.

These are a sample. `benchmarks/` has the longer ones, and scores every preset on five seeds.
"""

import pytest

import pglab
from pglab.reproduction import CHAPTER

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
