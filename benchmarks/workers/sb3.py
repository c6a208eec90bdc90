"""Stable-Baselines3's agents, and sb3-contrib's TRPO. Runs in their own environment."""

import json
import sys
from typing import Any

import numpy as np
from sb3_contrib import TRPO, RecurrentPPO
from stable_baselines3 import A2C, DDPG, DQN, PPO, SAC
from stable_baselines3.common.env_util import make_atari_env, make_vec_env
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.vec_env import SubprocVecEnv, VecFrameStack, VecNormalize

from benchmarks.workers.sb3_timing import measured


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


if __name__ == "__main__":
    print(json.dumps(measured(build, json.loads(sys.argv[1]))))
