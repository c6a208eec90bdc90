"""SBX's PPO and SAC: Stable-Baselines3's interface, on JAX. Runs in its own environment."""

import json
import sys
from typing import Any

from sbx import PPO, SAC
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from benchmarks.workers.sb3_timing import measured


def build(job: dict[str, Any]) -> Any:
    env = make_vec_env(job["env"], job["envs"], job["seed"])
    shared = {"learning_rate": job["rate"], "policy_kwargs": {"net_arch": job["hidden"]}}
    shared |= {name: job[name] for name in ("gamma", "seed")}
    if job["agent"] == "sac":
        names = "gradient_steps", "batch_size", "buffer_size", "learning_starts", "tau"
        return SAC("MlpPolicy", env, train_freq=1, **shared, **{name: job[name] for name in names})
    shared |= {"n_steps": job["n_steps"], "gae_lambda": job["lambda"]}
    shared |= {"batch_size": job["minibatch"], "n_epochs": job["epochs"]}
    return PPO("MlpPolicy", VecNormalize(env, gamma=job["gamma"]), **shared)


if __name__ == "__main__":
    print(json.dumps(measured(build, json.loads(sys.argv[1]))))
