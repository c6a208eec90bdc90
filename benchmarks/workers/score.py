"""A preset's study, scored on Gymnasium's own environment."""

import json
import sys
from typing import Any

import pglab


def main(job: dict[str, Any]) -> dict[str, list[float]]:
    pglab.configure()
    study = pglab.train(
        job["agent"],
        job["env"],
        preset=job["preset"],
        seed=job["seed"],
        seeds=job["seeds"],
        progress=False,
        **job.get("options", {}),
    )
    result = {"run_seconds": [run.position.seconds for run in study.runs]}
    for actions in job["actions"]:
        greedy = actions == "greedy"
        test = pglab.evaluate(
            study, job["env"], episodes=job["episodes"], greedy=greedy, seed=job["seed"]
        )
        result[actions] = [seed["mean"] for seed in test.to_dict()["seeds"].values()]
    return result


if __name__ == "__main__":
    print(json.dumps(main(json.loads(sys.argv[1]))))
