"""Atari games as agents usually see them: small grey frames, four to a stack, one in four.

A game is preprocessed when its arguments have `stack_num`, which `plan` gives every ALE/ ID.
Rewards are never clipped and a lost life ends nothing, so a return is the game's own score.
"""

import atexit
import gc
from collections.abc import Mapping
from functools import cache
from typing import Any

import gymnasium as gym

from agents.errors import InputError
from agents.settings import Checked, Count, Natural
from pglab.envs.vectors import Together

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


def games(env: str, env_kwargs: Mapping[str, Any], size: int, threads: int) -> Together:
    """Copies of one game in ale-py's own vector environment. With no `threads`, on every core."""
    register()
    ours: dict[str, Any] = {
        "reward_clipping": False,
        "autoreset_mode": "SameStep",
        "num_threads": threads,
    }
    vector = gym.make_vec(env, size, "vector_entry_point", **ours, **env_kwargs)
    return Together(vector, False, _step_limit(env, env_kwargs))
