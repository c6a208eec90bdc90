"""This project against Rejax, SBX and Stable-Baselines3, in turns, at equal settings."""

import subprocess
import sys
from collections.abc import Iterable
from functools import cache
from itertools import product
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any, Literal

from benchmarks.tools import SCRATCH, empty_cache, publish, sustained, work
from pglab.text import text_table

Job = dict[str, Any]
Figures = dict[str, float]

PACKAGES = {
    "rejax_peer": ["rejax==0.1.3", "gymnax==0.0.9", "jax==0.10.2", "flax==0.12.8"],
    "sbx_peer": ["sbx-rl==0.28.0", "torch==2.13.0"],
    "sb3": [
        "stable-baselines3==2.9.*",
        "sb3-contrib",
        "torch==2.13.0",
        "gymnasium[atari,box2d,mujoco]",
        "opencv-python-headless",
    ],
}
# (environments, steps from each, minibatch)
SIZES = [(5, 100, 125), (64, 64, 512), (256, 32, 512), (1024, 32, 2048)]
# (agent, task, environments, gradient steps in an update, batch, units in each layer, steps)
SB3_REPLAY = [
    ("dqn", "Acrobot-v1", 1, 1, 64, 64, 3000),
    ("dqn", "CartPole-v1", 8, 4, 128, 64, 6000),
    ("ddpg", "Pendulum-v1", 1, 1, 128, 64, 2000),
    ("sac", "Pendulum-v1", 1, 1, 128, 64, 1400),
    ("sac", "Pendulum-v1", 4, 4, 256, 256, 800),
]
REJAX_REPLAY = [
    ("dqn", "CartPole-v1", 1, 1, 64, 64, 32_000),
    ("dqn", "Acrobot-v1", 16, 4, 256, 64, 32_000),
    ("sac", "Pendulum-v1", 16, 2, 128, 64, 32_000),
    ("sac", "CartPole-v1", 32, 4, 256, 64, 32_000),
]
TIMES = ["whole process, s", "first update, s", "compiling, s", "score", "peak MB"]
# These depend on a run's length, so they come from the first try, which is the same for both sides.
AT_EQUAL_STEPS = ["seconds", "score", "peak_mb"]


@cache
def interpreter(worker: str) -> object:
    """The Python that runs a worker. A peer is installed on first use, in a place of its own."""
    if worker not in PACKAGES:
        return sys.executable
    folder = SCRATCH / worker
    python, installed = folder / "bin" / "python", Path(folder, "installed")
    if not installed.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *PACKAGES[worker]], check=True)
        installed.touch()
    return python


def _turn(worker: str, job: Job, core: int | None) -> Figures:
    """The job's figures. If it is over too soon to time, the rate is that of a longer run."""

    def run(steps: int) -> Figures:
        return work(worker, job | {"steps": steps}, interpreter(worker), core)

    with empty_cache():  # so that our first run compiles, as the peer's does
        short = run(job["steps"])
        long, steps = sustained(run, short, job["steps"])
    return short | {"rate": long["rate"], "timed": long["timed"], "steps": steps}


class Race:
    """Runs both sides in turns. Each keeps to one core or uses all, whichever it is faster with."""

    def __init__(self, peer: str, turns: int) -> None:
        self._workers, self._turns = ["ours", peer], turns
        self._cores: dict[tuple[str, int], int | None] = {}

    def __call__(self, job: Job, *also: str) -> list[Figures]:
        """The median of each figure: ours, the peer's, and those of the workers in `also`."""
        runs: dict[str, list[Figures]] = {worker: [] for worker in [*self._workers, *also]}
        for seed, worker in product(range(self._turns), runs):
            if runs[worker]:
                first = runs[worker][0]
                longer = job | {"seed": seed, "steps": int(first["steps"])}
                later = _turn(worker, longer, self._cores[worker, job["envs"]])
                runs[worker].append(later | {k: first[k] for k in AT_EQUAL_STEPS if k in first})
            else:
                runs[worker].append(self._first_turn(worker, job | {"seed": seed}))
        print(job["agent"], job["env"], job["envs"], "done", file=sys.stderr)
        return [{name: median(run[name] for run in r) for name in r[0]} for r in runs.values()]

    def _first_turn(self, worker: str, job: Job) -> Figures:
        # The choice of cores is made once for each number of environments.
        key = worker, job["envs"]
        choices = [self._cores[key]] if key in self._cores else [0, None]
        tries = {core: _turn(worker, job, core) for core in choices}
        self._cores[key] = max(tries, key=lambda core: tries[core]["rate"])
        return tries[self._cores[key]]

    def method(self) -> str:
        used = [
            f"{worker} with {envs} environments"
            for (worker, envs), core in self._cores.items()
            if core is None and worker in self._workers
        ]
        faster = ", ".join(used) or "neither side"
        return f"Turns for each row: {self._turns}. Faster on all cores than on one: {faster}."


def _both(ours: Figures, peer: Figures) -> list[str]:
    forms = {"seconds": ".1f", "first": ".1f", "compile": ".1f", "score": ".0f", "peak_mb": ",.0f"}
    return [f"{ours[name]:{form}} / {peer[name]:{form}}" for name, form in forms.items()]


def _rates(*sides: Figures) -> Iterable[str]:
    return (f"{side['rate']:,.0f}" for side in sides)


def rejax_job(env: str, envs: int, n_steps: int, minibatch: int) -> Job:
    job = {"agent": "ppo-clip", "env": env, "loop": "compiled", "steps": 1_000_000}
    job |= {"envs": envs, "n_steps": n_steps, "minibatch": minibatch, "epochs": 2}
    job |= {"hidden": [32, 32], "rate": 0.003, "lambda": 0.95, "test": 32, "greedy": False}
    return job | {"gamma": 0.95 if env == "Pendulum-v1" else 0.99}


def sb3_job(env: str, envs: int, agent: str) -> Job:
    job = {"agent": agent, "env": env, "loop": "vector", "envs": envs, "hidden": [64, 64]}
    job |= {"rate": 0.0005, "gamma": 0.99, "lambda": 0.95, "test": 0, "epochs": 10}
    job |= {"steps": 4096, "minibatch": 64} if envs == 1 else {"steps": 16_384, "minibatch": 256}
    return job | {"n_steps": 5 if agent == "a2c" else 1024 if envs == 1 else 128}


def replay_job(loop: str, size: tuple[str, str, int, int, int, int, int]) -> Job:
    agent, env, envs, gradient_steps, batch, units, steps = size
    job = {"agent": agent, "env": env, "loop": loop, "envs": envs, "steps": steps}
    job |= {"rate": 0.001, "gamma": 0.99, "tau": 0.02, "buffer_size": 50_000, "greedy": False}
    job |= {"gradient_steps": gradient_steps, "batch_size": batch, "hidden": [units] * 2}
    return job | {"learning_starts": 200, "test": 32 * (loop == "compiled")}


def _rejax(turns: int) -> None:
    race, rows, ratios, starts = Race("rejax_peer", turns), [], [], []
    tasks = ["Acrobot-v1", "CartPole-v1", "Pendulum-v1"]
    for env, (envs, n_steps, minibatch) in product(tasks, SIZES):
        ours, peer = race(rejax_job(env, envs, n_steps, minibatch))
        ratios.append(ours["rate"] / peer["rate"])
        starts.append(ours["first"] / peer["first"])
        size = f"{envs} x {n_steps}"
        rows.append([env, size, *_rates(ours, peer), f"{ratios[-1]:.2f}", *_both(ours, peer)])
    publish(
        "rejax",
        text_table(["task", "envs x steps", "ours, steps/s", "Rejax", "ratio", *TIMES], rows),
        f"The ratio's geometric mean is {geometric_mean(ratios):.2f}, and its least is "
        f"{min(ratios):.2f}. The first update comes after {geometric_mean(starts):.2f} of Rejax's "
        f"time, and {max(starts):.2f} at worst. {race.method()}",
    )


def _sb3(turns: int) -> None:
    race, rows = Race("sb3", turns), []
    tasks = ["Acrobot-v1", "LunarLander-v3", "Hopper-v5"]
    for env, envs, agent in product(tasks, [1, 16], ["ppo-clip", "a2c", "trpo"]):
        ours, peer, alone = race(sb3_job(env, envs, agent), "env_alone")
        shares = f"{ours['rate'] / peer['rate']:.2f}", f"{ours['rate'] / alone['rate']:.0%}"
        rows.append([env, str(envs), agent, *_rates(ours, peer), *shares, *_both(ours, peer)])
    header = ["task", "envs", "agent", "ours, steps/s", "SB3", "ratio", "of the environments' rate"]
    publish("sb3", text_table([*header, *TIMES], rows), race.method())


def _replay(turns: int) -> None:
    tables = []
    for peer, name, loop, sizes in (
        ("sb3", "SB3", "vector", SB3_REPLAY),
        ("rejax_peer", "Rejax", "compiled", REJAX_REPLAY),
    ):
        race, rows = Race(peer, turns), []
        for row in sizes:
            agent, env, envs, gradient_steps, batch, units, _ = row
            ours, other = race(replay_job(loop, row))
            size = [str(envs), f"{gradient_steps} x {batch}", str(units)]
            ratio = f"{ours['rate'] / other['rate']:.2f}"
            rows.append([agent, env, *size, *_rates(ours, other), ratio, *_both(ours, other)])
        header = ["agent", "task", "envs", "batches", "units", "ours, steps/s", name, "ratio"]
        tables += [text_table([*header, *TIMES], rows), race.method()]
    publish("replay", *tables)


def _sbx(turns: int) -> None:
    ppo = sb3_job("Acrobot-v1", 16, "ppo-clip") | {"steps": 61_440}
    jobs = {
        "16 x 128, 10 epochs of 256": ppo,
        "1 x 128": replay_job("vector", ("sac", "Pendulum-v1", 1, 1, 128, 64, 4000)),
        "4 x 256": replay_job("vector", ("sac", "Pendulum-v1", 4, 4, 256, 256, 1200)),
    }
    _sizes("sbx", Race("sbx_peer", turns), "SBX", jobs)


def _rejax_other(turns: int) -> None:
    job = rejax_job("Acrobot-v1", 128, 48, 768) | {"hidden": [48, 48], "epochs": 3}
    jobs = {"128 x 48, 3 epochs of 768": job | {"steps": 2_000_000}}
    _sizes("rejax-other", Race("rejax_peer", turns), "Rejax", jobs)


def _sizes(section: str, race: Race, name: str, jobs: dict[str, Job]) -> None:
    rows = []
    for size, job in jobs.items():
        ours, peer = race(job)
        row = [job["agent"], job["env"], size, str(job["hidden"][0]), *_rates(ours, peer)]
        rows.append([*row, f"{ours['rate'] / peer['rate']:.2f}", *_both(ours, peer)])
    header = ["agent", "task", "batches", "units", "ours, steps/s", name, "ratio"]
    publish(section, text_table([*header, *TIMES], rows), race.method())


def _zoo(turns: int) -> None:
    job = {"agent": "ppo-clip", "env": "Acrobot-v1", "test": 100, "greedy": True}
    zoo = {"steps": 1_000_000, "envs": 16, "n_steps": 256, "minibatch": 64, "epochs": 4}
    zoo_job = job | zoo | {"hidden": [64, 64], "rate": 0.0003, "gamma": 0.99, "lambda": 0.94}
    peer = work("sb3", zoo_job | {"seed": 0}, interpreter("sb3"), core=0)
    ours = [work("ours", job | {"seed": seed}) for seed in range(turns)]
    seconds = median(run["seconds"] for run in ours)
    scores = ", ".join(f"{run['score']:.1f}" for run in ours)
    rows = [
        ["ours, `tuned`", f"{seconds:.1f}", scores, f"{max(run['peak_mb'] for run in ours):,.0f}"],
        [
            "SB3, the Zoo's settings",
            f"{peer['seconds']:.1f}",
            f"{peer['score']:.1f}",
            f"{peer['peak_mb']:,.0f}",
        ],
    ]
    publish(
        "zoo",
        text_table(["PPO on Acrobot-v1", "whole process, s", "greedy, by seed", "peak MB"], rows),
        f"Stable-Baselines3 takes {peer['seconds'] / seconds:.1f} times as long.",
    )


def peers(
    only: Literal["rejax", "rejax-other", "sbx", "sb3", "replay", "zoo"] | None = None,
    turns: int = 3,
) -> None:
    """Install Rejax, SBX and Stable-Baselines3, and race them. It takes over an hour."""
    sections = {"rejax": _rejax, "rejax-other": _rejax_other, "sbx": _sbx, "sb3": _sb3}
    for name, section in (sections | {"replay": _replay, "zoo": _zoo}).items():
        if only in (None, name):
            section(turns)
