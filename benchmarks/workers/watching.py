"""What evaluation and callbacks cost a run, in turns within one process."""

import json
import sys
from statistics import median
from typing import Any

import pglab
from benchmarks.tools import sustained

WAYS: list[dict[str, Any]] = [
    {},
    {"eval_every": 10**15, "eval_episodes": 1, "callbacks": [id], "callback_every": 10**15},
    {"callbacks": [id]},
]


def main(job: dict[str, Any]) -> dict[str, list[float]]:
    pglab.configure()
    results = {}
    for loop, steps in ("compiled", 3_000_000), ("vector", 100_000), ("play", 10_000):
        options = {"loop": loop, "preset": "notes" if loop == "play" else "tuned"}

        def timed(length: int, way: dict[str, Any] = options) -> dict[str, float]:
            log = pglab.train("a2c", "Acrobot-v1", steps=length, progress=False, **way).updates
            first = (log["seconds"] == log["seconds"][0]).sum() - 1  # so compiling is left out
            seconds = float(log["seconds"][-1] - log["seconds"][first]) + 1e-3
            return {"rate": float(log["step"][-1] - log["step"][first]) / seconds, "timed": seconds}

        _, steps = sustained(timed, timed(steps), steps)
        turns = [[timed(steps, options | way)["rate"] for way in WAYS] for _ in range(job["turns"])]
        ratios = [median(turn[i] / turn[0] for turn in turns) for i in (1, 2)]
        results[loop] = [median(turn[0] for turn in turns), *ratios]
    return results


if __name__ == "__main__":
    print(json.dumps(main(json.loads(sys.argv[1]))))
