"""The rate of Gymnasium's `AsyncVectorEnv`, a process to each environment, with no agent."""

import json
import sys
import time
from typing import Any

import gymnasium as gym


def main(job: dict[str, Any]) -> dict[str, float]:
    envs = gym.make_vec(job["env"], job["envs"], "async")
    envs.reset(seed=0)
    actions = [envs.action_space.sample() for _ in range(job["steps"] // job["envs"])]
    began = time.perf_counter()
    for batch in actions:
        envs.step(batch)
    timed = time.perf_counter() - began
    envs.close()
    return {"rate": len(actions) * job["envs"] / timed, "timed": timed}


if __name__ == "__main__":
    print(json.dumps(main(json.loads(sys.argv[1]))))
