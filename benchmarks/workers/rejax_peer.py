"""Rejax's PPO, DQN and SAC. Runs in Rejax's own virtual environment."""

import json
import sys
import time
from typing import Any

import jax
from rejax import DQN, PPO, SAC


def replaying(job: dict[str, Any]) -> Any:
    shared = {
        "env": job["env"],
        "agent_kwargs": {"activation": "relu"},
        "num_envs": job["envs"],
        "num_epochs": job["gradient_steps"],
        "learning_rate": job["rate"],
        "fill_buffer": job["learning_starts"],
        "polyak": 1 - job["tau"],
        "total_timesteps": job["steps"],
        **{name: job[name] for name in ("gamma", "batch_size", "buffer_size")},
    }
    if job["agent"] == "dqn":
        return DQN.create(**shared)  # its two hidden layers of 64 are fixed
    return SAC.create(hidden_layer_sizes=job["hidden"], **shared)


def ppo(job: dict[str, Any]) -> Any:
    batch = job["envs"] * job["n_steps"]
    return PPO.create(
        env=job["env"],
        agent_kwargs={"hidden_layer_sizes": job["hidden"], "activation": "tanh"},
        num_envs=job["envs"],
        num_steps=job["n_steps"],
        num_epochs=job["epochs"],
        num_minibatches=batch // job["minibatch"],
        learning_rate=job["rate"],
        gamma=job["gamma"],
        ent_coef=0.0,
        normalize_observations=True,
        normalize_rewards=True,
    )


def main(job: dict[str, Any]) -> dict[str, float]:
    algorithm = replaying(job) if "gradient_steps" in job else ppo(job)
    batch = job["envs"] * job.get("n_steps", 1)

    # Its own iteration, with none of the evaluations that `train` would add.
    @jax.jit
    def train(state: Any, updates: int) -> Any:
        return jax.lax.fori_loop(0, updates, lambda _, s: algorithm.train_iteration(s), state)

    began = time.time()
    start = jax.jit(algorithm.init_state)(jax.random.PRNGKey(job["seed"]))
    jax.block_until_ready(train(start, 1))
    first = time.time()
    updates = job["steps"] // batch
    state = jax.block_until_ready(train(start, updates))
    timed = time.time() - first
    speed = {"rate": updates * batch / timed, "timed": timed}
    _, returns = jax.jit(lambda s: algorithm.eval_callback(algorithm, s, s.rng))(state)
    return {"first": first, "compile": first - began, "score": float(returns.mean()), **speed}


if __name__ == "__main__":
    print(json.dumps(main(json.loads(sys.argv[1]))))
