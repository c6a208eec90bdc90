"""Stopping and resuming the real command, with real signals."""

import json
import resource
import signal
import time

import numpy as np
import pytest

import pglab
from agents import InputError
from tests.helpers import (
    assert_one_line_error,
    python,
    small_settings,
    snapshot,
    weights,
)

PPO = [
    "ppo",
    "CartPole-v1",
    "--envs",
    8,
    "--n-steps",
    32,
    "--epochs",
    1,
    "--checkpoint-every",
    0.05,
]


def wait_for_checkpoint(process, folder, after=0):
    deadline = time.monotonic() + 200
    while not (folder / "checkpoint.agent").exists() or pglab.Run(folder).position.steps <= after:
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.01)


def rows(run):
    episodes = run.episodes
    assert episodes["episode"].tolist() == list(range(1, len(episodes["episode"]) + 1))
    assert (np.diff(episodes["seconds"]) >= 0).all()
    assert (np.diff(run.updates["step"]) > 0).all()
    return np.column_stack([episodes[name] for name in ("step", "return", "length")])


@pytest.mark.slow
def test_a_compiled_run_survives_kills_and_ends_as_an_unbroken_one(start, tmp_path):
    folder = tmp_path / "run"
    process = start("train", *PPO, "--steps", 3_000_000, "--out", folder)
    wait_for_checkpoint(process, folder)
    process.send_signal(signal.SIGSTOP)  # so that it is still there to be in the way
    with pytest.raises(InputError, match="another process is writing"):
        pglab.resume(folder)
    process.kill()
    process.wait()

    # What a kill in the middle of a write leaves behind.
    with (folder / "episodes.csv").open("a") as file:
        file.write("99999,1,1.0,1,1\n100000,2")
    (folder / ".1234.partial.agent").write_text("half")
    assert pglab.Run(folder).episodes["episode"][-1] == 99999

    for stop in signal.SIGINT, signal.SIGKILL:
        before = pglab.Run(folder).position.steps
        process = start("resume", folder)
        wait_for_checkpoint(process, folder, after=before)
        process.send_signal(stop)
        message = process.communicate(timeout=100)[1]
        assert "Traceback" not in message
        if stop == signal.SIGINT:
            assert process.returncode == 130
            assert f"step {pglab.Run(folder).position.steps:,} is saved" in message
    assert not pglab.Run(folder).finished

    resumed = pglab.resume(folder, progress=False)
    unbroken = pglab.train(config=folder / "config.json", progress=False)
    np.testing.assert_array_equal(weights(resumed.load_agent()), weights(unbroken.load_agent()))
    np.testing.assert_array_equal(rows(resumed), rows(unbroken))
    assert resumed.updates["updates"].sum() == resumed.load_agent().updates
    assert not list(folder.glob(".*partial*"))


@pytest.mark.slow
@pytest.mark.parametrize("loop", ["vector", "play"])
def test_the_other_loops_lose_no_row_and_double_none(loop, start, tmp_path):
    process = start("train", *PPO, "--loop", loop, "--steps", 10**9, "--out", tmp_path)
    wait_for_checkpoint(process, tmp_path, after=1000)
    process.kill()
    process.wait()
    run = pglab.Run(tmp_path)
    # The run was endless so that the kill could not come too late. Now give it an end.
    length = run.position.steps + 2000
    run.config.changed(steps=length).write(tmp_path / "config.json")
    kept = rows(run)[: run.position.episodes]
    assert len(kept) > 5
    pglab.resume(run, progress=False)
    np.testing.assert_array_equal(rows(run)[: len(kept)], kept)
    assert run.finished
    assert run.episodes["length"].sum() <= run.position.steps < length + 256


@pytest.mark.slow
def test_a_full_disk_keeps_the_last_checkpoint(tmp_path):
    run = pglab.train("a2c", "CartPole-v1", preset="notes", episodes=3, out=tmp_path)
    before = (tmp_path / "checkpoint.agent").read_bytes()

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) - 2000,) * 2)

    arguments = ["-B", "-m", "pglab", "resume", tmp_path, "--episodes", 4]
    done = python(*arguments, check=False, preexec_fn=small_disk)
    assert_one_line_error(done, "cannot write", "checkpoint.agent")
    assert (tmp_path / "checkpoint.agent").read_bytes() == before
    assert not list(tmp_path.glob(".*partial*"))
    assert len(rows(pglab.resume(run))) == 4


def quick(agent="a2c", **options):
    batch = {"episodes_per_update": 2} if agent == "reinforce" else {"envs": 2}
    return pglab.train(
        agent, "CartPole-v1", progress=False, **small_settings(agent, **batch), **options
    )


@pytest.mark.parametrize("agent", ["a2c", "reinforce"])
def test_an_extended_run_equals_a_longer_one(agent):
    longer, extended = (quick(agent, steps=steps, decay=False) for steps in (1000, 400))
    pglab.resume(extended, steps=1000, progress=False)
    np.testing.assert_array_equal(weights(extended.load_agent()), weights(longer.load_agent()))
    np.testing.assert_array_equal(rows(extended), rows(longer))


@pytest.mark.slow
def test_an_extension_stretches_the_decay_so_that_it_still_learns():
    run = quick(steps=400)
    before = weights(run.load_agent())
    pglab.resume(run, steps=800, progress=False)
    assert pglab.Run(run).load_agent().settings.decay_steps == 800
    assert np.abs(weights(run.load_agent()) - before).max() > 0.01


@pytest.mark.slow
def test_a_study_is_finished_and_extended(tmp_path):
    study = quick(steps=400, seed=5, seeds=3, out=tmp_path / "study")
    expected = [weights(run.load_agent()) for run in study.runs]
    (study.folder / "seed-6" / "checkpoint.agent").unlink()  # killed before its first checkpoint
    (study.folder / "seed-7").rename(tmp_path / "elsewhere")  # never begun
    with pytest.raises(InputError, match="unfinished"):
        pglab.evaluate(study)
    pglab.resume(study, progress=False)
    np.testing.assert_array_equal([weights(run.load_agent()) for run in study.runs], expected)
    assert [len(rows(run)) for run in study.runs] == [run.position.episodes for run in study.runs]
    pglab.resume(study, steps=800, progress=False)
    assert [run.position.steps for run in pglab.Run(study).runs] == [800] * 3


def test_a_finished_run_is_left_alone_and_a_refused_resume_changes_nothing(tmp_path):
    run = quick(steps=400, out=tmp_path)
    before = snapshot(tmp_path)
    pglab.resume(run, progress=False)
    for options, message in [
        ({"steps": 100}, "already set to 400 steps"),
        ({"episodes": 900}, "measured in steps"),
        ({"env": "Acrobot-v1"}, "trained on CartPole-v1"),
    ]:
        with pytest.raises(InputError, match=message):
            pglab.resume(run, **options)
    assert snapshot(tmp_path) == before

    config = json.loads(before[tmp_path / "config.json"])
    config["settings"]["gamma"] = 0.5
    log, checkpoint = before[tmp_path / "episodes.csv"], before[tmp_path / "checkpoint.agent"]
    for name, content, message in [
        ("config.json", json.dumps(config).encode(), "saved with other settings"),
        ("episodes.csv", log[:-9], "shorter than at the last checkpoint"),
        ("episodes.csv", log.replace(b"\n1,", b"\n7,"), "changed since the last checkpoint"),
        ("checkpoint.agent", checkpoint[:-99], "damaged"),
    ]:
        (tmp_path / name).write_bytes(content)
        with pytest.raises(InputError, match=message):
            pglab.resume(tmp_path, steps=800, progress=False)
        assert snapshot(tmp_path) == {**before, tmp_path / name: content}
        (tmp_path / name).write_bytes(before[tmp_path / name])


def test_a_link_in_a_run_is_not_written_through(tmp_path):
    run, mine = quick(steps=400, out=tmp_path / "run"), tmp_path / "mine.txt"
    mine.write_text("precious")
    (run.folder / "checkpoint.agent").unlink()
    (run.folder / "episodes.csv").unlink()
    (run.folder / "episodes.csv").symlink_to(mine)
    with pytest.raises(InputError, match="is a link"):
        pglab.resume(run, progress=False)
    assert mine.read_text() == "precious"
