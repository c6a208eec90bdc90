"""Learning from pixels and with memory, on other people's tasks."""

import json
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

from benchmarks.peers import Race
from benchmarks.scores import against, measure, with_error
from benchmarks.tools import PAGE, SCRATCH, publish, timed
from pglab.runs.folder import Run
from pglab.sweeps.space import flat
from pglab.text import text_table

PGLAB = [sys.executable, "-m", "pglab"]
# For each game: how many seeds, and CleanRL's PPO at 10M steps and at 1M, with no sticky actions.
GAMES = {"ALE/Pong-v5": (3, "20.4 (10M); -9 (1M)"), "ALE/Breakout-v5": (1, "415 (10M); 20 (1M)")}


def _networks(actor_rate: float, critic_rate: float, **layers: Any) -> dict[str, Any]:
    rates = {"actor_kwargs": actor_rate, "critic_kwargs": critic_rate}
    return {name: {**layers, "learning_rate": rate} for name, rate in rates.items()}


# Each task's settings beside the tuned preset, and the best published score.
TASKS: dict[str, tuple[dict[str, Any], float, str]] = {
    "benchmarks.grids:MinAtar/Breakout-v0": (
        {"steps": 3_500_000, "envs": 64, "minibatch_size": 512, "epochs": 3}
        | _networks(0.002, 0.002),
        17.5,
        "MinAtar's actor-critic, 5M",
    ),
    "benchmarks.grids:DoorKey-5x5-v0": ({"steps": 99_840}, 0.964, "the Zoo's PPO, 100k"),
    "benchmarks.hidden:BlindCartPole-v1": (
        {"steps": 99_840, "memory": "lstm"},
        500,
        "the Zoo's RecurrentPPO, 100k",
    ),
    "benchmarks.hidden:BlindPendulum-v1": (
        {"steps": 99_840, "memory": "gru", "gamma": 0.95, "gae_lambda": 0.7, "n_steps": 16}
        | {"envs": 32, "epochs": 15, "clip": 0.1, "entropy_bonus": 0.02}
        | _networks(0.0004, 0.003, hidden_sizes=[128, 128], activation="relu"),
        -217.9,
        "the Zoo's RecurrentPPO, 100k",
    ),
    "popgym:popgym-RepeatFirstEasy-v0": (
        {"steps": 600_000, "memory": "gru", "gamma": 0.5, "n_steps": 64, "epochs": 4}
        | {"minibatch_size": 256, "entropy_bonus": 0.03},
        1.0,
        "POPGym's GRU, 15M",
    ),
    "popgym:popgym-RepeatPreviousEasy-v0": (
        {"steps": 250_000, "memory": "gru", "gamma": 0.9, "epochs": 4},
        1.0,
        "POPGym's GRU, 15M",
    ),
}
SEEDS = range(3, 6)  # no setting was chosen after seeing these


def _score(folder: Path, sticky: float) -> float:
    arguments = ["--episodes", 30, "--json", "--env-kwargs", f"repeat_action_probability={sticky}"]
    return float(json.loads(timed([*PGLAB, "evaluate", folder, *arguments]).output)["mean"])


def _game(game: str, seed: int, film: Path | None) -> list[str]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "run")
        arguments = ["--seed", seed, "--env-kwargs", "repeat_action_probability=0"]
        whole = timed([*PGLAB, "train", "ppo-clip", game, "--out", folder, *arguments])
        sizes = f"{Run(folder).position.steps:,}", f"{whole.seconds:.0f}", f"{whole.peak_mb:,.0f}"
        if film:
            recorded = Path(scratch, film.name)
            timed([*PGLAB, "watch", folder, "--out", recorded, "--max-steps", 300])
            shutil.copy(recorded, film)
        return [*sizes, *(f"{_score(folder, sticky):.1f}" for sticky in (0, 0.25))]


def _atari(reuse: bool) -> None:
    SCRATCH.mkdir(parents=True, exist_ok=True)
    rows: list[list[str]] = []
    for game, (seeds, published) in GAMES.items():
        for seed in range(seeds):
            file = SCRATCH / f"{Path(game).name}-{seed}.json"
            if not (reuse and file.exists()):
                film = None if rows else PAGE.with_name("pong.gif")
                file.write_text(json.dumps(_game(game, seed, film)))
            rows.append([game, str(seed), *json.loads(file.read_text()), published])
    header = [
        "game",
        "seed",
        "steps",
        "whole command, s",
        "peak MB",
        "score",
        "with sticky actions",
    ]
    publish("atari", text_table([*header, "CleanRL's PPO"], rows))


def _tasks(reuse: bool) -> None:
    job: dict[str, Any] = {"agent": "ppo-clip", "preset": "tuned", "episodes": 100}
    job |= {"actions": ["greedy", "sampled"], "seed": SEEDS[0], "seeds": len(SEEDS)}
    jobs = [job | {"env": env, "options": options} for env, (options, *_) in TASKS.items()]
    rows = []
    for result, (options, best, source) in zip(measure(jobs, reuse), TASKS.values(), strict=True):
        digits = 3 if abs(best) <= 1 else 1
        given = ", ".join(
            f"{name}={value}" for name, value in flat(options).items() if name != "steps"
        )
        row = [result["env"].rpartition(":")[2], given, f"{SEEDS[0]} to {SEEDS[-1]}"]
        row += [f"{result['steps']:,}", f"{fmean(result['run_seconds']):.0f}"]
        row += [with_error(result[actions], digits) for actions in job["actions"]]
        rows.append([*row, f"{best} ({source})", against(result["greedy"], best)])
    header = ["task", "settings", "seeds", "steps", "seconds", "greedy", "sampled"]
    publish("tasks", text_table([*header, "best published", "matched"], rows))


def _speed(turns: int) -> None:
    job = {
        "agent": "ppo-clip",
        "loop": "vector",
        "test": 0,
        "rate": 0.001,
        "gamma": 0.98,
        "lambda": 0.95,
    }
    memory = job | {"memory": 64, "hidden": [64]}
    races = [
        job | {"env": "ALE/Pong-v5", "hidden": [], "rate": 0.00025, "envs": 8, "n_steps": 128}
        | {"epochs": 4, "minibatch": 256, "steps": 4096},
        memory | {"env": "benchmarks.hidden:BlindCartPole-v1", "envs": 8, "n_steps": 32}
        | {"epochs": 20, "minibatch": 256, "steps": 2048},
        memory | {"env": "benchmarks.hidden:BlindPendulum-v1", "envs": 4, "n_steps": 1024}
        | {"epochs": 10, "minibatch": 128, "steps": 8192},
    ]  # fmt: skip
    rows = []
    for one in races:
        ours, peer = Race("sb3", turns)(one)
        size = "{envs} x {n_steps}, {epochs} epochs of {minibatch}".format(**one)
        rates = (f"{side['rate']:,.0f}" for side in (ours, peer))
        rows.append(
            [str(one["env"]).rpartition(":")[2], size, *rates, f"{ours['rate'] / peer['rate']:.2f}"]
        )
    publish(
        "seeing",
        text_table(["task", "size", "ours, steps/s", "SB3", "ratio"], rows),
        f"Turns for each row: {turns}.",
    )


def _replay() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "run")
        # Memory is what is measured, so it learns only once the buffer is nearly full.
        arguments = ["--steps", 104_000, "--learning-starts", 100_000, "--out", folder]
        filled = timed([*PGLAB, "train", "dqn", "ALE/Pong-v5", *arguments])
        resumed = timed([*PGLAB, "resume", folder, "--steps", 105_000])
        size = (folder / "checkpoint.agent").stat().st_size / 2**20
    publish(
        "frames",
        f"DQN on Pong, with 100,000 steps of 4 x 84 x 84 in its buffer, peaks at "
        f"{filled.peak_mb:,.0f} MB, and at {resumed.peak_mb:,.0f} MB when resumed. "
        f"Its checkpoint is {size:,.0f} MB.",
    )


def perception(
    only: Literal["atari", "tasks", "speed", "replay"] | None = None,
    turns: int = 3,
    reuse: bool = False,
) -> None:
    """Train on Atari, MinAtar, MiniGrid and POPGym, and race SB3 with a CNN and with an LSTM."""
    sections = {
        "atari": lambda: _atari(reuse),
        "tasks": lambda: _tasks(reuse),
        "speed": lambda: _speed(turns),
        "replay": _replay,
    }
    for name, section in sections.items():
        if only in (None, name):
            section()
