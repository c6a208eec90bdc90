"""This project, through `pglab.train`, with its logs and checkpoints."""

import json
import os
import sys
import time
from typing import Any

import pglab


def equal_settings(job: dict[str, Any]) -> dict[str, Any]:
    """The job's sizes in this project's terms. A job with none runs the tuned preset."""
    if "hidden" not in job:
        return {}
    network = {"hidden_sizes": job["hidden"], "activation": "tanh", "learning_rate": job["rate"]}
    if "gradient_steps" in job:
        return _replay_settings(job, network | {"activation": "relu"})
    settings = {
        **{key: job[key] for key in ("envs", "n_steps", "gamma")},
        "actor_kwargs": network,
        "critic_kwargs": network,
        "gae_lambda": job["lambda"],
        "entropy_bonus": 0.0,
        "decay": False,
        # Stable-Baselines3's PPO and A2C clip their gradients. Its TRPO and Rejax do not.
        "max_grad_norm": 0.5 if job["loop"] == "vector" and job["agent"] != "trpo" else None,
    }
    if job["agent"] != "a2c":
        settings |= {"epochs": job["epochs"], "minibatch_size": job["minibatch"]}
    return settings


def _replay_settings(job: dict[str, Any], network: dict[str, Any]) -> dict[str, Any]:
    shared = (
        "envs",
        "gamma",
        "gradient_steps",
        "batch_size",
        "buffer_size",
        "learning_starts",
        "tau",
    )
    settings = {key: job[key] for key in shared} | {"critic_kwargs": network, "decay": False}
    settings |= {"normalize_observations": False, "normalize_rewards": False, "n_steps": 1}
    against_sb3 = job["loop"] == "vector"
    if job["agent"] == "dqn":
        # Stable-Baselines3 has no double DQN, and clips its gradients.
        settings |= {"double": not against_sb3, "max_grad_norm": 10.0 if against_sb3 else None}
        settings |= {"exploration_steps": job["steps"] // 10, "final_epsilon": 0.05}
    else:
        settings["actor_kwargs"] = network
    # Rejax, and Stable-Baselines3's DQN, move their targets once in each update.
    once = job["agent"] == "dqn" or not against_sb3
    return settings | {"target_every": job["gradient_steps"] if once else 1}


def main(job: dict[str, Any]) -> dict[str, float]:
    if max(job.get("hidden", [0])) >= 256:  # as docs/workbench.md advises for wide layers
        os.environ["TF_NUM_INTRAOP_THREADS"] = str(len(os.sched_getaffinity(0)))
    pglab.configure()
    from pglab.runs.recorder import Recorder
    from pglab.training import session as trainer  # noqa: F401 - so that importing is not counted as compiling

    marks = []

    def marked(method: Any) -> Any:
        def call(recorder: Recorder, *arguments: Any) -> None:
            method(recorder, *arguments)
            marks.append((time.time(), recorder.steps))

        return call

    for name in "add_update", "add_updates":
        setattr(Recorder, name, marked(getattr(Recorder, name)))

    began = time.time()
    options: dict[str, Any] = {
        key: job.get(key) for key in ("steps", "seed", "loop")
    } | equal_settings(job)
    run = pglab.train(
        job["agent"], job["env"], progress=False, **options, **job.get("settings", {})
    )
    # A3C's workers each compile their own program, so its steady rate begins later.
    first, start = marks[0], marks[len(marks) // 3 if job["agent"] == "a3c" else 0]
    start = next(m for m in marks if m >= start and m[1] >= job.get("learning_starts", 0))
    rate = (marks[-1][1] - start[1]) / (marks[-1][0] - start[0])
    if job["test"]:
        score = pglab.evaluate(run, episodes=job["test"], greedy=job["greedy"]).mean
    else:
        score = float(run.episodes["return"][-20:].mean())
    return {"first": first[0], "compile": first[0] - began, "rate": rate, "score": score}


if __name__ == "__main__":
    print(json.dumps(main(json.loads(sys.argv[1]))))
