"""Drawings of the two environments that the notebooks look inside."""

from typing import Any

import gymnasium as gym
import numpy as np
from matplotlib.axes import Axes

from agents.experience.spaces import Array
from pglab.analysis.plots import BLUE, INK, ORANGE

_ARROWS = "←↓→↑"  # FrozenLake's actions, in order


def draw_lake(axes: Axes, env: gym.Env[Any, Any], values: Array, policy: Array) -> None:
    """FrozenLake's map, with each cell's value and the actions that the policy favours there."""
    task: Any = env.unwrapped
    axes.imshow(values.reshape(task.desc.shape), cmap="Blues", vmin=0, vmax=1.5)
    for s, (row, column) in enumerate(np.ndindex(task.desc.shape)):
        arrows = "".join(_ARROWS[a] for a in np.flatnonzero(policy[s] == policy[s].max()))
        ends = {b"H": "hole", b"G": "goal"}
        text = ends.get(task.desc[row, column], f"{arrows}\n{values[s]:z.2f}")
        axes.text(column, row, text, ha="center", va="center", color=INK)
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_visible(True)


def draw_acrobot(axes: Axes, observation: Array, alpha: float = 1.0) -> None:
    """Acrobot's two links, under the line that its tip has to cross."""
    shoulder, elbow = np.arctan2(observation[[1, 3]], observation[[0, 2]])
    angles = np.array([shoulder, shoulder + elbow])
    x, y = np.cumsum([0, *np.sin(angles)]), np.cumsum([0, *-np.cos(angles)])
    axes.plot(x, y, "o-", color=BLUE, linewidth=3, ms=4, alpha=alpha)
    axes.axhline(1, color=ORANGE, linewidth=1)
    axes.set(xlim=(-2.1, 2.1), ylim=(-2.1, 2.1), aspect="equal")
    axes.set_axis_off()
