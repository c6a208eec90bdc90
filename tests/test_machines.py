"""Memory limits, the variables that `configure` meets, and what Windows does differently."""

import gc
import os
import resource
import time
from concurrent.futures import Future
from contextlib import closing
from pathlib import Path

import psutil
import pytest

import pglab
from agents import InputError, memory_limits, threads
from agents.errors import require_memory
from agents.storage.archive import replacing
from pglab import runtime
from pglab.parallel import engine
from pglab.parallel.local import LocalEngine
from tests.helpers import assert_one_line_error, python

GB = 2**30


@pytest.mark.parametrize(
    ("membership", "folder", "limit", "use"),
    [
        ("0::/job/step", "job/step", "memory.max", "anon"),
        ("0::/job/step", "job", "memory.max", "anon"),
        ("5:cpu:/\n4:memory:/job\n0::/", "memory/job", "memory.limit_in_bytes", "total_rss"),
        ("4:memory:/docker/out-of-sight", "memory", "memory.limit_in_bytes", "total_rss"),
    ],
)
def test_a_containers_limit_and_its_use_are_respected(
    membership, folder, limit, use, tmp_path, monkeypatch
):
    (tmp_path / "job/step").mkdir(parents=True)
    (tmp_path / "job/step/memory.max").write_text("max\n")
    (tmp_path / folder).mkdir(parents=True, exist_ok=True)
    (tmp_path / folder / limit).write_text(f"{2 * GB}\n")
    (tmp_path / folder / "memory.stat").write_text(f"file {GB}\n{use} {GB // 2}\n")
    (tmp_path / "membership").write_text(membership)
    monkeypatch.setattr(memory_limits, "GROUPS", tmp_path)
    monkeypatch.setattr(memory_limits, "MEMBERSHIP", tmp_path / "membership")
    require_memory(1.4 * GB, "this")
    with pytest.raises(InputError, match=r"1\.60 GB of memory.* container .*1\.50 GB of its 2\.00"):
        require_memory(1.6 * GB, "this")
    with pytest.raises(InputError, match="2 jobs would need"):
        LocalEngine(2)


@pytest.mark.parametrize(
    ("kind", "count", "name"),
    [(resource.RLIMIT_AS, "vms", "ulimit -v"), (resource.RLIMIT_DATA, "data", "ulimit -d")],
)
def test_ulimit_and_what_the_process_uses_are_respected(kind, count, name):
    before = resource.getrlimit(kind)
    resource.setrlimit(kind, (getattr(psutil.Process().memory_info(), count) + GB, before[1]))
    try:
        require_memory(0.8 * GB, "this")
        require_memory(1.2 * GB, "other processes", elsewhere=True)  # each has its own limit
        with pytest.raises(InputError, match=name):
            require_memory(1.2 * GB, "this")
    finally:
        resource.setrlimit(kind, before)


@pytest.mark.parametrize(("kind", "size"), [("AS", 1.5 * GB), ("DATA", 0.4 * GB)])
def test_a_limit_too_small_for_tensorflow_is_refused_at_once(kind, size, tmp_path):
    limit = f"import resource as r; r.setrlimit(r.RLIMIT_{kind}, [{int(size)}] * 2)"
    script = f"{limit}; from pglab.cli import main; main()"
    done = python("-c", script, "train", "a2c", "CartPole-v1", cwd=tmp_path, check=False)
    assert_one_line_error(done, "TensorFlow alone would need")
    assert not list(tmp_path.iterdir())


@pytest.fixture
def variables(monkeypatch):
    """An empty environment that only this test's calls of `configure` see."""
    import tensorflow as tf

    tf.constant(0)  # so that TensorFlow has read the real one
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(runtime, "_gpus_hidden_here", False)
    return os.environ


def test_asking_for_a_gpu_that_is_not_there_is_an_error(variables, monkeypatch):
    runtime.configure_like({})
    assert "CUDA_VISIBLE_DEVICES" not in variables
    pglab.configure()
    assert variables["CUDA_VISIBLE_DEVICES"] == "-1"
    with pytest.raises(InputError, match="a GPU was asked for, but TensorFlow finds none"):
        pglab.configure(gpu=True)
    monkeypatch.setattr("tensorflow.config.list_physical_devices", lambda kind: [kind])
    pglab.configure(gpu=True)
    assert "CUDA_VISIBLE_DEVICES" not in variables


def test_the_users_variables_win_and_a_second_call_changes_nothing(variables):
    own = {"CUDA_VISIBLE_DEVICES": "1", "TF_NUM_INTRAOP_THREADS": "8", "SDL_VIDEODRIVER": "x11"}
    variables.update(own, XLA_FLAGS="--xla_backend_extra_options=own=1")
    pglab.configure()
    first, thresholds = dict(variables), gc.get_threshold()
    assert own.items() <= first.items()
    assert "=xla_cpu_small_while_loop_byte_threshold=200000,own=1 " in first["XLA_FLAGS"]
    pglab.configure()
    assert (variables, gc.get_threshold()) == (first, thresholds)


def test_xla_flags_may_name_a_file(variables, tmp_path):
    (tmp_path / "flags").write_text("--xla_cpu_prefer_vector_width=256\n")
    variables["XLA_FLAGS"] = str(tmp_path / "flags")
    assert runtime.numerics()["XLA_FLAGS"] == "--xla_cpu_prefer_vector_width=256"
    pglab.configure()
    assert variables["XLA_FLAGS"].split() == [
        "--xla_cpu_prefer_vector_width=256",
        "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=200000",
    ]
    variables["XLA_FLAGS"] = str(tmp_path / "missing")
    with pytest.raises(InputError, match="XLA_FLAGS should hold --flags or name a file"):
        pglab.configure()


@pytest.mark.slow
def test_running_out_of_memory_gets_one_line():
    import tensorflow as tf

    for allocate in lambda: bytearray(2**60), lambda: tf.ones([2**28, 2**28]):
        with pytest.raises(SystemExit, match="error: out of memory"), runtime.short_errors():
            allocate()
    with pytest.raises(KeyError), runtime.short_errors():
        raise KeyError("a bug keeps its traceback")


@pytest.mark.parametrize("refusals", [3, 100])
def test_a_file_is_replaced_once_its_reader_lets_go(refusals, tmp_path, monkeypatch):
    replace, pauses, file = Path.replace, [], tmp_path / "file"

    def as_on_windows(source, target):
        if len(pauses) < refusals:
            raise PermissionError(13, "Access is denied")
        return replace(source, target)

    def write():
        with replacing(file) as temporary:
            temporary.write_text("new")

    file.write_text("old")
    monkeypatch.setattr(Path, "replace", as_on_windows)
    monkeypatch.setattr(time, "sleep", pauses.append)
    if refusals == 3:
        write()
    else:
        with pytest.raises(OSError, match=r"cannot write .*Access is denied"):
            write()
    assert file.read_text() == ("new" if refusals == 3 else "old")
    assert list(tmp_path.iterdir()) == [file]


def test_work_is_awaited_a_moment_at_a_time_so_that_windows_hears_ctrl_c(monkeypatch):
    timeouts, wait, future = [], engine.wait, Future()

    def noted(futures, timeout, until):
        timeouts.append(timeout)
        if len(timeouts) == 2:
            future.set_result(None)
        return wait(futures, timeout, until)

    monkeypatch.setattr(engine, "wait", noted)
    assert list(engine.as_they_end([future])) == [future]
    assert max(timeouts) < 1
    assert not list(engine.as_they_end([Future()], seconds=0.01))


def test_the_signal_to_stop_keeps_no_file_open_for_windows_to_lock():
    with closing(LocalEngine(1)) as local:
        assert local.stop.path not in {file.path for file in psutil.Process().open_files()}
        assert not local.stop.is_set()
    assert local.stop.is_set()


@pytest.mark.parametrize(
    ("units", "own", "expected"),
    [(64, None, "1"), (256, None, "4"), (999, None, "8"), (256, "3", "3")],
)
def test_wide_layers_get_more_threads_unless_told(units, own, expected, variables, monkeypatch):
    variables.update({threads.VARIABLE: own} if own else {})
    monkeypatch.setattr(threads, "_chosen_here", False)
    monkeypatch.setattr(threads, "allowed_cores", lambda: range(8))
    monkeypatch.setattr("tensorflow.config.threading.set_intra_op_parallelism_threads", id)
    threads.start_with_one()
    pglab.plan("sac", "Pendulum-v1", batch_size=256, critic_kwargs={"hidden_sizes": [units] * 2})
    assert variables[threads.VARIABLE] == expected
