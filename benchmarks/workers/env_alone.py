"""The rate at which Gymnasium's environments step, with random actions drawn beforehand."""

import json
import sys
import time
from itertools import cycle
from typing import Any

import gymnasium as gym


def main(job: dict[str, Any]) -> dict[str, float]:
    envs = [gym.make(job["env"]) for _ in range(job["envs"])]
    for seed, env in enumerate(envs):
        env.reset(seed=seed)
    envs[0].action_space.seed(0)
    actions = [envs[0].action_space.sample() for _ in range(6000)]
    began = time.perf_counter()
    for action, env in zip(actions, cycle(envs)):
        if any(env.step(action)[2:4]):
            env.reset()
    return {"rate": len(actions) / (time.perf_counter() - began)}


if __name__ == "__main__":
    print(json.dumps(main(json.loads(sys.argv[1]))))
