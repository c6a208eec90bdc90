"""The working tree against an earlier revision, in short turns, so that both meet one machine."""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import geometric_mean

from benchmarks import loops, peers
from benchmarks.contestant import Contestant, FailedError
from benchmarks.equal_settings import equal_settings
from benchmarks.peers import Job
from benchmarks.tools import ROOT, SCRATCH, SECONDS, empty_cache, publish
from pglab.text import text_table

SECONDS_A_TURN = 0.5
LEAST_RATIO = 0.9
LEAST_RATIO_FOR_OWN_BODY = 0.5
# Seconds left untimed, for agents that compile again: for each worker, and for longer episodes.
WARM_UP = {"a3c": 5, "reinforce": 4}


def release(revision: str = "5b0fbf9", only: str = "", seconds: float = SECONDS) -> None:
    """Race the working tree against a git revision, and flag each row that is over 10% slower.

    Args:
        revision: What to race against.
        only: Race the rows whose names match this regular expression, and leave the page alone.
        seconds: The least time for which each side of a row is timed.
    """
    rows = {name: job for name, job in _rows() if re.search(only, name)}
    bodies = {name: job for name, job in _body_rows() if re.search(only, name)}
    if not rows | bodies:
        sys.exit(f"error: no row's name matches {only!r}")
    paragraphs = []
    with ExitStack() as stack:
        SCRATCH.mkdir(parents=True, exist_ok=True)
        tree = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=SCRATCH)))
        _extract(revision, tree)
        stack.enter_context(empty_cache())  # or an earlier race would spare us the compiling

        def started(code: Path) -> Contestant:
            return stack.enter_context(closing(Contestant(code)))

        now = started(ROOT)
        if rows:
            sides = now, started(tree)
            races = {name: (job, job) for name, job in rows.items()}
            paragraphs += _table(sides, ["now", revision], races, seconds, LEAST_RATIO)
        if bodies:
            sides, titles = (now, started(ROOT)), ["own body", "stock"]
            races = {name: (job | {"own_body": True}, job) for name, job in bodies.items()}
            paragraphs += _table(sides, titles, races, seconds, LEAST_RATIO_FOR_OWN_BODY)
    if only:
        print(*paragraphs, sep="\n\n")
    else:
        publish("release", *paragraphs)


def _extract(revision: str, folder: Path) -> None:
    archive = subprocess.run(["git", "archive", revision], cwd=ROOT, capture_output=True)
    if archive.returncode:
        sys.exit(f"error: git cannot give {revision}: {archive.stderr.decode().strip()}")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)


def _rows() -> Iterator[tuple[str, Job]]:
    """Each row's name, and its arguments for `pglab.train`."""
    chapter = {"agent": "a2c", "env": "Acrobot-v1", "preset": "notes", "seed": 0}
    for loop in "play", "compiled":
        yield f"the chapter's a2c, {loop}", chapter | {"loop": loop}
    long_rollouts = peers.rejax_job("Pendulum-v1", 4, 1024, 256) | {"hidden": [64, 64]}
    relu: Job = equal_settings(long_rollouts) | {"loop": "compiled", "seed": 0}
    for network in "actor_kwargs", "critic_kwargs":
        relu[network] = relu[network] | {"activation": "relu"}
    yield "ppo-clip, 4 x 1,024", relu | {"agent": "ppo-clip", "env": "Pendulum-v1"}
    for job, its_loops in loops.jobs():
        for loop in its_loops:
            arguments = {key: job[key] for key in ("agent", "env", "seed")} | {"loop": loop}
            yield f"{job['agent']}, {loop}", arguments | loops.on_loop(job, loop)["settings"]
    for peer, job in (
        ("Rejax", peers.rejax_job("Acrobot-v1", *peers.SIZES[0])),
        ("Rejax", peers.rejax_job("Pendulum-v1", *peers.SIZES[2])),
        ("SB3", peers.sb3_job("Acrobot-v1", 1, "a2c")),
        ("SB3", peers.sb3_job("Acrobot-v1", 16, "ppo-clip")),
        ("SB3", peers.replay_job("vector", peers.SB3_REPLAY[3])),
    ):
        yield f"as against {peer}: {job['agent']}, {job['envs']} x {job['env']}", _arguments(job)


def _body_rows() -> Iterator[tuple[str, Job]]:
    """Stock networks of two tanh layers of 64, which is what the worker's own body has too."""
    for loop in "vector", "compiled":
        job = _arguments(peers.sb3_job("Acrobot-v1", 16, "ppo-clip"))
        yield f"own body: ppo-clip, {loop}", job | {"loop": loop}


def _arguments(job: Job) -> Job:
    return {key: job[key] for key in ("agent", "env", "loop")} | {"seed": 0} | equal_settings(job)


def _table(
    sides: Sequence[Contestant],
    titles: list[str],
    races: dict[str, tuple[Job, Job]],
    seconds: float,
    least: float,
) -> list[str]:
    rows, ratios = [], []
    for name, jobs in races.items():
        try:
            rates, firsts = _race(sides, jobs, seconds)
        except FailedError as error:
            rows.append([name, "", "", "", "", f"**failed**: {error!s:.200}"])
        else:
            ratios.append(rates[0] / rates[1])
            figures = [*(f"{rate:,.0f}" for rate in rates), f"{ratios[-1]:.2f}"]
            flag = "**slower**" if ratios[-1] < least else ""
            rows.append([name, *figures, "{:.1f} / {:.1f}".format(*firsts), flag])
        print(*rows[-1], sep="  ", file=sys.stderr, flush=True)
    header = ["row", *(f"{title}, steps/s" for title in titles), "ratio", "first update, s", ""]
    summary = (
        f"Rows that reach a ratio of {least}: {sum(r >= least for r in ratios)} of {len(rows)}."
    )
    mean = f" The ratio's geometric mean is {geometric_mean(ratios):.2f}." if ratios else ""
    return [text_table(header, rows), summary + mean]


def _race(
    sides: Sequence[Contestant], jobs: Sequence[Job], seconds: float
) -> tuple[list[float], list[float]]:
    """Each side's rate, and its time to the first update."""
    warm_up = 0 if jobs[0]["loop"] == "compiled" else WARM_UP.get(jobs[0]["agent"], 0)
    with tempfile.TemporaryDirectory() as out:
        try:
            firsts = [
                side.begin(job, Path(out, str(i)), warm_up)
                for i, (side, job) in enumerate(zip(sides, jobs, strict=True))
            ]
            for _ in range(round(seconds / SECONDS_A_TURN)):
                for side in sides:
                    side.take_turn(SECONDS_A_TURN)
            return [side.finish() for side in sides], firsts
        finally:
            for side in sides:
                side.abandon()
