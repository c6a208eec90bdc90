import json
import os
import signal

import pytest

import pglab
from agents import InputError
from pglab.catalogue import AGENTS
from pglab.cli.flags import space_from
from pglab.sweeps.space import changed, checked_space, default_space
from tests.helpers import assert_one_line_error, python, snapshot, task_for
from tests.probes import Probe

COUNTS = {"seeds": 2, "final_seeds": 2, "test_episodes": 50}


def bandit():
    return Probe(pay=lambda env, action: float(action))


@pytest.mark.slow
def test_a_sweep_finds_what_works_prunes_the_rest_and_goes_on(tmp_path):
    # It cannot learn at the first rate, and diverges at the last.
    space = {"actor.learning-rate": [0.0, 0.1, 1e38], "actor.hidden_sizes": [[4], [4, 4]]}
    options = {"space": space, "steps": 400, "envs": 4, "n_steps": 2, "out": tmp_path, **COUNTS}
    first = pglab.sweep("a2c", bandit, trials=3, jobs=2, **options)
    result = pglab.sweep("a2c", bandit, trials=16, jobs=2, **options)
    assert result.trials[:3] == first.trials
    assert len(result.trials) == 16
    by_rate = {0.0: set(), 0.1: set(), 1e38: set()}
    for trial in result.trials:
        by_rate[trial.values["actor_kwargs.learning_rate"]].add((trial.state, len(trial.scores)))
    assert by_rate[1e38] == {("diverged", 0)}
    assert by_rate[0.0] <= {("complete", 2), ("pruned", 1)}
    assert result.winner.values["actor_kwargs.learning_rate"] == 0.1
    assert list(result.test.seeds) == [1002, 1003]
    assert result.test.mean > 0.95

    before = snapshot(tmp_path)
    with pytest.raises(InputError, match="holds a sweep with other steps"):
        pglab.sweep("a2c", bandit, **options | {"steps": 800})
    assert snapshot(tmp_path) == before


@pytest.mark.slow
def test_poor_trials_are_pruned(tmp_path):
    space = {"actor.learning_rate": (1e-5, 0.03, "log")}
    options = {"steps": 200, "envs": 4, "n_steps": 2, "trials": 9, **COUNTS}
    trials = pglab.sweep("a2c", bandit, space=space, out=tmp_path, **options).trials
    pruned = [trial for trial in trials if trial.state == "pruned"]
    assert pruned
    for trial in pruned:
        earlier = sorted(t.scores[0] for t in trials[: trial.number] if t.state == "complete")
        assert len(trial.scores) == 1
        assert trial.scores[0] < earlier[len(earlier) // 2]


@pytest.mark.slow
def test_the_command_resumes_after_ctrl_c_and_writes_a_config_that_train_takes(start, tmp_path):
    folder = tmp_path / "100% a sweep?"
    flags = ["--trials", 2, "--seeds", 1, "--final-seeds", 1, "--test-episodes", 3, "--steps", 4096]
    process = start("sweep", "a2c", "CartPole-v1", *flags, "--gamma", 0.9, "--out", folder)
    first = next(line for line in process.stderr if line.startswith("trial 0"))
    assert "actor_kwargs.learning_rate=0.002" in first  # the preset's own
    assert "gamma" not in first
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait(60) == 130
    assert "Traceback" not in process.stderr.read()

    result = pglab.resume(folder, progress=False)
    assert len(result.trials) == 2
    assert str(result.trials[0]) == first.strip()
    assert result.winner.scores[0] == max(trial.scores[0] for trial in result.trials)
    assert json.loads(result.config.read_text())["settings"]["gamma"] == 0.9
    again = pglab.train(config=result.config, seed=1000, progress=False)
    assert pglab.evaluate(again, episodes=3, seed=1000).mean == result.winner.scores[0]
    assert result.study.config.seed == 1001


@pytest.mark.parametrize("name", AGENTS)
def test_each_default_space_holds_only_valid_settings(name):
    config = pglab.plan(name, task_for(name).spec.id)
    space = default_space(config, {})
    assert space or name == "beam"
    for setting, dimension in space.items():
        for value in dimension.choices or [dimension.low, dimension.high]:
            changed(config, {setting: value})


def test_a_space_as_it_is_typed():
    typed = "gamma=0:1", "n-steps=8:64:log", "actor.hidden-sizes=[8,8],[16]", "clip=none,0.2"
    space = checked_space(pglab.plan("ppo", "CartPole-v1"), space_from(typed))
    assert (space["gamma"].low, type(space["gamma"].high)) == (0, float)
    assert (space["n_steps"].log, type(space["n_steps"].high)) == (True, int)
    assert space["actor_kwargs.hidden_sizes"].choices == [[8, 8], [16]]
    assert space["clip"].choices == [None, 0.2]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--space gama=0.9:1", "did you mean 'gamma'"),
        ("--space gamma=0.9:2", "gamma should be less than or equal to 1"),
        ("--space gamma=1:0.9", "from low to high"),
        ("--space gamma=0:1:log", "starts above 0"),
        ("--space gamma=0:1:2", "(low, high, 'log')"),
        ("--space gamma", "NAME=LOW:HIGH"),
        ("--space gamma=0.5,0.9 --gamma 0.9", "both fixed and in the space"),
        ("--trials 0", "trials should be greater"),
    ],
)
def test_a_bad_sweep_is_refused_and_writes_nothing(flags, cause, tmp_path):
    command = "-m", "pglab", "sweep", "a2c", "CartPole-v1", *flags.split()
    assert_one_line_error(python(*command, cwd=tmp_path, check=False), cause)
    assert not list(tmp_path.iterdir())
