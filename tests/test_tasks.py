"""A run knows its task, and every verb checks it."""

import json
import shutil

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.envs.registration import EnvSpec

import pglab
from agents import InputError
from tests.helpers import ROOT, snapshot
from tests.probes import Probe
from tests.test_compare import fake_run
from tests.test_environments import tiny

OLD_RUN = ROOT / "tests" / "format_1" / "run"


class Shop(Probe):
    def __init__(self, price=1.0, high=1.0):
        super().__init__(pay=lambda *_: price, observation_space=spaces.Box(0, high, (1,)))
        self.price = price


class OtherShop(Shop):
    pass


gym.register("Shop-v0", Shop)


@pytest.mark.parametrize(
    "value", [{1: 1.0}, (1, 2), [{"a": (1,)}], np.float32(1), np.ones(2), float("nan"), {1}, b"x"]
)
def test_arguments_that_json_would_change_are_refused_before_training(value):
    with pytest.raises(InputError, match=r"env_kwargs\['price'\].*pass a function"):
        pglab.plan("a2c", "Shop-v0", env_kwargs={"price": value})


def test_other_arguments_come_back_exactly(tmp_path):
    price = {"1": [1, 1.0, True, None, "é", -0.0, 2**70, float("inf")], "a": {}}
    file = tmp_path / "config.json"
    pglab.plan("a2c", "Shop-v0", env_kwargs={"price": price}).write(file)
    assert repr(pglab.Run(tmp_path).config.env_kwargs) == repr({"price": price})
    replaced = pglab.plan(config=file, env_kwargs={"price": {"b": np.float64(2)}})
    assert repr(replaced.env_kwargs) == "{'price': {'b': 2.0}}"
    with pytest.raises(InputError, match="at most 1,000,000 bytes"):
        pglab.plan("a2c", "Shop-v0", env_kwargs={"price": "x" * 10**6})


def test_an_environment_cannot_change_the_next_ones_arguments():
    run = tiny(lambda prices: Shop(prices.pop()), env_kwargs={"prices": [1.0, 5.0]})
    assert set(run.episodes["return"]) == {5}


@pytest.mark.slow
@pytest.mark.parametrize("order", [1, -1])
def test_an_id_is_the_same_task_with_and_without_its_module(order):
    trained_as, named_as = ["Shop-v0", "tests.test_tasks:Shop-v0"][::order]
    run = tiny(trained_as, env_kwargs={"price": 7.0})
    result = pglab.evaluate(run, named_as, episodes=2)
    assert (result.mean, result.other_task) == (7, None)
    pglab.resume(run, named_as, steps=32, progress=False)
    assert run.episodes["return"].tolist() == [7] * 32


@pytest.fixture(scope="module")
def shop_run():
    return tiny(Shop)


@pytest.mark.parametrize(
    ("other", "difference"),
    [
        (lambda: Shop(high=2.0), r"observation space Box\(0.0, 2.0"),
        (OtherShop, "class OtherShop in place of Shop"),
        (lambda: wrappers.TimeLimit(Shop(), 9), "time limit 9 in place of none"),
        (lambda: wrappers.ClipReward(Shop(), 0, 0.5), "wrappers.*ClipReward"),
    ],
)
def test_resume_refuses_another_task_and_evaluate_says_that_it_is_one(other, difference, shop_run):
    before = snapshot(shop_run.folder)
    with pytest.raises(InputError, match=f"another task: this one has {difference}"):
        pglab.resume(shop_run, other, steps=32, progress=False)
    assert snapshot(shop_run.folder) == before
    assert "another task" in str(pglab.evaluate(shop_run, other, episodes=1))


def test_a_functions_arguments_show_in_its_environments_attributes(shop_run):
    assert pglab.evaluate(shop_run, lambda: Shop(), episodes=1).other_task is None
    dearer = pglab.evaluate(shop_run, lambda: Shop(3.0), episodes=1)
    assert "{'Shop.price': 3.0} in place of {'Shop.price': 1.0}" in dearer.other_task


def test_an_id_that_was_registered_anew_is_not_taken_for_the_runs_task(monkeypatch, tmp_path):
    run = tiny("Shop-v0")
    monkeypatch.setitem(gym.registry, "Shop-v0", EnvSpec("Shop-v0", Shop, kwargs={"price": 2.0}))
    for verb in pglab.evaluate, pglab.resume, lambda run: pglab.watch(run, out=tmp_path / "a.gif"):
        with pytest.raises(InputError, match=r"arguments \{'price': 2.0\}"):
            verb(run)
    assert pglab.evaluate(run, "Shop-v0", episodes=1).mean == 2


def test_compare_ranks_runs_only_on_the_same_task(tmp_path):
    def ranked(first, second, a=None, b=None):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        one = fake_run(folder / "a", 1, env=first, env_kwargs=a)
        other = fake_run(folder / "b", 2, agent="a2c", env=second, env_kwargs=b)
        return bool(pglab.compare(one, other).contests)

    assert not ranked(lambda: gym.make("CartPole-v1"), lambda: gym.make("Pendulum-v1"))
    assert not ranked(Shop, OtherShop)
    assert not ranked(Shop, lambda: Shop(price=2.0))
    assert not ranked("Shop-v0", "Shop-v0", {"price": 2})
    assert ranked(Shop, lambda: Shop())
    assert ranked("CartPole-v1", lambda: gym.make("CartPole-v1"))
    assert ranked("Shop-v0", "tests.test_tasks:Shop-v0")
    assert ranked("Shop-v0", "Shop-v0", {"price": 2, "high": 3}, {"high": 3, "price": 2})


def test_a_run_of_format_1_has_no_task_and_works_with_every_verb(tmp_path):
    run = pglab.Run(shutil.copytree(OLD_RUN, tmp_path / "old"))
    assert (run.config.format, run.config.task) == (2, None)
    assert pglab.evaluate(run, episodes=2).other_task is None
    assert pglab.evaluate(run, episodes=1, env_kwargs={"max_episode_steps": 5}).other_task
    assert pglab.compare(run, fake_run(tmp_path / "new", 1, agent="a2c")).contests
    assert not pglab.compare(run, fake_run(tmp_path / "other", 1, env="Acrobot-v1")).contests
    assert (run.folder / "config.json").read_bytes() == (OLD_RUN / "config.json").read_bytes()


def test_a_run_with_no_task_is_still_held_to_its_checkpoints_spaces(shop_run, tmp_path):
    folder = shutil.copytree(shop_run.folder, tmp_path / "old")
    config = json.loads((folder / "config.json").read_text())
    del config["task"]
    (folder / "config.json").write_text(json.dumps(config | {"format": 1}))
    with pytest.raises(InputError, match="observation space"):
        pglab.resume(folder, lambda: Shop(high=2.0), steps=32, progress=False)
    assert pglab.resume(folder, OtherShop, steps=32, progress=False).finished
    assert json.loads((folder / "config.json").read_text())["format"] == 2
