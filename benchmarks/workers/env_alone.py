"""The rate at which Gymnasium's environments step, with random actions drawn beforehand."""

import json
import sys
import time
from itertools import cycle, islice
from typing import Any

import gymnasium as gym


def main(job: dict[str, Any]) -> dict[str, float]:
    envs = [gym.make(job["env"]) for _ in range(job["envs"])]
    for seed, env in enumerate(envs):
        env.reset(seed=seed)
    envs[0].action_space.seed(0)
    actions = [envs[0].action_space.sample() for _ in range(6000)]
    began = time.perf_counter()
    for action, env in islice(zip(cycle(actions), cycle(envs)), job["steps"]):
        if any(env.step(action)[2:4]):
            env.reset()
    timed = time.perf_counter() - began
    return {"rate": job["steps"] / timed, "timed": timed}


if __name__ == "__main__":
    print(json.dumps(main(json.loads(sys.argv[1]))))
