"""`watch`: an agent's episodes, in a window or as a GIF or an MP4."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np

from agents.errors import InputError
from agents.experience.spaces import Array
from agents.storage.archive import StrPath
from pglab.analysis import drawing
from pglab.analysis.evaluation import agent_and_env
from pglab.analysis.playing import Trial, play_trial
from pglab.analysis.scores import Evaluation
from pglab.analysis.video import recording
from pglab.envs.making import Env, EnvMaker, missing_extra
from pglab.runs.claiming import unused
from pglab.runs.folder import Run, as_run
from pglab.runs.temporary import lasting
from pglab.runtime import has_screen

if TYPE_CHECKING:
    from agents.base import Agent

_MAX_FRAMES = 20_000


@dataclass(frozen=True)
class Showing:
    evaluation: Evaluation
    file: Path | None

    def __str__(self) -> str:
        return f"{self.evaluation}" + (f"\nsaved {self.file}" if self.file else "")


def watch(
    source: "Run | StrPath | Agent",
    env: str | EnvMaker | None = None,
    *,
    out: StrPath | None = None,
    episodes: int = 1,
    greedy: bool = False,
    seed: int = 0,
    max_steps: int | None = None,
    best: bool = False,
) -> Showing:
    """Show a run's latest or `best` agent, or an agent, playing.

    With `out`, which ends in .gif or .mp4, it records instead of opening a window. With no screen,
    it records a GIF in the run's folder.
    """
    trial = Trial.check(
        {"episodes": episodes, "greedy": greedy, "seed": seed, "max_steps": max_steps}
    )
    file = None if out is None else Path(out)
    if file is None and not has_screen():
        file = unused(
            (Path() if hasattr(source, "decide") else as_run(source).folder) / "watch.gif"
        )
    if file is not None:
        if file.suffix.lower() not in (".gif", ".mp4"):
            raise InputError(f"{file} should end in .gif or .mp4")
        if file.exists():
            raise InputError(f"{file} already exists; choose another name")
        if not find_spec("av"):
            raise missing_extra("recording", "video")

    agent, make_env, trial = agent_and_env(source, env, {}, trial, best)
    with closing(make_env()) as example:
        mode = drawing.render_mode(example, window=file is None)
        fps = example.metadata.get("render_fps") or 30

    def ready() -> Env:
        # A function may have made it ready to draw, and then is called as it is.
        return make_env() if example.render_mode == mode else drawing.in_mode(make_env, mode)

    def framed() -> Env:
        return drawing.Frames(ready(), fps)

    def windowed() -> Env:
        return ready() if mode == drawing.WINDOW else gym.wrappers.HumanRendering(framed())

    try:
        with drawing.opengl_for(example, mode):
            if file is None:
                return Showing(play_trial(agent, windowed, trial, 1), None)
            with recording(file, fps) as add:
                played = play_trial(agent, lambda: _Filmed(framed(), add), trial, 1)
        return Showing(played, lasting(file))
    except gym.error.DependencyNotInstalled:
        raise missing_extra("drawing this environment", "video") from None


class _Filmed(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: Env, add: Callable[[Array], None]) -> None:
        super().__init__(env)
        self._add, self._frames = add, 0

    def reset(self, **kwargs: Any) -> Any:
        return self._film(self.env.reset(**kwargs))

    def step(self, action: Any) -> Any:
        return self._film(self.env.step(action))

    def _film(self, result: Any) -> Any:
        self._frames += 1
        if self._frames > _MAX_FRAMES:
            raise InputError(f"a recording has at most {_MAX_FRAMES:,} frames; ask for fewer")
        self._add(np.asarray(self.env.render()))
        return result
