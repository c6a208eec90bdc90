"""Scores on Box2D and MuJoCo tasks, which need those two extras."""

from typing import Any

from benchmarks.scores import SEEDS, against, each_seed, measure, with_error
from benchmarks.tools import publish
from pglab.text import text_table

FIRST_SEED = 10  # those below it had a say in earlier presets
EPISODES = 20
# At a million steps, on older versions of the tasks: Tianshou's PPO, and the best on-policy figure.
MUJOCO = {
    "HalfCheetah-v5": (5784, "5,819 (the Zoo's PPO)"),
    "Hopper-v5": (2609, "3,618 (the Zoo's TRPO)"),
    "Walker2d-v5": (3589, "4,933 (the Zoo's TRPO)"),
    "Ant-v5": (3258, "4,982 (the Zoo's TRPO)"),
}
HELD_OUT = {
    "BipedalWalker-v3": "287.9 (the Zoo's PPO, 5M)",
    "LunarLanderContinuous-v3": "270.9 (the Zoo's PPO, 1M)",
    "Reacher-v5": "-4.1 (Tianshou's PPO, 1M)",
    "InvertedDoublePendulum-v5": "9,231 (Tianshou's PPO, 1M)",
    "Swimmer-v5": "366 (the Zoo's TRPO, 1M)",
}


def seeds_of(agent: str, env: str, preset: str, count: int) -> list[dict[str, Any]]:
    job = {"agent": agent, "env": env, "preset": preset, "episodes": EPISODES}
    return each_seed(job | {"actions": ["greedy"]}, FIRST_SEED, count)


def _scores(results: list[dict[str, Any]], agent: str, env: str) -> list[float]:
    return [r["greedy"][0] for r in results if (r["agent"], r["env"]) == (agent, env)]


def _cells(scores: list[float], digits: int = 0) -> list[str]:
    each = ", ".join(f"{score:.{digits}f}" for score in scores)
    return [with_error(scores, digits) if len(scores) > 1 else f"{scores[0]:,.{digits}f}", each]


def mujoco(seeds: int = SEEDS, others: int = SEEDS, reuse: bool = False) -> None:
    """Train the mujoco presets on four tasks. A seed takes one to ten minutes.

    Args:
        seeds: Seeds of clipped PPO.
        others: Seeds of the KL-penalty PPO and of TRPO.
        reuse: Keep the seeds that have been run with the same settings.
    """
    counts = {"ppo-clip": seeds} | dict.fromkeys(["ppo", "trpo"] if others else [], others)
    cells = [(env, agent) for env in MUJOCO for agent in counts]
    jobs = [job for env, agent in cells for job in seeds_of(agent, env, "mujoco", counts[agent])]
    results, rows = measure(jobs, reuse), []
    for env, agent in cells:
        scores, (tianshou, best) = _scores(results, agent, env), MUJOCO[env]
        rows.append([env, agent, *_cells(scores), f"{tianshou:,}", against(scores, tianshou), best])
    header = ["task", "agent", "greedy", "by seed", "Tianshou's PPO", "matched", "best on-policy"]
    publish("mujoco", text_table(header, rows))


def held_out(seeds: int = SEEDS, reuse: bool = False) -> None:
    """Train clipped PPO with its defaults on five tasks that nothing was tuned on."""
    jobs = [job for env in HELD_OUT for job in seeds_of("ppo-clip", env, "tuned", seeds)]
    results = measure(jobs, reuse)
    rows = [
        [env, f"{results[0]['steps']:,}", *_cells(_scores(results, "ppo-clip", env), 1), best]
        for env, best in HELD_OUT.items()
    ]
    publish("held-out", text_table(["task", "steps", "greedy", "by seed", "best published"], rows))
