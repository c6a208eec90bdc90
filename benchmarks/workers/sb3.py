"""Stable-Baselines3's PPO and A2C, and sb3-contrib's TRPO. Runs in their own environment."""

import json
import sys
import time
from statistics import fmean
from typing import Any

from sb3_contrib import TRPO
from stable_baselines3 import A2C, PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize


class Clock(BaseCallback):
    def __init__(self) -> None:
        super().__init__()
        self.marks: list[tuple[float, int]] = []

    def _on_step(self) -> bool:
        return True

    def _on_rollout_start(self) -> None:  # which is when the last update ended
        self.marks.append((time.time(), self.model.num_timesteps))


def main(job: dict[str, Any]) -> dict[str, float]:
    began = time.time()
    env = VecNormalize(make_vec_env(job["env"], job["envs"], job["seed"]), gamma=job["gamma"])
    shared = {
        "n_steps": job["n_steps"],
        "learning_rate": job["rate"],
        "gamma": job["gamma"],
        "gae_lambda": job["lambda"],
        "policy_kwargs": {"net_arch": job["hidden"]},
        "seed": job["seed"],
        "device": "cpu",
    }
    if job["agent"] == "a2c":
        model = A2C("MlpPolicy", env, use_rms_prop=False, **shared)
    elif job["agent"] == "trpo":
        critic = {"batch_size": job["minibatch"], "n_critic_updates": job["epochs"]}
        model = TRPO("MlpPolicy", env, cg_max_steps=10, **critic, **shared)
    else:
        model = PPO("MlpPolicy", env, batch_size=job["minibatch"], n_epochs=job["epochs"], **shared)
    clock = Clock()
    model.learn(job["steps"], clock)
    first, steps = clock.marks[1]
    rate = (model.num_timesteps - steps) / (time.time() - first)
    if job["test"]:
        env.training = False
        score = evaluate_policy(model, env, job["test"], deterministic=job["greedy"])[0]
    else:
        score = fmean(episode["r"] for episode in list(model.ep_info_buffer)[-20:])
    return {"first": first, "compile": first - began, "rate": rate, "score": float(score)}


if __name__ == "__main__":
    print(json.dumps(main(json.loads(sys.argv[1]))))
