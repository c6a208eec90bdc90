"""One run's environments in several processes, and the cost of watching a run."""

from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

from benchmarks.peers import interpreter, sb3_job
from benchmarks.tools import publish, work
from pglab.text import text_table

Side = Callable[[], dict[str, Any]]


def _ours(job: dict[str, Any], **settings: Any) -> Side:
    return partial(work, "ours", job | {"settings": settings})


def experiment(turns: int = 3) -> None:
    """Time --jobs on slow environments and on Hopper, and what evaluation and callbacks cost."""
    tuned = {"agent": "ppo-clip", "seed": 0, "test": 0, "envs": 16}
    waits = tuned | {"env": "benchmarks.slow_envs:Waits-v0", "steps": 16_384}
    computes = tuned | {"env": "benchmarks.slow_envs:Computes-v0", "steps": 10_240}
    hopper = sb3_job("Hopper-v5", 16, "ppo-clip") | {"seed": 0, "steps": 100_000}
    in_processes = hopper | {"processes": True, "steps": 30_000}
    races: list[tuple[str, str, Side, Side]] = [
        (
            "waits 5 ms, 16 jobs",
            "`AsyncVectorEnv` with no agent",
            _ours(waits, jobs=16),
            partial(work, "async_alone", waits),
        ),
        ("computes for 1 ms, 2 jobs", "1 job", _ours(computes, jobs=2), _ours(computes)),
        (
            "Hopper-v5, 2 jobs",
            "SB3 with `SubprocVecEnv`",
            _ours(hopper, jobs=2),
            partial(work, "sb3", in_processes, interpreter("sb3")),
        ),
    ]
    rows = []
    for name, other, *sides in races:
        rates = [[side()["rate"] for side in sides] for _ in range(turns)]
        ours, theirs = (f"{median(column):,.0f}" for column in zip(*rates, strict=True))
        rows.append([name, ours, other, theirs, f"{median(a / b for a, b in rates):.2f}"])
    header = ["environment", "ours, steps/s", "against", "its steps/s", "ratio"]
    costs = work("watching", {"turns": turns})
    publish(
        "experiment",
        text_table(header, rows),
        text_table(
            ["loop", "steps/s", "with both at hand, never due", "with a callback at each update"],
            [
                [loop, f"{costs[loop][0]:,.0f}", *(f"{ratio:.2f}" for ratio in costs[loop][1:])]
                for loop in ("compiled", "vector", "play")
            ],
        ),
        f"Turns for each row: {turns}.",
    )
