"""One run's environments in other processes, and vector environments of the user's own."""

import os
import signal
from functools import partial

import gymnasium as gym
import numpy as np
import psutil
import pytest

import agents
import pglab
from agents import InputError
from pglab.envs.making import make
from pglab.loops import waiting
from tests.cluster import until
from tests.helpers import assert_one_line_error, python, slow, small, small_settings, weights
from tests.simulators import Walk, vector

WALK = "tests.simulators:Walk-v0"
MODES = ["NextStep", "SameStep", "Disabled", "Unmaskable"]


def train(name, env, steps=240, settings=None, **options):
    options = {"progress": False, **small_settings(name, **(settings or {})), **options}
    return pglab.train(name, env, steps=steps, **options)


def workers():
    return [p for p in psutil.Process().children() if "Worker<" in " ".join(p.cmdline())]


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("a2c", {"envs": 5}),
        slow("reinforce", {"episodes_per_update": 5}),
        slow("ppo-clip", {"envs": 5, "memory": "gru"}),
    ],
)
def test_a_seed_gives_the_same_run_with_any_number_of_jobs(name, settings):
    task = {"env_kwargs": {"mask": "method"}}
    here, spread = (train(name, WALK, 240, settings, jobs=jobs, **task) for jobs in (1, 2))
    np.testing.assert_array_equal(weights(here.load_agent()), weights(spread.load_agent()))
    np.testing.assert_array_equal(here.episodes["step"], spread.episodes["step"])
    assert not here.infos["info/light"].any()
    assert spread.infos["info/light"].all()  # TensorFlow is not loaded there
    one, other = (pglab.evaluate(here, WALK, episodes=12, jobs=jobs) for jobs in (1, 3))
    assert one.returns == other.returns
    assert not workers()


@pytest.mark.slow
def test_a_script_with_no_guard_spreads_an_environment_that_it_registers(tmp_path):
    (tmp_path / "script.py").write_text(
        "import gymnasium as gym, pglab, tensorflow\n"
        "gym.register('Mine-v0', 'tests.simulators:Walk', disable_env_checker=True)\n"
        "run = pglab.train('a2c', lambda: gym.make('Mine-v0'), steps=256, jobs=2, stop_at=99)\n"
        "print(run.infos['info/light'].all(), run.evaluations['info/light'].all())\n"
    )
    assert python("script.py", cwd=tmp_path).stdout == "True True\n"


def test_an_environment_that_raises_in_its_process_is_named(tmp_path):
    with pytest.raises(KeyError) as caught:
        train("a2c", partial(Walk, fault=(30, "raises")), envs=2, jobs=2, out=tmp_path)
    assert caught.value.args == ("a gear", "broke")
    notes = "\n".join(caught.value.__notes__)
    assert "environment 0 (Walk)" in notes
    assert "simulators.py" in notes
    assert pglab.Run(tmp_path).position.steps == 58
    assert not workers()


@pytest.mark.slow
def test_an_environment_that_dies_is_named_and_the_run_is_saved(tmp_path):
    flags = ["--envs", 4, "--jobs", 2, "--steps", 200, "--env-kwargs", 'fault=[30,"dies"]']
    done = python("-m", "pglab", "train", "a2c", WALK, *flags, "--out", tmp_path, check=False)
    assert_one_line_error(done, "(Walk-v0) died with exit status 7", "checkpoint at step 116")
    assert pglab.Run(tmp_path).position.steps == 116


@pytest.mark.parametrize("number", [slow(signal.SIGINT), slow(signal.SIGTERM)])
def test_an_interruption_saves_and_leaves_no_process(number, start, tmp_path):
    flags = ["--jobs", 2, "--steps", 10**8, "--checkpoint-every", 0.05, "--out", tmp_path]
    process = start("train", "a2c", WALK, *flags)
    until(lambda: (tmp_path / "checkpoint.agent").exists() and pglab.Run(tmp_path).position.steps)
    children = psutil.Process(process.pid).children(recursive=True)
    os.killpg(process.pid, number)
    errors = process.communicate(timeout=60)[1]
    assert process.returncode == 128 + number
    assert "is saved in" in errors
    assert "Traceback" not in errors
    until(lambda: not any(c.is_running() and c.status() != psutil.STATUS_ZOMBIE for c in children))


@pytest.mark.parametrize(("wait", "is_said"), [(0.002, True), (0.0, False)])
def test_a_run_that_waits_says_that_jobs_would_help(wait, is_said, capsys, monkeypatch):
    monkeypatch.setattr(waiting, "_SECONDS_TO_JUDGE", 0.5 if is_said else 0.002)
    train("a2c", partial(Walk, wait=wait), 400, {"envs": 4, "n_steps": 100}, progress=True)
    assert ("--jobs 4" in capsys.readouterr().err) == is_said


class Witness(agents.AdvantageActorCriticAgent):
    tables = []

    def learn_from(self, table):
        self.tables.append(table)
        return super().learn_from(table)


def witnessed(env, steps=300):
    Witness.tables.clear()
    run = pglab.train(Witness, env, steps=steps, n_steps=4, progress=False)
    return run, np.concatenate(Witness.tables)


@pytest.mark.parametrize("mode", MODES)
def test_a_vector_environment_gives_only_true_steps_and_loses_none(mode):
    run, rows = witnessed(partial(vector, mode))
    x, _, next_x, reward, ended, cut, valid = np.moveaxis(rows, -1, 0)
    assert rows.shape[1] == 3
    assert valid.all()
    np.testing.assert_array_equal(next_x, x + 1)
    np.testing.assert_array_equal(reward, x + 1)
    np.testing.assert_array_equal(cut, next_x == 6)
    np.testing.assert_array_equal(x[1:], np.where(ended + cut, 0, next_x)[:-1])
    lengths = run.episodes["length"]
    np.testing.assert_array_equal(run.episodes["return"], lengths * (lengths + 1) / 2)
    assert len(run.infos["info/is_success"]) == len(lengths)

    test = pglab.evaluate(run, partial(vector, mode), episodes=10)
    assert test.returns == [n * (n + 1) / 2 for n in test.lengths]
    assert len(test.returns) == 10


def test_members_that_reset_at_other_rates_do_not_pile_up_old_steps():
    def uneven():
        makers = [partial(Walk, ends=ends) for ends in (1.0, 0.0)]
        return gym.vector.VectorWrapper(gym.vector.SyncVectorEnv(makers))

    run, rows = witnessed(uneven, 600)
    np.testing.assert_array_equal(rows[..., 2], rows[..., 0] + 1)
    # The second takes 12 steps for each 7 of the first's, and its surplus is dropped.
    assert run.position.steps / len(rows) == pytest.approx(19 / 7, rel=0.05)


@pytest.mark.parametrize("mode", ["SameStep", slow("Disabled"), slow("Unmaskable")])
@pytest.mark.parametrize("mask", ["info", slow("method")])
def test_whole_episodes_and_masks_in_a_vector_environment(mode, mask):
    env = partial(vector, mode, mask=mask)  # it asserts that each action is allowed
    run = train("reinforce", env, 100)
    assert len(run.episodes["length"]) == 3 * run.load_agent().updates
    assert len(pglab.evaluate(run, env, episodes=5).returns) == 5


def test_a_vector_environment_has_the_task_of_its_members():
    def native():
        return gym.make_vec("CartPole-v1", 4)

    run = train("a2c", native, 400)
    assert (run.episodes["return"] == run.episodes["length"]).all()
    assert pglab.evaluate(run, "CartPole-v1", episodes=2).other_task is None
    with pytest.raises(InputError, match="4 environments, and this vector 2"):
        pglab.resume(run, lambda: gym.make_vec("CartPole-v1", 2), steps=800, progress=False)

    class Left:
        def decide(self, observation):
            return 0

    assert 8 <= pglab.evaluate(Left(), native, episodes=3).mean <= 11


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_ale_pys_own_vector_environment(mode):
    from ale_py.vector_env import AtariVectorEnv

    small_frames = {"img_height": 36, "img_width": 36, "max_num_frames_per_episode": 200}
    env = partial(AtariVectorEnv, "breakout", 2, autoreset_mode=mode, **small_frames)
    _, rows = witnessed(env, 400)
    agent = small("a2c", make(env, {}))
    steps = agent.layout.unpack(rows)
    x, next_x = steps.observations.numpy(), steps.next_observations.numpy()
    assert steps.ended.numpy().sum() > 2
    np.testing.assert_array_equal(x[:, :, 1:], next_x[:, :, :-1])  # one new frame in each stack


@pytest.mark.parametrize(
    ("name", "env", "options", "message"),
    [
        ("a2c", vector, {"envs": 5}, "3 members"),
        ("a2c", vector, {"jobs": 2}, "steps its own members"),
        ("a2c", vector, {"loop": "play"}, "needs the vector loop"),
        ("a3c", vector, {}, "needs the vector loop"),
        ("a2c", lambda: gym.wrappers.vector.NormalizeObservation(vector()), {}, "normalize_obs"),
        (
            "a2c",
            lambda: gym.make_vec("CartPole-v1", 2, "sync", wrappers=[gym.wrappers.NormalizeReward]),
            {},
            "normalize_rewards",
        ),
    ],
)
def test_what_a_vector_environment_cannot_do_is_refused(name, env, options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        pglab.train(name, env, out=tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()
