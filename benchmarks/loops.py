"""Every agent on every loop, at a size that nothing was tuned for."""

from collections.abc import Iterator
from typing import Any

from benchmarks.tools import publish, sustained, work
from pglab.catalogue import AGENTS
from pglab.envs import PORTS
from pglab.runs.config import resolve
from pglab.text import text_table

# The steps of a first try, which shows how long a run must be to be timed.
STEPS = {"play": 12_000, "vector": 40_000, "compiled": 400_000}
TASKS = {"ddpg": "Pendulum-v1", "sac": "Pendulum-v1", "gps": "Pendulum-v1"}
# These do far more work for each step, so their runs are shorter.
HEAVY = {"dqn": 4, "ddpg": 4, "sac": 4, "gps": 10}


def jobs() -> Iterator[tuple[dict[str, Any], list[str]]]:
    """Each agent's tuned settings, with other networks and 12 environments, and its loops."""
    for agent, entry in AGENTS.items():
        kind = entry.settings_class
        if agent == "beam":  # it takes no steps to learn
            continue
        env = "FrozenLake-v1" if kind.observation_kinds else TASKS.get(agent, "CartPole-v1")
        batch = {"a3c": {}, "reinforce": {"episodes_per_update": 12}}.get(agent, {"envs": 12})
        networks = {"actor_kwargs", "critic_kwargs"} - set(kind.unused)
        job: dict[str, Any] = {"agent": agent, "env": env, "seed": 0, "test": 0}
        job["settings"] = {name: {"hidden_sizes": [48, 24]} for name in networks} | batch
        yield job, [x for x in STEPS if x in entry.loops and (env in PORTS or x != "compiled")]


def on_loop(job: dict[str, Any], loop: str) -> dict[str, Any]:
    """The job on that loop, with a rollout that stays the same however long it is timed for."""
    # A preset fits its rollouts to the run's steps, unless it is told their length.
    usual = resolve({key: job[key] for key in ("agent", "env", "settings")} | {"loop": loop})
    rollout = {"n_steps": n} if (n := usual.settings.get("n_steps")) else {}
    return job | {"loop": loop, "settings": job["settings"] | rollout}


def loops() -> None:
    """Time each agent's tuned settings, with other networks and 12 environments."""
    rows = []
    for job, its_loops in jobs():
        rates = [f"{_rate(job, loop):,.0f}" if loop in its_loops else "" for loop in STEPS]
        rows.append([job["agent"], job["env"], *rates])
    publish("loops", text_table(["agent", "task", *(f"{loop}, steps/s" for loop in STEPS)], rows))


def _rate(job: dict[str, Any], loop: str) -> float:
    def run(steps: int) -> dict[str, Any]:
        return work("ours", on_loop(job, loop) | {"steps": steps})

    steps = STEPS[loop] // HEAVY.get(job["agent"], 1)
    return float(sustained(run, run(steps), steps)[0]["rate"])
