"""No work is lost to a signal, a failing environment or a file that has gone."""

import gc
import os
import shutil
import signal
from concurrent.futures import Future
from contextlib import closing
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest

import pglab
from agents import InputError
from pglab.envs.tally import Tallied
from pglab.runs import claiming
from pglab.runs.recorder import Recorder
from pglab.training import study as studies
from tests.cluster import Cluster, until
from tests.helpers import ROOT, slow, small, snapshot
from tests.probes import Probe
from tests.test_environments import LOOPS, tiny


class Fragile(Probe):
    """Calls `event` in its tenth step."""

    def __init__(self, event=lambda: None):
        super().__init__(pay=lambda env, _: (event() if len(env.actions) == 10 else None) or 1.0)


def crash():
    raise RuntimeError("the simulator crashed")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "loop", "jobs"), [*((*case, 1) for case in LOOPS), slow("a3c", "play", 2)]
)
def test_an_exception_from_the_environment_leaves_a_checkpoint(agent, loop, jobs, tmp_path):
    workers = {"workers": 2, "jobs": 2} if jobs > 1 else {}
    with pytest.raises(RuntimeError, match=r"crashed(.|\n)*checkpoint at step \d+ is saved"):
        tiny(lambda: Fragile(crash), agent, loop=loop, steps=40, out=tmp_path, **workers)
    run = pglab.Run(tmp_path)
    assert run.load_agent().updates >= 2
    assert len(run.episodes["return"]) == run.position.steps >= 8
    assert pglab.resume(run, Fragile, progress=False).finished


def test_an_environment_that_fails_to_close_costs_no_training(tmp_path):
    class Stuck(Probe):
        def close(self):
            if self.actions:
                crash()

    with pytest.raises(RuntimeError, match="crashed"):
        tiny(Stuck, out=tmp_path)
    assert pglab.Run(tmp_path).finished


def test_an_agent_that_is_half_updated_or_diverged_is_not_saved(tmp_path):
    agent, config = small("a2c", Probe()), pglab.plan("a2c", Probe)

    def fail(folder, event):
        with claiming.creating(folder, config) as run, Recorder(run, agent, False) as recorder:
            recorder.steps += 1
            event()

    def diverge_and_crash():
        kernel = agent.actor_net.trainable_variables[0]
        kernel.assign(kernel * np.nan)
        env = Tallied(Probe(pay=lambda *_: crash()))
        env.reset()
        env.step(0)

    for event in crash, diverge_and_crash:
        with pytest.raises(RuntimeError, match="crashed"):
            fail(tmp_path / event.__name__, event)
    assert not list(tmp_path.rglob("checkpoint.agent"))


@pytest.mark.parametrize(
    ("agent", "loop", "number"),
    [
        (*case, n)
        for case, n in zip(LOOPS, [signal.SIGTERM, signal.SIGHUP, signal.SIGTERM], strict=True)
    ],
)
def test_a_signal_gives_a_checkpoint_and_its_usual_status(agent, loop, number, tmp_path, capsys):
    def send():
        assert callable(signal.getsignal(number))  # or it would end the tests
        os.kill(os.getpid(), number)
        os.kill(os.getpid(), number)  # as `timeout` does: to the process, and to its group

    earlier = signal.signal(number, signal.SIG_DFL)
    try:
        with pytest.raises(SystemExit) as ending:
            tiny(lambda: Fragile(send), agent, loop=loop, steps=1e6, out=tmp_path)
    finally:
        assert signal.signal(number, earlier) == signal.SIG_DFL
    assert ending.value.code == 128 + number
    steps = pglab.Run(tmp_path).position.steps
    assert steps >= 9
    assert f"step {steps:,} is saved in {tmp_path}" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize("jobs", [1, 2])
def test_sigterm_to_the_whole_group_saves_every_seed_under_way(jobs, start, tmp_path):
    flags = ["--steps", 1e10, "--seeds", 3, "--jobs", jobs, "--checkpoint-every", 1000]
    process = start("train", "a2c", "CartPole-v1", *flags, "--out", tmp_path)
    until(lambda: sum(f.stat().st_size > 99 for f in tmp_path.glob("*/episodes.csv")) == jobs)
    os.killpg(process.pid, signal.SIGTERM)
    printed = process.communicate(timeout=60)[1]
    assert process.returncode == 143
    assert "stopped by SIGTERM" in printed
    assert "Traceback" not in printed
    assert "died" not in printed
    assert [run.position.steps > 0 for run in pglab.Run(tmp_path).runs] == [True] * jobs


@pytest.mark.slow
def test_a_path_that_was_shown_outlasts_a_temporary_run():
    with pytest.raises(KeyboardInterrupt) as interruption:
        tiny(lambda: Fragile(lambda: signal.raise_signal(signal.SIGINT)), steps=1e6)
    folder = Path(str(interruption.value).rpartition(" saved in ")[2])
    del interruption
    exported, unseen = pglab.export(tiny(Probe)), tiny(Probe).folder
    film = pglab.watch(run := tiny("CartPole-v1", loop="vector"), out=run.folder / "a.gif").file
    del run
    gc.collect()
    assert pglab.Run(folder).position.steps == 10
    assert (exported / "policy.keras").exists()
    assert film.exists()
    assert not unseen.exists()
    for kept in folder, exported.parent, film.parent:
        shutil.rmtree(kept)


class Unlucky(Probe):
    """Fails under one seed, which the play loop passes on as it is."""

    def reset(self, *, seed=None, options=None):
        if seed in (1, 1003):
            crash()
        return super().reset(seed=seed)


@pytest.mark.parametrize("jobs", [1, slow(2)])
def test_a_failing_seed_lets_the_others_finish(jobs, tmp_path):
    report = r"seed 1 failed \(RuntimeError: the simulator crashed\); the other 2 finished"
    with pytest.raises(InputError, match=report):
        tiny(Unlucky, loop="play", seeds=3, jobs=jobs, out=tmp_path)
    assert [run.finished for run in pglab.Run(tmp_path).runs] == [True, False, True]
    assert "in crash" in (tmp_path / "events.log").read_text()
    with pytest.raises(InputError, match=report):
        pglab.resume(tmp_path, Unlucky, steps=32, jobs=jobs, progress=False)
    assert [run.position.steps for run in pglab.Run(tmp_path).runs] == [32, 0, 32]


@pytest.mark.slow
def test_a_failing_seeds_checkpoint_comes_back_from_a_cluster(tmp_path):
    def breaks_under_one_seed():
        env = Fragile(lambda: crash() if env.np_random_seed == 0 else None)
        return env

    with closing(Cluster(tmp_path / "cluster")) as cluster:
        cluster.workers(1)
        options = {"loop": "play", "seeds": 2, "out": tmp_path / "study"}
        with pytest.raises(InputError, match="seed 0 failed"):
            tiny(breaks_under_one_seed, scheduler=cluster.client, **options)
    assert [run.position.steps for run in pglab.Run(tmp_path / "study").runs] == [9, 16]


@pytest.mark.slow
def test_a_failing_trial_or_final_seed_lets_the_sweep_finish(tmp_path):
    counts = {"trials": 2, "seeds": 1, "final_seeds": 3, "test_episodes": 2, "steps": 8}
    options = {"loop": "play", "envs": 1, "n_steps": 4, "out": tmp_path, **counts}
    space = {"actor.activation": ["tanh", "rleu"]}
    result = pglab.sweep("a2c", Unlucky, space=space, **options | {"trials": 6})
    failed = [t for t in result.trials if t.values["actor_kwargs.activation"] == "rleu"]
    assert failed
    assert all(trial.state.startswith("failed: unknown activation") for trial in failed)
    assert (len(result.trials), list(result.test.seeds)) == (6, [1001, 1002])
    assert "seed 1003: failed" in str(result)
    assert f"{len(failed)} failed" in str(result)


def test_no_wait_for_a_worker_is_without_a_timeout(monkeypatch):
    """On Windows, such a wait cannot be interrupted."""
    future, timeouts = Future(), []

    def wait(_, timeout=None):
        timeouts.append(timeout)
        future.set_result(None)

    class Engine:
        size, submit, result = lambda _: 1, lambda *_: future, lambda _, done: done.result()

    job = studies.Job.pack(pglab.plan("a2c", Probe), Probe)
    with monkeypatch.context() as patch:
        patch.setattr("threading.Event.wait", wait)
        studies.prepare(Engine(), job)
    assert 0 < timeouts[0] <= 1


def test_logs_outlive_a_deleted_checkpoint(tmp_path):
    tiny(Probe, out=tmp_path)
    logs = [(tmp_path / f"{name}.csv").read_bytes() for name in ("episodes", "updates")]
    (tmp_path / "checkpoint.agent").unlink()
    assert pglab.resume(tmp_path, Probe, progress=False).finished
    assert [(tmp_path / f"{n}-earlier.csv").read_bytes() for n in ("episodes", "updates")] == logs
    assert "starts again" in (tmp_path / "events.log").read_text()


def test_logs_that_were_saved_again_are_compared_and_resumed(tmp_path):
    folder = shutil.copytree(ROOT / "tests" / "format_1" / "run", tmp_path / "run")
    before, scores = snapshot(folder), pglab.compare(folder).groups[0].scores
    logs = [folder / "episodes.csv", folder / "updates.csv"]
    for log in logs:
        quoted = (f'"{line}"'.replace(",", '","') for line in log.read_text().splitlines())
        log.write_bytes("\r\n".join(quoted).encode("utf-8-sig"))
    assert pglab.compare(folder).groups[0].scores == scores
    assert pglab.resume(folder, steps=400, progress=False).finished
    assert all(log.read_bytes().startswith(before[log]) for log in logs)


def test_commands_that_start_together_get_their_own_folders_and_figures(monkeypatch, tmp_path):
    class Stopped(datetime):
        now = classmethod(lambda cls: cls(2000, 1, 1))

    monkeypatch.setattr(claiming, "datetime", Stopped)
    assert claiming.new_folder("ppo") != claiming.new_folder("ppo")
    with claiming.reserved(tmp_path / "a.png") as one, claiming.reserved(one) as other:
        assert (one.name, other.name) == ("a.png", "a-2.png")
