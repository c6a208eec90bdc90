"""What the model-based agents share: a port of the task, as `self.model`."""

from typing import Any

import gymnasium as gym
import tensorflow as tf

from agents.base import Agent
from agents.errors import InputError
from agents.experience.spaces import Spaces
from pglab.envs import PORTS, load_port, ported_id
from pglab.envs.making import make
from pglab.envs.port import State
from pglab.model_based.settings import ModelSettings


class ModelAgent(Agent):
    settings: ModelSettings

    def __init__(self, env: gym.Env[Any, Any] | Spaces, *args: Any, **settings: Any) -> None:
        name = settings["model"] = settings.get("model") or ported_id(env)
        if not isinstance(name, str) or name not in PORTS:
            raise InputError(
                f"this agent needs the task's dynamics, and knows those of {', '.join(PORTS)}; "
                "train on one of them unchanged, or name one as its model"
            )
        self.model = load_port(name)
        super().__init__(env, *args, **settings)
        with make(name, {}) as task:
            fits = task.observation_space.shape == self.observation_space.shape
            if not (fits and task.action_space == self.action_space):
                raise InputError(f"the model {name} has other spaces than the environment")

    def successors(self, state: State) -> tuple[State, tf.Tensor, tf.Tensor]:
        """The model's step for every discrete action in every state: [states x actions]."""
        count, choices = state[0].shape[0], self.actions.output_size
        actions = tf.tile(tf.range(choices, dtype=tf.float32), [count])[:, tf.newaxis]
        return self.model.step(tuple(tf.repeat(part, choices) for part in state), actions)
