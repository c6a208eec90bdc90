"""From run folders to the groups that `compare` sets side by side, each seed with its score."""

from collections import Counter
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from agents.errors import InputError
from agents.experience.spaces import Array
from agents.storage import archive
from pglab import statistics
from pglab.envs.making import bare_id
from pglab.runs.config import Config
from pglab.runs.folder import CHECKPOINT, Position, Run
from pglab.runs.logs import Table
from pglab.runs.matching import same_task
from pglab.statistics import Interval

MIN_SEEDS = 5
FINAL_SHARE = 0.1


@dataclass(frozen=True)
class Group:
    """The seeds of one experiment."""

    name: str
    env: str | None
    tables: list[Table]  # each seed's episodes
    scores: list[float]
    iqm: float
    interval: Interval | None
    steps: float  # the mean of the seeds'
    seconds: float
    evaluations: list[Table]  # of each seed that was evaluated as it trained
    evaluated_on: str  # the actions, and any held-out task
    best: list[float]  # the score of each seed's best agent, on fresh episodes


@dataclass(frozen=True)
class _Seed:
    table: Table
    score: float
    steps: float
    seconds: float
    unfinished: int  # episodes that count in its score, though they had not ended


def pooled(given: list[Run], notes: list[str]) -> dict[str, list[Run]]:
    """The runs of each experiment, under its folders' names."""
    pools: list[tuple[object, list[Run], dict[int, Run]]] = []
    for source in given:
        config = source.config
        key = config.model_dump(exclude={"seed", "seeds", "checkpoint_every", "task"})
        # Two functions can differ in ways that nothing shows, so their folders are never pooled.
        key["env"] = bare_id(config.env) or source.folder.resolve()
        alike = (p for p in pools if p[0] == key and same_task(p[1][0], source))
        pool = next(alike, None)
        if pool is None:
            pools.append(pool := (key, [], {}))
        pool[1].append(source)
        for run in source.runs:
            # The same seed again is the same run again, and no new evidence.
            if pool[2].setdefault(run.config.seed, run) is not run:
                notes.append(f"{run.folder} repeats seed {run.config.seed}, so it is left out.")
        if missing := (config.seeds or 1) - len(source.runs):
            notes.append(f"{source.folder} has {missing} seeds that have not begun.")
    firsts = [folders[0].folder for _, folders, _ in pools]
    taken = Counter(folder.resolve().name for folder in firsts)
    named = {}
    for first, (_, folders, seeds) in zip(firsts, pools, strict=True):
        name = first.resolve().name if taken[first.resolve().name] == 1 else str(first)
        named[name + (f" (+{len(folders) - 1})" if folders[1:] else "")] = list(seeds.values())
    return named


def group_of(name: str, runs: list[Run], notes: list[str]) -> Group:
    # A seed that has only begun would drag its study down, so finished ones stand alone.
    unfinished = [run for run in runs if not run.finished]
    if unfinished and len(unfinished) < len(runs):
        notes += [f"{run.folder} is unfinished, so it is left out." for run in unfinished]
        runs = [run for run in runs if run not in unfinished]
    elif unfinished:
        notes.append(f"{name} is unfinished, so its score is only the latest.")
    if not runs:
        raise InputError(f"{name} has no run that has begun")
    seeds = [_scored(run, name) for run in runs]
    if count := sum(seed.unfinished for seed in seeds):
        notes.append(
            f"{name} ended in {count:,} unfinished episode{'s' * (count > 1)}, longer than the "
            "last finished ones. Each counts with its return so far."
        )
    scores, interval = [seed.score for seed in seeds], None
    if len(scores) >= MIN_SEEDS:
        interval = statistics.bootstrap_interval(statistics.interquartile_mean, scores)
    config = runs[0].config
    env = bare_id(config.env) or (config.task and (config.task.id or config.task.env_class)) or None
    return Group(
        name,
        f"{env} {dict(sorted(config.env_kwargs.items()))}" if config.env_kwargs else env,
        [seed.table for seed in seeds],
        scores,
        float(statistics.interquartile_mean(scores)),
        interval,
        fmean(seed.steps for seed in seeds),
        fmean(seed.seconds for seed in seeds),
        [table for run in runs if len((table := run.evaluations).get("return", ()))],
        _evaluated_on(config),
        [best.mean for run in runs if (best := run.best) and best.mean is not None],
    )


def _evaluated_on(config: Config) -> str:
    is_held_out = config.eval_task not in (None, config.task)
    return ("greedy" if config.eval_greedy else "sampled") + ", held-out task" * is_held_out


def _scored(run: Run, name: str) -> _Seed:
    position = run.position
    table = run.episodes_until(position)
    ends = table["step"]
    steps = max(position.steps, ends.max(initial=0))
    seconds = max(position.seconds, table["seconds"].max(initial=0))
    final = ends >= (1 - FINAL_SHARE) * steps
    latest = final if final.any() else ends >= (1 - FINAL_SHARE) * ends.max(initial=0)
    # Most unfinished episodes have simply not had their time, and would bias the score. One that
    # has outlasted the latest finished ones shows what they miss, such as a pole that stays up.
    time_limit = run.config.task and run.config.task.time_limit
    longest = table["length"][latest].max() if len(ends) else time_limit or 0
    long = _unfinished(run, position)
    long = long[long[:, 1] > longest]
    returns = np.append(table["return"][final if len(long) else latest], long[:, 0])
    if not len(returns):
        raise InputError(f"{name} has a run with no finished episode to compare")
    if len(long):  # the curve then goes on to the run's end
        rows = {
            "episode": len(ends) + 1 + np.arange(len(long)),
            "step": np.full(len(long), steps),
            "seconds": np.full(len(long), seconds),
            "return": long[:, 0],
            "length": long[:, 1],
        }
        table = {column: np.append(table[column], values) for column, values in rows.items()}
    return _Seed(table, float(returns.mean()), steps, seconds, len(long))


def _unfinished(run: Run, position: Position) -> Array:
    """[episodes, (return so far, length so far)]."""
    if position.unfinished is None and position.episodes_bytes and run.config.loop == "compiled":
        # In format 1 only this loop saved them, as the last rows of its environments' state.
        _, arrays = archive.read(run.folder / CHECKPOINT)
        return arrays.get("loop/batch", np.zeros((2, 0)))[-2:].T
    return np.reshape(position.unfinished or [], (-1, 2))
