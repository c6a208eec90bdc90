"""Running timed processes, and putting their results on the page."""

import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs" / "results.md"
SCRATCH = ROOT / "runs" / "benchmarks"

SECONDS = 3.0  # no rate is taken over less time than this


class Finished(NamedTuple):
    began: float
    seconds: float
    peak_mb: float
    output: str


def variables(tree: Path) -> dict[str, str]:
    """The environment of a process that imports the project from `tree`."""
    # Every side may cache its bytecode, and none inherits another's tuning.
    tuning = ("PYTHONDONTWRITEBYTECODE", "TF_", "XLA_", "OMP_")
    kept = {key: value for key, value in os.environ.items() if not key.startswith(tuning)}
    return kept | {"PYTHONPATH": str(tree)}


@contextmanager
def empty_cache() -> Iterator[Path]:
    """The processes that start in this block keep their compiled programs in a new folder."""
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, PGLAB_CACHE=folder):
        yield Path(folder)


def timed(command: Sequence[object], core: int | None = None, cwd: Path = ROOT) -> Finished:
    """Run a process to its end, on one `core` or on all."""
    pinned = [] if core is None else ["taskset", "-c", sorted(os.sched_getaffinity(0))[core]]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began = time.time()
        process = subprocess.Popen(
            [*map(str, [*pinned, *command])],
            stdout=output,
            stderr=errors,
            cwd=cwd,
            env=variables(ROOT),
        )
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.time() - began
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            raise RuntimeError(f"{command} failed:\n{errors.read()}")
        return Finished(began, seconds, usage.ru_maxrss / 1024, output.read())


def work(
    worker: str, job: dict[str, Any], python: object = sys.executable, core: int | None = None
) -> dict[str, Any]:
    """What a worker measured, with its whole process's time and peak memory."""
    done = timed([python, "-m", f"benchmarks.workers.{worker}", json.dumps(job)], core)
    result: dict[str, Any] = json.loads(done.output.splitlines()[-1])
    if "first" in result:
        result["first"] -= done.began
    return {**result, "seconds": done.seconds, "peak_mb": done.peak_mb}


def sustained(
    run: Callable[[int], dict[str, Any]], earlier: dict[str, Any], steps: int
) -> tuple[dict[str, Any], int]:
    """The figures and steps of a run that was timed for `SECONDS`, given one of `steps` steps."""
    while earlier["timed"] < SECONDS:
        steps += round(earlier["rate"] * (1.4 * SECONDS - earlier["timed"]))  # with some to spare
        earlier = run(steps)
    return earlier, steps


def machine() -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    packages = ", ".join(f"{name} {version(name)}" for name in ("tensorflow", "keras", "gymnasium"))
    cores = len(os.sched_getaffinity(0))
    return (
        f"Measured on {cores} core{'s' * (cores > 1)} of "
        f"{processor[1] if processor else platform.machine()}, "
        f"with Python {platform.python_version()}, {packages}."
    )


def publish(section: str, *paragraphs: str) -> None:
    """Print a section, and put it between its markers on the results page."""
    text = "\n\n".join([*paragraphs, machine()])
    print(text)
    start, end = f"<!-- {section} -->", f"<!-- /{section} -->"
    before, _, rest = PAGE.read_text("utf-8").partition(start)
    PAGE.write_text(f"{before}{start}\n{text}\n{end}{rest.partition(end)[2]}", "utf-8")
