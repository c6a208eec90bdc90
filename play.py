"""The notes' loop: one episode of one agent in one Gymnasium environment."""

import inspect
import math
from contextlib import nullcontext
from copy import deepcopy
from typing import Any

import gymnasium as gym


def play_qlearning(
    env: gym.Env[Any, Any],
    agent: Any,
    train: bool = False,
    render: bool = False,
    seed: int | None = None,
) -> float:
    """Play one episode, learning from each step if `train`, and return the sum of its rewards.

    The name is the notes'; it has nothing to do with Q-learning. `agent` needs only `decide` and,
    to train, `learn`. `seed` goes to `env.reset`: pass it for the first episode, and the later
    ones follow from it.
    """
    if render and env.render_mode not in ("human", "ansi"):
        name = env.spec.id if env.spec else "..."
        raise ValueError(
            f'to show an episode, make the environment with gym.make("{name}", render_mode="human")'
        )
    # The notes' five-argument `learn` has one flag for both ways in which an episode can end.
    tells_endings_apart = train and _takes_truncated(agent.learn)
    # Our agents like to be told of an episode's bounds, in case the last one was interrupted.
    with getattr(agent, "training_episode", nullcontext)() if train else nullcontext():
        episode_reward = 0.0
        observation, _ = env.reset(seed=seed)
        while True:
            if render:
                _show(env)
            observation = deepcopy(observation)  # some environments overwrite it in `step`
            action = agent.decide(observation)
            next_observation, reward, terminated, truncated, _ = env.step(action)
            done = terminated or truncated
            if tells_endings_apart:
                agent.learn(
                    observation, action, reward, next_observation, terminated, truncated=truncated
                )
            elif train:
                agent.learn(observation, action, reward, next_observation, done)
            episode_reward += float(reward.item() if hasattr(reward, "item") else reward)
            if not math.isfinite(episode_reward):
                raise ValueError(f"the reward is NaN or infinite ({reward})")
            if done:
                if render:
                    _show(env)
                return episode_reward
            observation = next_observation


def _show(env: gym.Env[Any, Any]) -> None:
    if env.render_mode == "ansi":  # in "human" mode, Gymnasium draws each step by itself
        print(env.render())


def _takes_truncated(learn: Any) -> bool:
    parameters = inspect.signature(learn).parameters
    return "truncated" in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())
