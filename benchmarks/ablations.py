"""What each technique is worth: a preset with it, and without it."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from benchmarks.scores import SEEDS, with_error
from benchmarks.tools import publish, work
from pglab.text import text_table

_OF_PPO = ["independent noise", "fresh advantages", "a real shuffle", "layer normalisation"]
# (agent, task, steps, preset, seeds, the changes that are tried one at a time)
STUDIES = [
    ("ppo-clip", "MountainCarContinuous-v0", 20_000, "tuned", SEEDS, _OF_PPO),
    ("ppo-clip", "MountainCar-v0", 100_000, "tuned", SEEDS, _OF_PPO),
    ("ppo-clip", "Acrobot-v1", 50_000, "tuned", SEEDS, _OF_PPO),
    ("ddpg", "Pendulum-v1", 5000, "tuned", SEEDS, ["a uniform warm-up"]),
    ("sac", "Pendulum-v1", 5000, "tuned", SEEDS, ["a uniform warm-up"]),
    ("ppo-clip", "HalfCheetah-v5", 200_000, "mujoco", 3, ["stale advantages"]),
]


def _rows(study: tuple[Any, ...]) -> list[list[str]]:
    job = dict(zip(["agent", "env", "steps", "preset", "seeds", "changes"], study, strict=True))
    scores = work("ablated", job)["scores"]
    size = [job["agent"], job["env"], f"{job['steps']:,}", str(job["seeds"])]
    return [[*size, change, with_error(s), f"{min(s):.1f}"] for change, s in scores.items()]


def ablations() -> None:
    """Make one change at a time to a preset, on a budget that is too short to hide it."""
    with ThreadPoolExecutor(2) as threads:
        rows = [row for some in threads.map(_rows, STUDIES) for row in some]
    header = ["agent", "task", "steps", "seeds", "change", "greedy", "worst"]
    publish("ablations", text_table(header, rows))
