"""What the notebooks need that is no algorithm. Only `pglab.course.tabular` loads TensorFlow."""

from pglab.analysis.plots import COLOURS, INK
from pglab.course.agent_check import check_agent
from pglab.course.checking import check
from pglab.course.diagrams import draw_actor_critic, draw_interaction, draw_mdp, draw_workers
from pglab.course.display import animation, source, table
from pglab.course.figures import band, bars, dots, legend_below, panels, returns_by_step, use_style
from pglab.course.pictures import draw_acrobot, draw_lake

BLUE, ORANGE, GREEN, PINK, YELLOW, SKY, BLACK, GREY = COLOURS

__all__ = [
    "BLACK",
    "BLUE",
    "COLOURS",
    "GREEN",
    "GREY",
    "INK",
    "ORANGE",
    "PINK",
    "SKY",
    "YELLOW",
    "animation",
    "band",
    "bars",
    "check",
    "check_agent",
    "dots",
    "draw_acrobot",
    "draw_actor_critic",
    "draw_interaction",
    "draw_lake",
    "draw_mdp",
    "draw_workers",
    "legend_below",
    "panels",
    "returns_by_step",
    "source",
    "table",
    "use_style",
]
