"""The same work on a real Dask cluster, over TLS."""

import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import pglab
from agents import InputError
from tests.cluster import Cluster, certificate, until
from tests.helpers import assert_one_line_error, python, small_settings
from tests.probes import Probe, coin
from tests.test_jobs import TINY, assert_same


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    yield cluster
    cluster.close()


@pytest.fixture
def cluster(shared, monkeypatch):
    for name, value in shared.tls.items():
        monkeypatch.setenv(name, value)
    shared.workers(2)
    return shared


def busy(cluster):
    return sum(map(len, cluster.client.processing().values()))


@pytest.mark.slow
def test_a_seeds_result_is_the_same_on_a_cluster_and_comes_back_whole(cluster, tmp_path):
    flags = ["a2c", "CartPole-v1", "--seeds", 3, "--steps", 2048, "--decay", "false"]
    remote = ["--scheduler", cluster.address, "--tensorboard"]
    python("-m", "pglab", "train", *flags, "--out", "study", *remote, cwd=tmp_path)
    study = pglab.resume(tmp_path / "study", steps=4096, scheduler=cluster.client, progress=False)
    assert_same(study, pglab.train(config=study.folder / "config.json", progress=False))
    assert study.runs[0].position.steps == 4096
    assert list(study.folder.glob("seed-2/tensorboard/events.*"))
    assert not list(cluster.folder.rglob("*.agent"))
    assert cluster.client.status == "running"  # it is the caller's, and stays open

    options = {"steps": 64, "seeds": 2, "progress": False, **TINY}
    here = pglab.train("a2c", coin, **options)
    assert_same(pglab.train("a2c", lambda: coin(), scheduler=cluster.client, **options), here)
    alone = pglab.train("a2c", coin, scheduler=cluster.client, **options | {"seeds": None})
    assert (alone.episodes["return"] == here.runs[0].episodes["return"]).all()

    connections = [c for p in cluster.processes for c in _connections(p)]
    assert {c.laddr.ip for c in connections} == {"127.0.0.1"}


def _connections(process):
    return psutil.Process(process.pid).net_connections() if process.poll() is None else []


@pytest.mark.slow
def test_a_study_completes_when_a_worker_is_killed(cluster, tmp_path):
    options = {"steps": 400_000, "seeds": 4, "progress": False, **TINY}
    with ThreadPoolExecutor(1) as thread:
        remote = {"scheduler": cluster.client, "out": tmp_path}
        training = thread.submit(pglab.train, "a2c", "CartPole-v1", **remote, **options)
        until(lambda: list(tmp_path.glob("*/checkpoint.agent")))
        cluster.workers()[0].kill()
        assert not training.done()
    assert_same(training.result(), pglab.train("a2c", "CartPole-v1", **options))


@pytest.mark.slow
@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_ending_the_command_frees_the_clusters_workers(sent, status, cluster, start, tmp_path):
    def under_way():
        return set(cluster.folder.rglob("episodes.csv")) - left_by_dead_workers

    left_by_dead_workers = set(cluster.folder.rglob("episodes.csv"))
    flags = ["--steps", 1e10, "--seeds", 3, "--scheduler", cluster.address, "--out", tmp_path]
    process = start("train", "a2c", "CartPole-v1", *flags)
    until(under_way)
    assert not [c for c in _connections(process) if c.status == psutil.CONN_LISTEN]
    process.send_signal(sent)
    assert process.wait(60) == status
    assert "Traceback" not in process.stderr.read()
    until(lambda: not busy(cluster) and not under_way(), 60)
    assert len(cluster.client.nthreads()) == 2


@pytest.mark.slow
def test_a_seed_under_way_on_a_cluster_is_not_lost(cluster, start, tmp_path):
    flags = ["--steps", 1e10, "--seeds", 2, "--checkpoint-every", 0.2, "--out", tmp_path]
    process = start("train", "a2c", "CartPole-v1", *flags, "--scheduler", cluster.address)
    until((tmp_path / "seed-0" / "checkpoint.agent").exists)
    process.kill()
    process.wait()
    until(lambda: not busy(cluster), 60)
    run = pglab.Run(tmp_path / "seed-0")
    steps = run.position.steps
    run.config.changed(steps=steps + 1).write(run.folder / "config.json")
    assert pglab.resume(run.folder, progress=False).position.steps == steps + 1024 > 1024


@pytest.mark.slow
def test_a3c_goes_on_when_a_dask_worker_dies(cluster, tmp_path, capsys):
    options = {"steps": 2400, "out": tmp_path, "progress": False, "checkpoint_every": 0.05}
    options |= small_settings("a3c", workers=2) | {"scheduler": cluster.client}
    with ThreadPoolExecutor(1) as thread:
        training = thread.submit(pglab.train, "a3c", Probe, **options)
        until(lambda: (tmp_path / "config.json").exists() and pglab.Run(tmp_path).position.steps)
        cluster.workers()[0].kill()
    run = training.result()
    assert run.finished
    assert run.load_agent().updates == 600
    assert "1 of 2 go on" in capsys.readouterr().err
    assert cluster.address.rpartition(":")[0] in (tmp_path / "events.log").read_text()


@pytest.mark.slow
def test_a_sweep_runs_on_a_cluster(cluster, tmp_path):
    counts = {"trials": 3, "seeds": 1, "final_seeds": 1, "test_episodes": 1, "steps": 16}
    space = {"gamma": (0.5, 0.9)}
    result = pglab.sweep(
        "a2c", Probe, space=space, scheduler=cluster.client, out=tmp_path, **counts
    )
    assert [trial.scores for trial in result.trials] == [[1.0]] * 3


def filling():
    """A maker of environments. On a worker each leaves memory behind, as compiling does."""
    here = os.getpid()

    def make():
        if os.getpid() != here:
            vars(os).setdefault("ballast", []).append(b"x" * 80_000_000)
        return Probe()

    return make


@pytest.mark.slow
@pytest.mark.parametrize("nanny", ["--nanny", "--no-nanny"])
def test_a_sweep_never_hangs_on_workers_whose_memory_has_filled(
    nanny, tmp_path, monkeypatch, capsys
):
    monkeypatch.setenv("DASK_DISTRIBUTED__WORKER__MEMORY__PAUSE", "0.3")  # so 1.2 GB of the 4
    cluster = Cluster(tmp_path / "cluster")
    options = {"trials": 3, "seeds": 1, "final_seeds": 1, "test_episodes": 1, "steps": 16}
    options |= {"envs": 1, "n_steps": 4}
    options |= {"space": {"gamma": (0.5, 0.9)}, "scheduler": cluster.client, "progress": False}
    try:
        cluster.workers(1, [nanny, "--memory-limit", "4GB"])
        if nanny == "--nanny":
            result = pglab.sweep("a2c", filling(), out=tmp_path / "sweep", **options)
            assert [trial.scores for trial in result.trials] == [[1.0]] * 3
            assert "restarting it" in capsys.readouterr().err
        else:
            with pytest.raises(ConnectionError, match="no nanny to restart it"):
                pglab.sweep("a2c", filling(), out=tmp_path / "sweep", **options)
    finally:
        cluster.close()


@pytest.mark.slow
def test_a_stranger_is_turned_away_and_a_lost_scheduler_is_named(start, tmp_path, monkeypatch):
    cluster = Cluster(tmp_path / "cluster")
    flags = ["train", "a2c", "CartPole-v1", "--seeds", 2, "--scheduler", cluster.address]
    try:
        # It trusts the scheduler, but the scheduler has never seen its certificate.
        stranger = certificate(tmp_path / "stranger")
        for name, value in cluster.tls.items():
            monkeypatch.setenv(name, stranger[name] if "CLIENT" in name else value)
        done = python("-m", "pglab", *flags, cwd=tmp_path, check=False)
        assert_one_line_error(done, "cannot reach the scheduler")

        for name, value in cluster.tls.items():
            monkeypatch.setenv(name, value)
        process = start(*flags, "--out", tmp_path / "study")
        assert "waiting for one" in process.stderr.readline() + process.stderr.readline()
        cluster.scheduler.kill()
        assert process.wait(60) == 1
        printed = process.stderr.read()
        assert "Traceback" not in printed
        assert "connection to the Dask scheduler is closed" in printed.splitlines()[-1]
    finally:
        cluster.close()


@pytest.mark.slow
def test_a_scheduler_that_does_not_answer_is_an_error_and_no_endless_wait(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        flags = ["a2c", "CartPole-v1", "--seeds", 2, "--scheduler", address]
        done = python("-m", "pglab", "train", *flags, cwd=tmp_path, check=False, timeout=60)
    assert_one_line_error(done, f"cannot reach the scheduler at {address}")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("tcp://scheduler.invalid:8786", "neither encrypted nor authenticated"),
        ("scheduler.invalid:8786", "use tls://"),
        ("tls://127.0.0.1:1", "needs a certificate"),
        ("127.0.0.1", "is written tls://HOST:PORT"),
        ("tls://127.0.0.1:port", "is written tls://HOST:PORT"),
        (8786, "an address or a Dask client"),
    ],
)
def test_an_unsafe_or_malformed_address_is_refused_before_connecting(address, cause, monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", None)
    with pytest.raises(InputError, match=cause):
        pglab.train("a2c", "CartPole-v1", seeds=2, scheduler=address, progress=False)
