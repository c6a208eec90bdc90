"""Atari games as agents usually see them: small grey frames, four to a stack, one in four.

A game is preprocessed when its arguments have `stack_num`, which `plan` gives every ALE/ ID.
Rewards are never clipped and a lost life ends nothing, so a return is the game's own score.
"""

import atexit
import gc
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import gymnasium as gym
import numpy as np

from agents.errors import InputError
from agents.settings import Checked, Count, Natural

FRAMES = {"img_height": 84, "img_width": 84, "stack_num": 4}
# The arguments of a game that ale-py's vector environment takes too.
_SHARED = {"game", "repeat_action_probability", "full_action_space", "max_num_frames_per_episode"}


class Preprocessing(Checked):
    """Named as in ale-py's vector environment."""

    img_height: Count = 84
    img_width: Count = 84
    stack_num: Count = 4
    frameskip: Count = 4
    noop_max: Natural = 30


def is_game(env: Any) -> bool:
    return isinstance(env, str) and env.rpartition(":")[2].startswith("ALE/")


def is_preprocessed(env: Any, env_kwargs: Mapping[str, Any]) -> bool:
    return is_game(env) and "stack_num" in env_kwargs


def frames_of(space: gym.Space[Any]) -> dict[str, int]:
    """The arguments that give a game this observation space, if it is a stack of grey frames."""
    shape = space.shape or ()
    is_stack = len(shape) == 3 and shape[0] < shape[2]
    return (
        dict(zip(("stack_num", "img_height", "img_width"), shape, strict=True)) if is_stack else {}
    )


@cache
def register() -> None:
    import ale_py

    atexit.register(gc.collect)  # or ale-py reports the games that await collection as leaks
    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)  # or each game prints a banner


def _split(env_kwargs: Mapping[str, Any]) -> tuple[Preprocessing, dict[str, Any]]:
    ours = {name: value for name, value in env_kwargs.items() if name in Preprocessing.model_fields}
    if "obs_type" in env_kwargs:
        raise InputError("obs_type cannot be combined with stack_num, which gives grey frames")
    return Preprocessing.check(ours), {n: v for n, v in env_kwargs.items() if n not in ours}


def one_game(env: str, env_kwargs: Mapping[str, Any]) -> gym.Env[Any, Any]:
    """With Gymnasium's wrappers, for whatever plays or draws one game at a time."""
    how, arguments = _split(env_kwargs)
    limit = arguments.pop("max_episode_steps", None)
    game = gym.make(env, frameskip=1, **arguments)
    size = how.img_width, how.img_height
    game = gym.wrappers.AtariPreprocessing(_Fired(game), how.noop_max, how.frameskip, size)
    game = gym.wrappers.FrameStackObservation(game, how.stack_num, padding_type="zero")
    return gym.wrappers.TimeLimit(game, limit or _step_limit(env, env_kwargs))


def _step_limit(env: str, env_kwargs: Mapping[str, Any]) -> int:
    arguments = {**gym.spec(env.rpartition(":")[2]).kwargs, **env_kwargs}
    return int(arguments["max_num_frames_per_episode"] // arguments["frameskip"])


class _Fired(gym.Wrapper[Any, Any, Any, Any]):
    """Presses FIRE, which starts many games, as ale-py's vector environment does."""

    def reset(self, **kwargs: Any) -> Any:
        observation, info = self.env.reset(**kwargs)
        meanings = self.env.get_wrapper_attr("get_action_meanings")()
        if "FIRE" in meanings:
            observation, *_ = self.env.step(meanings.index("FIRE"))
        return observation, info


def can_step_together(env: Any, env_kwargs: Mapping[str, Any]) -> bool:
    return is_preprocessed(env, env_kwargs) and _split(env_kwargs)[1].keys() <= _SHARED


class Games:
    """Copies of one game in ale-py's own vector environment, which runs them on every core."""

    def __init__(self, env: str, env_kwargs: Mapping[str, Any], size: int) -> None:
        register()
        self._games = gym.make_vec(
            env, size, "vector_entry_point", reward_clipping=False, **env_kwargs
        )
        self._actions = np.zeros(size, np.int64)
        self._games.reset(seed=0)  # one game cannot be reset by itself before all have been
        self.time_limit: int | None = _step_limit(env, env_kwargs)

    def reset(self, member: int, seed: int | None) -> tuple[Any, Any]:
        chosen = np.arange(len(self._actions)) == member
        observations, _ = self._games.reset(seed=seed, options={"reset_mask": chosen})
        return observations[member], None

    def step(self, members: Sequence[int], actions: list[Any]) -> list[tuple[Any, ...]]:
        """The other games move too, unheeded. Each is reset before it is next used."""
        self._actions[list(members)] = actions
        *results, _ = self._games.step(self._actions)
        return [(*(result[i] for result in results), None) for i in members]

    def close(self) -> None:
        self._games.close()
