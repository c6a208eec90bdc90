"""`watch`: an agent's episodes, in a window or as a GIF or an MP4."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np

from agents.errors import InputError
from agents.experience.spaces import Array
from agents.storage.archive import StrPath, replacing
from pglab.analysis.evaluation import Evaluation, Trial, agent_and_env, play_trial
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
) -> Showing:
    """Show a run's latest agent, or an agent, playing.

    With `out`, which ends in .gif or .mp4, it records instead of opening a window. With no screen,
    it records a GIF in the run's folder. A function given as `env` must take or set `render_mode`.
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

    agent, make_env, trial = agent_and_env(source, env, {}, trial)
    mode = "human" if file is None else "rgb_array"
    with closing(make_env()) as example:
        if mode not in (modes := example.metadata.get("render_modes", [])) and (
            "rgb_array" not in modes  # Gymnasium can show such frames in a window itself
        ):
            raise InputError(f"the environment cannot draw itself: it has no render mode {mode!r}")
        # A function may have made it ready to draw, and then need not take `render_mode`.
        drawing = {} if example.render_mode == mode else {"render_mode": mode}
        fps = example.metadata.get("render_fps") or 30
    try:
        if file is None:
            return Showing(play_trial(agent, lambda: make_env(**drawing), trial, 1), None)
        with _video(file, fps) as add:
            played = play_trial(agent, lambda: _Filmed(make_env(**drawing), add), trial, 1)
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


def _with_palette(pixels: Array) -> tuple[Array, Array]:
    """A frame as indices into its own 256 colours, each as (alpha, red, green, blue)."""
    from PIL import Image

    image = Image.fromarray(pixels).quantize(method=Image.Quantize.FASTOCTREE)
    colours = np.reshape(image.getpalette() or [], (-1, 3))
    palette = np.full((256, 4), 255, np.uint8)
    palette[: len(colours), 1:] = colours
    return np.asarray(image), palette


@contextmanager
def _video(path: Path, fps: float) -> Iterator[Callable[[Array], None]]:
    """Yields a function that adds a frame. Frames are encoded as they come, so none are kept."""
    import av

    gif = path.suffix.lower() == ".gif"
    with (
        replacing(path) as temporary,
        av.open(temporary.absolute(), "w") as container,
    ):
        # Viewers slow a GIF down to 10 frames a second if it asks for more than 50.
        rate = max(1, round(min(fps, 50) if gif else fps))
        stream: Any = container.add_stream("gif" if gif else "libx264", rate=rate)
        stream.codec_context.pix_fmt = "pal8" if gif else "yuv420p"

        def add(pixels: Array) -> None:
            if not stream.codec_context.is_open:  # H.264 takes only even sizes
                codec = stream.codec_context
                codec.height, codec.width = (size + size % 2 for size in pixels.shape[:2])
            form: Any = (_with_palette(pixels), "pal8") if gif else (pixels, "rgb24")
            container.mux(stream.encode(av.VideoFrame.from_ndarray(*form)))

        yield add
        container.mux(stream.encode())
