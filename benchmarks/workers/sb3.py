"""Stable-Baselines3's agents, and sb3-contrib's TRPO. Runs in their own environment."""

import json
import math
import sys
import time
from statistics import fmean
from typing import Any

import numpy as np
from sb3_contrib import TRPO, RecurrentPPO
from stable_baselines3 import A2C, DDPG, DQN, PPO, SAC
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_atari_env, make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.vec_env import SubprocVecEnv, VecFrameStack, VecNormalize


class Clock(BaseCallback):
    def __init__(self) -> None:
        super().__init__()
        self.marks: list[tuple[float, int]] = []

    def _on_step(self) -> bool:
        return True

    def _on_rollout_start(self) -> None:  # which is when the last update ended
        self.marks.append((time.time(), self.model.num_timesteps))


def build(job: dict[str, Any]) -> Any:
    if is_game := job["env"].startswith("ALE/"):
        game = make_atari_env(
            f"ale_py:{job['env']}", job["envs"], job["seed"], env_kwargs={"frameskip": 1}
        )
        env = VecFrameStack(game, 4)
    else:
        kind = SubprocVecEnv if job.get("processes") else None
        env = make_vec_env(job["env"], job["envs"], job["seed"], vec_env_cls=kind)
    shared = {
        "learning_rate": job["rate"],
        "gamma": job["gamma"],
        "policy_kwargs": {"net_arch": job["hidden"]},
        "seed": job["seed"],
        "device": "cpu",
    }
    if "gradient_steps" in job:
        names = "gradient_steps", "batch_size", "buffer_size", "learning_starts", "tau"
        shared |= {name: job[name] for name in names} | {"train_freq": 1}
        if job["agent"] == "dqn":
            return DQN("MlpPolicy", env, target_update_interval=job["envs"], **shared)
        if job["agent"] == "ddpg":
            noise = NormalActionNoise(np.zeros(1), np.full(1, 0.2))
            return DDPG("MlpPolicy", env, action_noise=noise, **shared)
        return SAC("MlpPolicy", env, **shared)
    env = env if is_game else VecNormalize(env, gamma=job["gamma"])
    shared |= {"n_steps": job["n_steps"], "gae_lambda": job["lambda"]}
    if job["agent"] == "a2c":
        return A2C("MlpPolicy", env, use_rms_prop=False, **shared)
    if job["agent"] == "trpo":
        critic = {"batch_size": job["minibatch"], "n_critic_updates": job["epochs"]}
        return TRPO("MlpPolicy", env, cg_max_steps=10, **critic, **shared)
    shared |= {"batch_size": job["minibatch"], "n_epochs": job["epochs"]}
    if "memory" in job:
        shared["policy_kwargs"]["lstm_hidden_size"] = job["memory"]
        return RecurrentPPO("MlpLstmPolicy", env, **shared)
    return PPO("CnnPolicy" if is_game else "MlpPolicy", env, **shared)


def main(job: dict[str, Any]) -> dict[str, float]:
    began = time.time()
    model, clock = build(job), Clock()
    env = model.get_env()
    model.learn(job["steps"], clock)
    first, steps = next(mark for mark in clock.marks[1:] if mark[1] > job.get("learning_starts", 0))
    timed = time.time() - first
    speed = {"rate": (model.num_timesteps - steps) / timed, "timed": timed}
    if job["test"]:
        env.training = False
        score = evaluate_policy(model, env, job["test"], deterministic=job["greedy"])[0]
    else:
        score = fmean([episode["r"] for episode in model.ep_info_buffer][-20:] or [math.nan])
    return {"first": first, "compile": first - began, "score": float(score), **speed}


if __name__ == "__main__":
    print(json.dumps(main(json.loads(sys.argv[1]))))
