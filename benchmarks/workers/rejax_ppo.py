"""Rejax's PPO. Runs in Rejax's own virtual environment."""

import json
import sys
import time
from typing import Any

import jax
from rejax import PPO


def main(job: dict[str, Any]) -> dict[str, float]:
    batch = job["envs"] * job["n_steps"]
    algorithm = PPO.create(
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
    rate = updates * batch / (time.time() - first)
    _, returns = jax.jit(lambda s: algorithm.eval_callback(algorithm, s, s.rng))(state)
    return {"first": first, "compile": first - began, "rate": rate, "score": float(returns.mean())}


if __name__ == "__main__":
    print(json.dumps(main(json.loads(sys.argv[1]))))
