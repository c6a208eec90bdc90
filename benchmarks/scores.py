"""The scoreboard: each agent's presets on seeds that were not tuned on, beside published scores."""

import hashlib
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import Queue
from statistics import fmean
from types import SimpleNamespace
from typing import Any

import gymnasium as gym
from scipy import stats

import pglab
from benchmarks.tools import SCRATCH, publish, work
from pglab.catalogue import AGENTS
from pglab.envs import PORTS
from pglab.reproduction import BOOK, CHAPTER
from pglab.text import text_table
from play import play_qlearning

SEEDS = 5
# The seeds below these had a say in the presets, so scoring starts past them.
FIRST_SEED = {
    ("a2c", "CartPole-v1"): 5,
    ("a2c", "MountainCar-v0"): 10,
    ("ppo-clip", "Pendulum-v1"): 5,
    ("ddpg", "Pendulum-v1"): 5,
}

POLICY_GRADIENTS = ["reinforce", "ac", "a2c", "ppo", "ppo-clip", "npg", "trpo"]
# The others are scored where they have a preset, and A3C where a seed takes under a minute.
SCORED_ON = {
    "a3c": ["Acrobot-v1", "CartPole-v1"],
    "dqn": ["Acrobot-v1", "CartPole-v1"],
    "ddpg": ["Pendulum-v1"],
    "sac": ["Acrobot-v1", "Pendulum-v1"],
    "fvi": ["Acrobot-v1"],
    "gps": ["Pendulum-v1"],
    "beam": ["Acrobot-v1"],
}

# RL Baselines3 Zoo's benchmark table: one greedy run each, as (score, steps).
_PPO = [(-73.5, "1M"), (500, "100k"), (-110.4, "1M"), (88.3, "20k"), (-172.2, "100k")]
ZOO: dict[str, list[Any]] = {
    "a2c": [(-83.4, "500k"), (500, "500k"), (-111.3, "1M"), (91.2, "100k"), (-163.0, "1M")],
    "ppo": _PPO,
    "ppo-clip": _PPO,
    "trpo": [(-83.1, "100k"), (500, "100k"), (-107.3, "100k"), (92.5, "50k"), (-174.6, "100k")],
    "dqn": [(-76.6, "100k"), (500, "50k"), None, None, None],
    "ddpg": [None, None, None, None, (-152.1, "20k")],
    "sac": [None, None, None, None, (-157.0, "20k")],
}
# The highest published score that could be checked on each task, by any algorithm. All are greedy.
BEST = {
    "Acrobot-v1": (-69.1, "the Zoo's QR-DQN, 100k"),
    "CartPole-v1": (500, "the Zoo's PPO, 100k"),
    "MountainCar-v0": (-107.3, "the Zoo's TRPO, 100k"),
    "MountainCarContinuous-v0": (92.5, "the Zoo's TRPO, 50k"),
    "Pendulum-v1": (-152.1, "the Zoo's DDPG, 20k"),
}


def measure(jobs: list[dict[str, Any]], reuse: bool) -> list[dict[str, Any]]:
    """Run studies side by side, one to a core. With `reuse`, an unchanged one is not run again."""
    cores: Queue[int] = Queue()
    for core in range(len(os.sched_getaffinity(0))):
        cores.put(core)
    SCRATCH.mkdir(parents=True, exist_ok=True)

    def run(job: dict[str, Any]) -> dict[str, Any]:
        config = pglab.plan(
            job["agent"], job["env"], preset=job["preset"], **job.get("options", {})
        )
        key = hashlib.sha256(f"{job}{config.identity()}{config.length}".encode()).hexdigest()
        file = (
            SCRATCH / f"{job['agent']}-{Path(job['env'].rpartition(':')[2]).name}-{key[:12]}.json"
        )
        if not (reuse and file.exists()):
            core = cores.get()
            try:
                file.write_text(json.dumps(work("score", job, core=core)))
            finally:
                cores.put(core)
        return {**job, **json.loads(file.read_text()), "steps": config.steps}

    with ThreadPoolExecutor(cores.qsize()) as threads:
        return list(threads.map(run, jobs))


def each_seed(job: dict[str, Any], first: int, count: int) -> list[dict[str, Any]]:
    """A job for each seed, so that the cores share them out and `reuse` can add to them."""
    return [job | {"seed": first + i, "seeds": 1} for i in range(count)]


def _seeds(result: dict[str, Any]) -> str:
    return f"{result['seed']} to {result['seed'] + result['seeds'] - 1}"


def with_error(scores: list[float], digits: int = 1) -> str:
    return f"{fmean(scores):,.{digits}f} ± {stats.sem(scores):.{digits}f}"


def against(scores: list[float], target: float) -> str:
    if fmean(scores) >= target:
        return "yes"
    is_near = len(scores) > 1 and fmean(scores) + stats.sem(scores) > target - 1e-9
    return "**no**" + ", within the error" * bool(is_near)


def against_best(result: dict[str, Any]) -> list[str]:
    score, source = BEST[result["env"]]
    return [f"{score:,} ({source})", against(result["greedy"], score)]


def scores(reuse: bool = False) -> None:
    """Train every agent's tuned preset on each ported task, and score it on Gymnasium."""
    jobs = [
        {
            "agent": agent,
            "env": env,
            "preset": "tuned",
            "seed": FIRST_SEED.get((agent, env), 0),
            "seeds": SEEDS,
            "episodes": 100,
            "actions": ["greedy", "sampled"] if env == "Acrobot-v1" else ["greedy"],
        }
        for env in PORTS
        for agent in [*POLICY_GRADIENTS, *SCORED_ON]
        if env in SCORED_ON.get(agent, PORTS)
    ]
    results, tables = measure(jobs, reuse), []
    for column, env in enumerate(PORTS):
        header = ["agent", "seeds", "steps", "seconds", "greedy", "worst"]
        header += ["best published", "matched", "the Zoo, same algorithm", "matched"]
        rows = []
        for result in (result for result in results if result["env"] == env):
            greedy, zoo = result["greedy"], ZOO.get(result["agent"])
            row = [
                result["agent"]
                + ", which knows the dynamics"
                * ("model" in AGENTS[result["agent"]].settings_class.model_fields),
                _seeds(result),
                f"{result['steps']:,}" if result["steps"] else "none",
                f"{max(result['run_seconds']):.0f}",
            ]
            row += [with_error(greedy), f"{min(greedy):.1f}", *against_best(result), "", ""]
            if zoo and zoo[column]:
                row[-2:] = "{} ({})".format(*zoo[column]), against(greedy, zoo[column][0])
            if "sampled" in result:
                row += [with_error(result["sampled"]), against(result["sampled"], CHAPTER)]
            rows.append(row)
        header += ["sampled", f"beats {CHAPTER}"] if len(rows[0]) > len(header) else []
        tables += [f"### {env}", text_table(header, rows)]
    tables.insert(
        2, text_table(["for comparison", "steps", "seeds", "actions", "score"], _others())
    )
    publish("scores", *tables)


def _others() -> list[list[str]]:
    """The Acrobot scores that this project's stand beside."""
    env, returns = gym.make("Acrobot-v1"), []
    env.action_space.seed(0)
    for seed in range(100):
        returns.append(
            play_qlearning(
                env, SimpleNamespace(decide=lambda _: env.action_space.sample()), seed=seed
            )
        )
    return [
        ["a random policy", "0", "", "sampled", with_error(returns)],
        ["the book's A2C", "100 episodes", "1", "sampled", str(BOOK)],
        ["the chapter's A2C", "100 episodes", "1", "sampled", str(CHAPTER)],
        ["CleanRL's PPO", "500k", "", "sampled", "-86.4"],
        ["the book's SAC", "", "1", "", "-85.1"],
    ]


def record(reuse: bool = False) -> None:
    """Train the record preset on Acrobot-v1."""
    job: dict[str, Any] = {"agent": "ppo-clip", "env": "Acrobot-v1", "preset": "record"}
    job |= {"episodes": 1000, "actions": ["greedy", "sampled"]}
    each = measure(each_seed(job, 5, SEEDS), reuse)  # the seeds below had a say in the preset
    result: dict[str, Any] = each[0] | {"seeds": SEEDS}
    result |= {key: [one[key][0] for one in each] for key in ("run_seconds", *job["actions"])}
    row = [f"{result['steps']:,}", _seeds(result), f"{max(result['run_seconds']):.0f}"]
    row += [with_error(result["greedy"]), f"{min(result['greedy']):.1f}"]
    row += [with_error(result["sampled"]), *against_best(result)]
    header = ["steps", "seeds", "seconds", "greedy", "worst", "sampled"]
    header += ["best published", "matched"]
    publish("record", text_table(header, [row]))
