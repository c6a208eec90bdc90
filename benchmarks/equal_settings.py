"""The settings that give this project the same work as a peer."""

from typing import Any


def equal_settings(job: dict[str, Any]) -> dict[str, Any]:
    """The job's sizes in this project's terms. With no layers, the preset gives the rest."""
    if "hidden" not in job:
        return {"envs": job["envs"]} if "envs" in job else {}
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
    if job["agent"] == "trpo":  # its actor has no learning rate
        settings["actor_kwargs"] = {"hidden_sizes": job["hidden"], "activation": "tanh"}
    if job["agent"] != "a2c":
        settings |= {"epochs": job["epochs"], "minibatch_size": job["minibatch"]}
    if "memory" in job:
        settings |= {"memory": "lstm", "memory_size": job["memory"]}
    if job["env"].startswith("ALE/"):
        linear = {"hidden_sizes": [], "learning_rate": job["rate"]}
        settings |= {"actor_kwargs": linear, "critic_kwargs": linear, "shared_body": nature_cnn}
        settings |= {"normalize_observations": False, "normalize_rewards": False}
        settings |= {"env_kwargs": {"img_height": 84, "img_width": 84}}
    return settings


def nature_cnn(frames: Any) -> Any:
    """Stable-Baselines3's network for images."""
    from keras import layers

    y = layers.Permute([2, 3, 1])(frames)
    for filters, kernel, stride in (32, 8, 4), (64, 4, 2), (64, 3, 1):
        y = layers.Conv2D(filters, kernel, stride, activation="relu")(y)
    return layers.Dense(512, "relu")(layers.Flatten()(y))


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
