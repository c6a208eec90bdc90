"""What the model-based agents share: a port of the task, as `self.model`."""

from typing import Any

import gymnasium as gym
import tensorflow as tf

from agents.base import Agent
from agents.errors import InputError
from agents.experience.spaces import Spaces
from pglab.envs import PORTS, load_port, ported_id
from pglab.envs.making import make
from pglab.envs.port import Port, State
from pglab.envs.randomness import draws_noise
from pglab.model_based.settings import ModelSettings


class ModelAgent(Agent):
    settings: ModelSettings

    model: Port

    def set_up(self, env: gym.Env[Any, Any] | Spaces, *args: Any, **settings: Any) -> None:
        """Find the model too: the one that is named, or else the environment's own port."""
        named = (self._order.stored or settings).get("model")
        name = settings["model"] = named or ported_id(env)
        if not isinstance(name, str) or name not in PORTS:
            raise InputError(
                f"this agent needs the task's dynamics, and knows those of {', '.join(PORTS)}; "
                "train on one of them unchanged, or name one as its model"
            )
        if self._order.stored is not None:
            self._order.stored = {**self._order.stored, "model": name}
        super().set_up(env, *args, **settings)
        vars(self)["model"] = load_port(name)  # assigning it would be taken for the setting
        if draws_noise(self.model, self.actions.size):
            raise InputError(
                f"this agent plans with a model that is certain, and {name}'s is random"
            )
        with make(name, {}) as task:
            fits = task.observation_space.shape == self.observation_space.shape
            if not (fits and task.action_space == self.action_space):
                raise InputError(f"the model {name} has other spaces than the environment")

    def successors(self, state: State) -> tuple[State, tf.Tensor, tf.Tensor]:
        """The model's step for every discrete action in every state: [states x actions]."""
        count, choices = state[0].shape[0], self.actions.output_size
        actions = tf.tile(tf.range(choices, dtype=tf.float32), [count])[:, tf.newaxis]
        return self.model.step(tuple(tf.repeat(part, choices) for part in state), actions)
