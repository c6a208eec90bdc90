"""Timing any agent that has Stable-Baselines3's interface."""

import math
import time
from collections.abc import Callable
from statistics import fmean
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.evaluation import evaluate_policy


class Clock(BaseCallback):
    def __init__(self) -> None:
        super().__init__()
        self.marks: list[tuple[float, int]] = []

    def _on_step(self) -> bool:
        return True

    def _on_rollout_start(self) -> None:  # which is when the last update ended
        self.marks.append((time.time(), self.model.num_timesteps))


def measured(build: Callable[[dict[str, Any]], Any], job: dict[str, Any]) -> dict[str, float]:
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
