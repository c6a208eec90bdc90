"""Classic tasks with their velocities hidden. The peers import this too."""

from typing import Any

import gymnasium as gym
import numpy as np


def _only(env: str, kept: list[int]) -> gym.Env[Any, Any]:
    space = gym.spaces.Box(-np.inf, np.inf, (len(kept),))
    return gym.wrappers.TransformObservation(gym.make(env), lambda state: state[kept], space)


gym.register("BlindCartPole-v1", lambda **_: _only("CartPole-v1", [0, 2]))
gym.register("BlindPendulum-v1", lambda **_: _only("Pendulum-v1", [0, 1]))
