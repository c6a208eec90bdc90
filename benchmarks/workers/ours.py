"""This project, through `pglab.train`, with its logs and checkpoints."""

import json
import math
import sys
import time
from importlib import import_module
from statistics import fmean
from typing import Any

import pglab
from benchmarks.equal_settings import equal_settings


def main(job: dict[str, Any]) -> dict[str, float]:
    pglab.configure()
    import_module("pglab.training.session")  # so that importing is not counted as compiling
    marks: list[tuple[float, int]] = []

    def mark(state: Any) -> None:
        marks.append((time.time(), state.steps))

    began = time.time()
    options: dict[str, Any] = {
        key: job.get(key) for key in ("steps", "seed", "loop")
    } | equal_settings(job)
    if "lambda" in job:  # a race of on-policy agents, whose peers draw independent noise
        options["noise_correlation"] = 0.0
    # Seldom enough for the compiled loop to make many updates in each call.
    options |= {"callbacks": [mark], "callback_every": max(1, (job.get("steps") or 10**6) // 60)}
    run = pglab.train(
        job["agent"], job["env"], progress=False, **options, **job.get("settings", {})
    )
    # A3C's workers each compile their own program, so its steady rate begins later.
    first, start = marks[0], marks[len(marks) // 3 if job["agent"] == "a3c" else 0]
    start = next(m for m in marks if m >= start and m[1] >= job.get("learning_starts", 0))
    timed = marks[-1][0] - start[0]
    speed = {"rate": (marks[-1][1] - start[1]) / timed, "timed": timed}
    if job["test"]:
        score = pglab.evaluate(run, episodes=job["test"], greedy=job["greedy"]).mean
    else:
        score = fmean(run.episodes["return"][-20:].tolist() or [math.nan])
    return {"first": first[0], "compile": first[0] - began, "score": score, **speed}


if __name__ == "__main__":
    print(json.dumps(main(json.loads(sys.argv[1]))))
