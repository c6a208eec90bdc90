"""Getting an environment to draw itself, in a window or as RGB frames."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium as gym
import numpy as np

from agents.errors import InputError
from agents.experience.spaces import Array
from pglab.envs.making import Env, EnvMaker
from pglab.runtime import has_screen

WINDOW, FRAMES = "human", "rgb_array"  # Gymnasium's names for the two render modes

_MUJOCO = "mujoco_renderer"  # an attribute of each of Gymnasium's MuJoCo environments
_TRY_OPENGL = "import mujoco; mujoco.Renderer(mujoco.MjModel.from_xml_string('<mujoco/>')).close()"


def render_mode(example: Env, window: bool) -> str:
    """The mode to ask of such an environment. Its frames will do for a window too."""
    modes = [*example.metadata.get("render_modes", []), example.render_mode]
    if window and WINDOW in modes and example.render_mode != FRAMES:
        return WINDOW
    if FRAMES not in modes:
        raise InputError(f"the environment cannot draw itself: it has no render mode {FRAMES!r}")
    return FRAMES


def in_mode(make_env: EnvMaker, mode: str) -> Env:
    """A new environment that draws in that mode."""
    try:
        env: Env = make_env(render_mode=mode)
    except (TypeError, InputError) as error:
        if "render_mode" not in str(error):
            raise
        env = make_env()  # a function that takes no such argument
    if env.render_mode != mode:
        env.unwrapped.render_mode = mode
    return env


class Frames(gym.Wrapper[Any, Any, Any, Any]):
    """Its `render` gives RGB bytes of one size, from grey, RGBA or floating-point pictures too."""

    def __init__(self, env: Env, fps: float) -> None:
        super().__init__(env)
        self.metadata = {"render_modes": [FRAMES], "render_fps": fps}
        self._size: tuple[int, int] | None = None

    def render(self) -> Any:
        from PIL import Image

        image = Image.fromarray(_as_bytes(self.env.render())).convert("RGBA")
        self._size = self._size or image.size
        white = Image.new("RGBA", self._size, "white")
        return np.asarray(Image.alpha_composite(white, image.resize(self._size)).convert("RGB"))


def _as_bytes(picture: Any) -> Array:
    pixels = np.asarray(picture)
    shaped = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] <= 4)
    if not (shaped and pixels.size and pixels.dtype.kind in "biuf"):
        found = f"an array of shape {pixels.shape}" if pixels.ndim else f"{picture!r:.40}"
        raise InputError(
            f"the environment's render() should give pixels of shape (height, width, 3), not "
            f"{found}; a function that makes it should take render_mode and pass it on"
        )
    if pixels.dtype.kind in "bf" and pixels.max() <= 1:
        pixels = pixels * 255.0
    pixels = pixels.clip(0, 255).astype(np.uint8)
    return pixels[..., 0] if pixels.shape[2:] == (1,) else pixels


@contextmanager
def opengl_for(example: Env, mode: str) -> Iterator[None]:
    """On Linux, give MuJoCo an OpenGL that works. Left alone, it tries only a screen's."""
    if sys.platform != "linux" or mode != FRAMES or not hasattr(example.unwrapped, _MUJOCO):
        yield
        return
    chosen = os.environ.get("MUJOCO_GL")
    backends = [chosen] if chosen else ["glfw"] * has_screen() + ["egl", "osmesa"]
    working = next(filter(_can_draw, backends), None)
    if working is None:
        raise InputError(
            f"MuJoCo cannot draw with {' or '.join(backends)}; install EGL or OSMesa "
            "(on Debian or Ubuntu: apt install libegl1 libgl1-mesa-dri, or libosmesa6)"
        )
    os.environ["MUJOCO_GL"] = working
    try:
        yield
    finally:
        if not chosen:
            del os.environ["MUJOCO_GL"]


def _can_draw(backend: str) -> bool:
    # In another process, since one that has tried a backend cannot try a second.
    done = subprocess.run(
        [sys.executable, "-P", "-c", _TRY_OPENGL],
        env=os.environ | {"MUJOCO_GL": backend},
        capture_output=True,
    )
    return done.returncode == 0
