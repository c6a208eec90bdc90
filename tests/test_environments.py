"""Environments as people really write them."""

from typing import ClassVar

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces, wrappers

import pglab
from agents import InputError
from pglab.envs.making import make_distinct
from play import play_qlearning
from tests.helpers import slow, small, small_settings, weights
from tests.probes import Probe, never_ending
from tests.test_play import Reader

LOOPS = [("a2c", "vector"), ("a2c", "play"), ("a3c", "play")]


def tiny(env, agent="a2c", **options):
    """A short run with one environment."""
    one = {"workers": 1} if agent == "a3c" else {"envs": 1}
    settings = small_settings(agent, **one) | {"steps": 16, "progress": False}
    return pglab.train(agent, env, **settings | options)


@pytest.mark.parametrize(
    ("wrapper", "setting"),
    [
        (wrappers.NormalizeObservation, "normalize_observations"),
        (wrappers.NormalizeReward, "normalize_rewards"),
    ],
)
def test_a_wrapper_with_running_statistics_is_refused(wrapper, setting, monkeypatch):
    def buried():
        return wrappers.TimeLimit(gym.Wrapper(wrapper(Probe())), 5)

    spec = gym.envs.registration.EnvSpec(
        "Scaled-v0", Probe, additional_wrappers=(wrapper.wrapper_spec(),)
    )
    monkeypatch.setitem(gym.registry, spec.id, spec)
    for env in buried, spec.id:
        with pytest.raises(InputError, match=setting):
            pglab.plan("a2c", env)
    with pytest.raises(InputError, match=setting):
        pglab.evaluate(small("a2c", Probe()), buried)

    def frozen():
        env = wrapper(Probe())
        env.update_running_mean = False
        return env

    assert pglab.plan("a2c", frozen).task.wrappers[0][0] == wrapper.__name__


class Shifting(Probe):
    def __init__(self, in_place):
        super().__init__(3, lambda env, a: float(a[0]), action_space=spaces.Box(-9, 9, (1,)))
        self.in_place = in_place

    def step(self, action):
        result = super().step(action.copy())
        if self.in_place:
            action += 1
        return result


@pytest.mark.slow
@pytest.mark.parametrize(("agent", "loop"), LOOPS)
def test_an_environment_may_change_the_action_in_place(agent, loop):
    changing, twin = (tiny(lambda b=b: Shifting(b), agent, loop=loop) for b in (True, False))
    np.testing.assert_array_equal(weights(changing.load_agent()), weights(twin.load_agent()))


class Legacy(Probe):
    def reset(self, *, seed=None, options=None):
        np.random.RandomState(seed)  # which takes only 32 bits
        return super().reset(seed=seed)


@pytest.mark.slow
@pytest.mark.parametrize(("agent", "loop"), LOOPS)
def test_seeds_for_environments_fit_in_32_bits(agent, loop):
    run = tiny(Legacy, agent, loop=loop, seed=2**62)
    assert pglab.evaluate(run, Legacy, episodes=2, seed=2**62).mean == 1


class OldReset(Probe):
    def reset(self, **_):
        return np.zeros(2, np.float32)  # two numbers, which unpack as if they were a pair


class OldSignature(Probe):
    def reset(self):
        return np.zeros(1, np.float32)


class OldStep(Probe):
    def step(self, action):
        return self.observation, 1.0, True, {}


@pytest.mark.parametrize("old", [OldReset, OldSignature, OldStep])
def test_the_old_gym_api_is_named(old):
    def wrapped():
        return wrappers.TimeLimit(wrappers.TransformObservation(old(), abs, None), 5)

    for env in old(), wrappers.TimeLimit(old(), 5):
        with pytest.raises(InputError, match=r"old Gym API.*shimmy"):
            play_qlearning(env, Reader())
    for loop in "vector", "play":
        with pytest.raises(InputError, match="old Gym API"):
            tiny(old, loop=loop)
    if old is not OldReset:
        with pytest.raises(InputError, match="old Gym API"):
            pglab.evaluate(small("a2c", Probe()), wrapped)


def test_a_class_that_is_no_gymnasium_env_is_named(monkeypatch):
    class Foreign:
        def step(self, action): ...

    monkeypatch.setitem(gym.registry, "Old-v0", gym.envs.registration.EnvSpec("Old-v0", Foreign))
    for env in Foreign, "Old-v0":
        with pytest.raises(InputError, match="old Gym API"):
            pglab.plan("a2c", env)


def test_an_environments_own_unpacking_error_is_left_as_it_is():
    def pay(env, action):
        _, _, _, _, _ = range(4)

    with pytest.raises(ValueError, match=r"^not enough values"):
        play_qlearning(Probe(pay=pay), Reader())


class Licensed(Probe):
    """A simulator that allows one instance in a process."""

    metadata: ClassVar = {"render_modes": ["rgb_array"]}
    taken = False

    def __init__(self, render_mode=None, **kwargs):
        assert not Licensed.taken, "the licence is in use"
        Licensed.taken, self.render_mode = True, render_mode
        super().__init__(**kwargs)

    def render(self):
        return np.zeros((4, 4, 3), np.uint8)

    def close(self):
        Licensed.taken = False


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "loop", "envs"), [("a2c", "vector", 1), ("a2c", "play", 4), slow("a3c", "play", 1)]
)
def test_a_test_opens_no_more_environments_than_training_did(agent, loop, envs, tmp_path):
    study = tiny(Licensed, agent, loop=loop, envs=envs, seeds=2)
    pglab.resume(study, Licensed, steps=32, progress=False)
    run = study.runs[0]
    for source in study, run, run.load_agent():
        assert pglab.evaluate(source, Licensed, episodes=3).mean == 1
    assert pglab.watch(run, Licensed, out=tmp_path / "film.gif").evaluation.mean == 1
    assert not Licensed.taken


def test_environments_are_closed_after_an_error():
    with pytest.raises(AssertionError, match="licence"):
        make_distinct(Licensed, 2)
    assert not Licensed.taken
    for loop in "vector", "play":
        with pytest.raises(ZeroDivisionError):
            tiny(lambda: Licensed(pay=lambda *_: 1 / 0), loop=loop)
        assert not Licensed.taken


def test_a_time_limit_needs_no_spec():
    def limited():
        return gym.Wrapper(wrappers.TimeLimit(never_ending(), 10_050))

    result = pglab.evaluate(small("a2c", Probe()), limited, episodes=1)
    assert (result.returns, result.cut) == ([10_050], 0)
