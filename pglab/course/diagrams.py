"""Boxes and arrows: the agents' parts, and small MDPs as graphs."""

from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Circle, FancyArrowPatch
from matplotlib.path import Path

from agents.experience.spaces import Array
from pglab.analysis.plots import BLUE, COLOURS, INK, ORANGE
from pglab.course.figures import panels
from pglab.mdp import MDP

_GREEN = COLOURS[2]
_RADIUS = 0.42
Point = tuple[float, float]


def _canvas(x: Point, y: Point, inches: float = 7.0) -> Axes:
    axes: Axes = panels()
    figure: Any = axes.figure
    figure.set_size_inches(inches, inches * (y[1] - y[0]) / (x[1] - x[0]))
    axes.set(xlim=x, ylim=y, aspect="equal")
    axes.set_axis_off()
    return axes


def _box(axes: Axes, at: Point, text: str, colour: str) -> None:
    style = {"boxstyle": "round,pad=0.7", "facecolor": to_rgba(colour, 0.15), "edgecolor": colour}
    axes.text(*at, text, ha="center", va="center", color=INK, bbox=style)


def _arrow(axes: Axes, points: Any, colour: str = INK, label: str = "", where: float = 0.5) -> None:
    """A cubic Bezier curve through its four `points`, or a straight line between two."""
    points = np.linspace(points[0], points[1], 4) if len(points) == 2 else np.array(points)
    path = Path(points, [Path.MOVETO, *[Path.CURVE4] * 3])
    style = {"arrowstyle": "-|>", "mutation_scale": 13, "linewidth": 1.3}
    axes.add_patch(FancyArrowPatch(path=path, color=colour, **style))  # type: ignore[arg-type]
    if label:
        t = where
        x, y = [(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3] @ points
        patch = {"facecolor": "white", "linewidth": 0, "pad": 1}
        axes.text(x, y, label, ha="center", va="center", color=colour, size=9, bbox=patch)


def draw_interaction() -> None:
    """The agent and its environment."""
    axes = _canvas((0, 10), (-1.5, 1.5))
    _box(axes, (2, 0), "Agent\n$\\pi(a \\mid s)$", BLUE)
    _box(axes, (8, 0), "Environment\n$p(s' \\mid s, a)$", _GREEN)
    _arrow(axes, [(2.5, 0.55), (4, 1.3), (6, 1.3), (7.5, 0.55)], label="action $a$")
    _arrow(
        axes,
        [(7.5, -0.55), (6, -1.3), (4, -1.3), (2.5, -0.55)],
        label="reward $r$, next state $s'$",
    )


def draw_actor_critic() -> None:
    """The actor, its critic, and what passes between them."""
    axes = _canvas((0, 10), (-2.3, 2.3))
    _box(axes, (2, 1.4), "Actor\n$\\pi(a \\mid s; \\theta)$", BLUE)
    _box(axes, (2, -1.4), "Critic\n$Q(s, a; \\omega)$, $V(s; \\omega)$", ORANGE)
    _box(axes, (8.4, 0), "Environment", _GREEN)
    _arrow(axes, [(2.9, 1.7), (6, 1.9), (8.2, 1.8), (8.4, 0.4)], label="action $a$", where=0.35)
    _arrow(axes, [(7.5, 0.15), (2.9, 1.15)], label="state $s$")
    _arrow(axes, [(7.5, -0.15), (3.25, -1.3)], label="state $s$, reward $r$")
    _arrow(axes, [(2.45, 0.85), (2.45, -0.85)], label="action $a$", where=0.65)
    _arrow(axes, [(1.55, -0.85), (1.55, 0.85)], ORANGE, "score $Q - V$", where=0.6)


def draw_workers(count: int = 3) -> None:
    """A3C's global network, and its workers."""
    axes = _canvas((0, 10), (-2.5, 2.4))
    _box(axes, (5, 1.75), "Global network\n$\\theta \\leftarrow \\theta + \\eta \\nabla$", ORANGE)
    for i, x in enumerate(np.linspace(1.5, 8.5, count).tolist()):
        top = 5 + (x - 5) / 3.5
        _box(axes, (x, -0.7), f"Worker {i + 1}", BLUE)
        _box(axes, (x, -2.05), "Its own environment", _GREEN)
        _arrow(axes, [(top - 0.25, 1.2), (x - 0.45, -0.3)], ORANGE, "copy $\\theta$", where=0.7)
        _arrow(axes, [(x + 0.45, -0.3), (top + 0.25, 1.2)], BLUE, "push $\\nabla$", where=0.6)
        _arrow(axes, [(x - 0.2, -1.07), (x - 0.2, -1.68)])
        _arrow(axes, [(x + 0.2, -1.68), (x + 0.2, -1.07)])


def draw_mdp(mdp: MDP) -> None:
    """Each state with its actions' rewards, and an arrow for each outcome. A square is an ending.

    An arrow has its action's colour, and shows its chance unless that is 1.
    """
    places, in_a_row = _places(mdp)
    low, high = places.min(axis=0) - [1.3, 1.3], places.max(axis=0) + np.array([1.3, 1.3])
    axes = _canvas((low[0], high[0]), (low[1], high[1]), min(10.0, high[0] - low[0]))
    for s, (x, y) in enumerate(places):
        axes.add_patch(Circle((x, y), _RADIUS, facecolor="#f4f4f4", edgecolor=INK))
        name = mdp.state_names[s] if mdp.state_names else str(s)
        axes.text(x, y + 0.12, name, ha="center", va="center", color=INK)
        for a, reward in enumerate(mdp.rewards[s]):
            across = x + 0.34 * (a - (mdp.actions - 1) / 2)
            style: dict[str, Any] = {"color": COLOURS[a], "weight": "bold"}
            axes.text(across, y - 0.14, f"{reward:zg}", ha="center", va="center", **style)
    for s, a, to in np.argwhere(mdp.outcomes):
        chance, side = mdp.outcomes[s, a, to], 1 - 2 * (a % 2)  # the first action keeps to the top
        if to == mdp.states:
            outwards = -1 if in_a_row and s == 0 else 1
            heading = _towards(0.6 * side * (not in_a_row)) * [outwards, 1]
            points = [places[s] + _RADIUS * heading, places[s] + 1.05 * heading]
            axes.plot(*places[s] + 1.1 * heading, "s", color=INK, ms=6)
        else:
            points = _curve(places[s], places[to], side, in_a_row)
        label = f"{chance:.2g}" * bool(chance < 0.995)
        _arrow(axes, points, COLOURS[a], label, 0.5 if in_a_row or to == mdp.states else 0.28)
    for a in range(mdp.actions):
        axes.plot([], [], color=COLOURS[a], label=mdp.action_names[a] if mdp.action_names else a)
    axes.figure.legend(loc="outside lower center", ncols=mdp.actions)


def _towards(angle: float) -> Array:
    return np.array([np.cos(angle), np.sin(angle)])


def _curve(start: Array, end: Array, side: int, in_a_row: bool) -> list[Array]:
    """From the rim of one state to that of another, or of itself."""
    gap = end - start
    if not gap.any():
        out, back, reach = side * 2.0, side * 1.15, 0.75
    else:
        heading, distance = float(np.arctan2(gap[1], gap[0])), float(np.hypot(*gap))
        # In a row, an arrow bends further if it goes backwards or passes over a state.
        bend = 0.22 + in_a_row * (0.33 * (gap[0] < 0) + 0.5 * (distance > 4))
        bend *= side * np.sign(gap[0])
        out, back, reach = heading + bend, heading + np.pi - bend, min(distance / 4, 1.2)
    first, last = start + _RADIUS * _towards(out), end + _RADIUS * _towards(back)
    return [first, first + reach * _towards(out), last + reach * _towards(back), last]


def _places(mdp: MDP) -> tuple[Array, bool]:
    """Columns in the order of time or, if a state can come again, one row."""
    leads = mdp.transitions.sum(axis=1)
    sorter = TopologicalSorter({s: np.flatnonzero(leads[:, s]).tolist() for s in range(mdp.states)})
    places = np.zeros((mdp.states, 2))
    try:
        sorter.prepare()
    except CycleError:
        places[:, 0] = np.arange(mdp.states) * (2.6 if mdp.states <= 4 else 1.4)
        return places, True
    column = 0
    while ready := sorted(sorter.get_ready()):
        for row, s in enumerate(ready):
            places[s] = 3.2 * column, 2.2 * ((len(ready) - 1) / 2 - row)
        sorter.done(*ready)
        column += 1
    return places, False
