"""What the presets learn from a given number of steps of Gymnasium's own environments."""

from typing import Any

import pglab
from benchmarks.scores import SEEDS, ZOO, against, measure, with_error
from benchmarks.tools import publish
from pglab.envs import PORTS
from pglab.text import text_table

AGENTS = ["trpo", "ppo-clip", "a2c"]
# Earlier presets fell short on seeds 0 to 4 of these, and were changed, so they take the next five.
FIRST_SEED = dict.fromkeys(
    [("ppo-clip", "Pendulum-v1"), ("a2c", "Acrobot-v1"), ("a2c", "Pendulum-v1")], 5
)


def within(budget: int, agent: str, env: str) -> dict[str, Any]:
    """A study of as many whole updates as fit in `budget` steps."""
    n_steps, envs = pglab.plan(agent, env, loop="vector", steps=budget).agent_settings().batch
    options = {"loop": "vector", "steps": budget - budget % ((n_steps or 1) * envs)}
    job = {"agent": agent, "env": env, "preset": "tuned", "options": options}
    seed = FIRST_SEED.get((agent, env), 0)
    return job | {"seed": seed, "seeds": SEEDS, "episodes": 100, "actions": ["greedy"]}


def samples(halve_from: int = 500_000, reuse: bool = False) -> None:
    """Train A2C, PPO and TRPO on the vector loop, within the RL Zoo's steps.

    Args:
        halve_from: A row to which the Zoo gave this many steps or more gets half of them.
            If it falls short, it is run again with all.
        reuse: Keep the studies that have been run with the same settings.
    """
    cells: list[Any] = [
        (agent, env, *zoo) for agent in AGENTS for env, zoo in zip(PORTS, ZOO[agent], strict=True)
    ]
    shares = [2 if _number(budget) >= halve_from else 1 for *_, budget in cells]
    jobs = [
        within(_number(budget) // share, agent, env)
        for (agent, env, _, budget), share in zip(cells, shares, strict=True)
    ]
    rows = []
    for result, share, cell in zip(measure(jobs, reuse), shares, cells, strict=True):
        agent, env, score, budget = cell
        tries = [result]
        if share > 1 and against(result["greedy"], score) == "**no**":
            tries += measure([within(_number(budget), agent, env)], reuse)
        for one in tries:
            greedy = one["greedy"]
            row = [agent, env, f"{one['steps']:,}", with_error(greedy), f"{min(greedy):.1f}"]
            rows.append([*row, f"{score} ({budget})", against(greedy, score)])
    header = ["agent", "task", "steps", "greedy", "worst", "the Zoo", "matched"]
    publish("samples", text_table(header, rows))


def _number(budget: str) -> int:
    return int(budget.replace("k", "000").replace("M", "000000"))
