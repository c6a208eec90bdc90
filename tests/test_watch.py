"""`watch` gives a picture of whatever an environment can draw, or says why not."""

import os
from types import SimpleNamespace

import av
import gymnasium as gym
import numpy as np
import pygame
import pytest

import pglab
from agents import InputError
from pglab.analysis import drawing
from tests.helpers import small

ORANGE = (255, 128, 0)


class Painted(gym.Env):
    metadata = {"render_modes": ["rgb_array"]}
    observation_space, action_space = gym.spaces.Box(-1, 1, (1,)), gym.spaces.Discrete(2)

    def __init__(self, *pictures, render_mode=None):
        self.pictures, self.render_mode, self.steps = pictures, render_mode, 0

    def reset(self, *, seed=None, options=None):
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.steps += 1
        return np.zeros(1, np.float32), 0.0, self.steps == 2, False, {}

    def render(self):
        picture = self.pictures[self.steps % len(self.pictures)]
        return picture if self.render_mode == "rgb_array" else None


@pytest.fixture(scope="module")
def agent():
    return small("a2c", Painted())


def plain(height, width, colour=ORANGE, dtype=np.uint8):
    return np.full((height, width, *np.shape(colour)), colour, dtype)


def frames(file):
    with av.open(file) as video:
        return np.array([frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)])


@pytest.mark.parametrize("name", ["film.gif", "film.mp4"])
@pytest.mark.parametrize(
    ("pictures", "colour"),
    [
        ([plain(31, 45)], ORANGE),
        ([plain(1, 1)], ORANGE),
        ([plain(9, 7, 100)], 100),
        ([plain(9, 7, [100])], 100),
        ([plain(8, 8, (*ORANGE, 255))], ORANGE),
        ([plain(8, 8, (0, 0, 0, 0))], 255),
        ([plain(8, 8, (1, 0.5, 0), float)], ORANGE),
        ([plain(8, 8, dtype=int)[::-1]], ORANGE),
        ([plain(8, 8), plain(21, 13)], ORANGE),
    ],
    ids=["odd", "tiny", "grey", "one channel", "rgba", "clear", "floats", "integers", "growing"],
)
def test_any_picture_is_recorded(pictures, colour, name, agent, tmp_path):
    pglab.watch(agent, lambda **mode: Painted(*pictures, **mode), out=tmp_path / name)
    film = frames(tmp_path / name)
    size = [side + side % 2 * name.endswith("mp4") for side in pictures[0].shape[:2]]
    assert film.shape == (3, *size, 3)
    assert np.abs(film.astype(int) - colour).max() < 8


MAKERS = {
    "takes the mode": lambda render_mode=None: Painted(plain(5, 7), render_mode=render_mode),
    "sets the mode": lambda: Painted(plain(5, 7), render_mode="rgb_array"),
    "takes no mode": lambda: Painted(plain(5, 7)),
    "drops the mode": lambda **_: Painted(plain(5, 7)),
}


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_a_functions_frames_are_shown_in_a_window_or_recorded(make, agent, tmp_path, monkeypatch):
    shown = []

    def flip():
        shown.append(pygame.surfarray.array3d(pygame.display.get_surface()))

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pygame.display, "flip", flip)
    monkeypatch.setattr("pglab.analysis.watching.has_screen", lambda: True)
    assert pglab.watch(agent, make).file is None
    assert np.shape(shown) == (3, 7, 5, 3)
    assert (np.array(shown) == ORANGE).all()
    monkeypatch.setattr("pglab.analysis.watching.has_screen", lambda: False)
    assert frames(pglab.watch(agent, make).file).shape == (3, 5, 7, 3)


@pytest.mark.parametrize("picture", [None, "text", np.zeros((3, 8, 8)), np.zeros((0, 8, 3))])
def test_what_is_no_picture_is_refused(picture, agent, tmp_path):
    with pytest.raises(InputError, match=r"render\(\) should give pixels"):
        pglab.watch(agent, lambda: Painted(picture), out=tmp_path / "film.gif")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("installed", [["egl", "osmesa"], ["osmesa"], []])
def test_with_no_screen_mujoco_gets_an_opengl_or_says_what_to_install(
    installed, agent, tmp_path, monkeypatch
):
    used = []

    class Simulated(Painted):
        mujoco_renderer = SimpleNamespace()

        def render(self):
            used.append(os.environ["MUJOCO_GL"])
            return plain(4, 4)

    for name in "MUJOCO_GL", "DISPLAY", "WAYLAND_DISPLAY":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(drawing, "_can_draw", installed.__contains__)
    if installed:
        pglab.watch(agent, Simulated, out=tmp_path / "film.gif")
        assert used == installed[:1] * 3
    else:
        with pytest.raises(InputError, match="install EGL or OSMesa"):
            pglab.watch(agent, Simulated, out=tmp_path / "film.gif")
    assert "MUJOCO_GL" not in os.environ
