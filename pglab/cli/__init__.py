"""The `pglab` command. Each verb passes its flags to the function of the same name.

A verb imports its function only when it runs, so that `--help` answers at once.
"""

import json as jsonlib
import os
import sys
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any, Literal

import tyro
from tyro.conf import Positional, arg

from agents.subclassing.names import import_body
from pglab import catalogue
from pglab.cli.flags import hyperparameters, key_values, settings_from, space_from
from pglab.runtime import configure, short_errors

Folder = Annotated[Positional[Path], arg(metavar="DIR")]
Count = Annotated[int | None, arg(metavar="N", help_behavior_hint="")]
Steps = Annotated[int | float | None, arg(metavar="N", help_behavior_hint="")]  # 1e6 is welcome
Env = Annotated[str | None, arg(metavar="ENV", help_behavior_hint="")]
Out = Annotated[Path | None, arg(metavar="PATH", help_behavior_hint="")]
Jobs = Annotated[int, arg(metavar="J")]
Address = Annotated[str | None, arg(metavar="ADDRESS", help_behavior_hint="")]
Preset = Annotated[str | None, arg(metavar="NAME", help_behavior_hint="")]
Loop = Annotated[Literal["play", "vector", "compiled"] | None, arg(help_behavior_hint="")]
Number = Annotated[int, arg(metavar="N")]
Pairs = Annotated[tuple[str, ...], arg(metavar="KEY=VALUE ...", help_behavior_hint="")]
_AGAIN = "A run's folder cannot import it by itself."
OwnAgent = Annotated[
    str | None,
    arg(
        metavar="MODULE:CLASS",
        help=f"The run's class, if it is yours. {_AGAIN}",
        help_behavior_hint="",
    ),
]
OwnBodies = Annotated[
    tuple[str, ...],
    arg(
        metavar="MODULE:NAME ...",
        help=f"Each body that the run has. {_AGAIN}",
        help_behavior_hint="",
    ),
]


def train(
    agent: Annotated[Positional[str | None], arg(metavar="AGENT", help_behavior_hint="")] = None,
    env: Positional[Env] = None,
    preset: Preset = None,
    steps: Steps = None,
    episodes: Count = None,
    seed: Count = None,
    seeds: Count = None,
    jobs: Jobs = 1,
    scheduler: Address = None,
    loop: Loop = None,
    decay: Annotated[Literal["true", "false"] | None, arg(help_behavior_hint="")] = None,
    env_kwargs: Pairs = (),
    config: Out = None,
    out: Out = None,
    checkpoint_every: Annotated[float | None, arg(metavar="SECONDS", help_behavior_hint="")] = None,
    tensorboard: bool = False,
    gpu: bool = False,
    hyperparameters: Any = None,
) -> None:
    """Train an agent, and save the run in a folder.

    Args:
        agent: One of those that `pglab list` shows, or your own class as module:Class.
        env: A registered Gymnasium ID, or your own as module:Env-v0.
        preset: The named settings to start from, which `pglab list` shows; tuned by default.
        steps: The run's length in environment steps; the preset's by default.
        episodes: The run's length in episodes, instead.
        seed: The seed, or a study's first; 0 by default.
        seeds: Train this many runs, which differ only in their seeds. Together they are a study.
        jobs: How many processes share the work: a study's seeds, or one A3C run's workers.
        scheduler: A Dask scheduler, as tls://HOST:PORT, whose workers do that work instead.
        loop: How the environment is stepped: play, one at a time; vector, many together; or
            compiled, as a TensorFlow port. By default, the fastest that can run it.
        decay: Lower the learning rates to zero over the run's steps, as the tuned presets do.
        env_kwargs: Arguments for the environment, such as g=9.81 max_episode_steps=100.
        config: Repeat the run that this config.json describes. Other flags change it.
        out: The run's folder; a new one under runs/ by default.
        checkpoint_every: The seconds between checkpoints; 10 by default.
        tensorboard: Log for TensorBoard too.
        gpu: Use a GPU. Small networks are faster without.
    """
    configure(gpu)
    from pglab.runs.claiming import new_folder
    from pglab.training.train import train

    out = out or new_folder("-".join(filter(None, [agent, env])) or "repeat")
    run = train(
        agent,
        env,
        preset=preset,
        steps=steps,
        episodes=episodes,
        seed=seed,
        seeds=seeds,
        jobs=jobs,
        scheduler=scheduler,
        loop=loop,
        decay=decay and decay == "true",
        env_kwargs=key_values(env_kwargs) or None,
        config=config,
        checkpoint_every=checkpoint_every,
        out=out,
        tensorboard=tensorboard,
        **settings_from(hyperparameters),
    )
    print(f"saved {run.folder}")


def resume(
    folder: Folder,
    steps: Steps = None,
    episodes: Count = None,
    env: Env = None,
    agent: OwnAgent = None,
    body: OwnBodies = (),
    jobs: Jobs = 1,
    scheduler: Address = None,
    tensorboard: bool = False,
    gpu: bool = False,
) -> None:
    """Go on with a run, a study or a sweep from where it was saved.

    Args:
        folder: The run, the study or the sweep.
        steps: Extend it to this many steps in all.
        episodes: Extend it to this many episodes in all.
        env: For a run on your own module:Env-v0, give that name again. A run's folder cannot
            import a module by itself.
        jobs: How many processes share the work: a study's seeds, or one A3C run's workers.
        scheduler: A Dask scheduler, as tls://HOST:PORT, whose workers do that work instead.
        tensorboard: Log for TensorBoard too.
        gpu: Use a GPU.
    """
    configure(gpu)
    _import(agent, body)
    from pglab.resuming import resume
    from pglab.runs.folder import Run

    result = resume(
        folder,
        env,
        steps=steps,
        episodes=episodes,
        tensorboard=tensorboard,
        jobs=jobs,
        scheduler=scheduler,
    )
    print(f"saved {folder}" if isinstance(result, Run) else result)


def sweep(
    agent: Annotated[Positional[str], arg(metavar="AGENT")],
    env: Annotated[Positional[str], arg(metavar="ENV")],
    space: Annotated[tuple[str, ...], arg(metavar="NAME=VALUES ...", help_behavior_hint="")] = (),
    trials: Number = 20,
    seed: Number = 1000,
    seeds: Number = 3,
    final_seeds: Number = 5,
    test_episodes: Number = 30,
    greedy: bool = False,
    preset: Preset = None,
    steps: Steps = None,
    episodes: Count = None,
    jobs: Jobs = 1,
    scheduler: Address = None,
    loop: Loop = None,
    env_kwargs: Pairs = (),
    out: Out = None,
    json: bool = False,
    hyperparameters: Any = None,
) -> None:
    """Search an agent's settings with Optuna, and score the winner on fresh seeds.

    Args:
        agent: One of those that `pglab list` shows, or your own class as module:Class.
        env: A registered Gymnasium ID, or your own as module:Env-v0.
        space: What to search, such as gamma=0.9:0.999 actor.learning_rate=1e-4:1e-2:log
            n_steps=16,64. By default, the settings that usually matter, except any that you
            fix with a flag.
        trials: How many settings to try, in all.
        seed: The first of the seeds that each trial trains.
        seeds: How many seeds each trial trains. A trial that starts poorly is stopped early.
        final_seeds: How many new seeds the winner is trained on, for a fair final score.
        test_episodes: How many episodes each trained agent is tested on.
        greedy: Test the most likely actions, not sampled ones.
        preset: The named settings to start from, which `pglab list` shows; tuned by default.
        steps: Each run's length in environment steps; the preset's by default.
        episodes: Each run's length in episodes, instead.
        jobs: How many trials run at once, each in a process of its own.
        scheduler: A Dask scheduler, as tls://HOST:PORT, whose workers do that work instead.
        loop: How the environment is stepped: play, one at a time; vector, many together; or
            compiled, as a TensorFlow port. By default, the fastest that can run it.
        env_kwargs: Arguments for the environment, such as g=9.81 max_episode_steps=100.
        out: The sweep's folder; a new one under runs/ by default. If it holds the same
            sweep already, that one goes on.
        json: Print JSON.
    """
    configure()
    from pglab.sweeps.sweep import sweep

    result = sweep(
        agent,
        env,
        space=space_from(space) or None,
        trials=trials,
        seed=seed,
        seeds=seeds,
        final_seeds=final_seeds,
        test_episodes=test_episodes,
        greedy=greedy,
        preset=preset,
        steps=steps,
        episodes=episodes,
        jobs=jobs,
        scheduler=scheduler,
        loop=loop,
        env_kwargs=key_values(env_kwargs) or None,
        out=out,
        **settings_from(hyperparameters),
    )
    _show(result, json)


def evaluate(
    folder: Folder,
    episodes: int = 100,
    greedy: bool = False,
    seed: int = 0,
    max_steps: Count = None,
    env: Env = None,
    agent: OwnAgent = None,
    body: OwnBodies = (),
    env_kwargs: Pairs = (),
    json: bool = False,
) -> None:
    """Score a run's agent on Gymnasium's own environment.

    Args:
        folder: The run. For a study, each seed is scored.
        episodes: How many to play.
        greedy: Take the most likely actions, not sampled ones.
        seed: Fixes the episodes' start states and the sampled actions.
        max_steps: Cut an episode here; by default at the environment's own limit, or at 10,000.
        env: Another environment to play in. For a run on your own module:Env-v0, give that name
            again: a run's folder cannot import a module by itself.
        env_kwargs: Changes to the environment's arguments.
        json: Print JSON.
    """
    configure()
    _import(agent, body)
    from pglab.analysis.evaluation import evaluate

    result = evaluate(
        folder,
        env,
        episodes=episodes,
        greedy=greedy,
        seed=seed,
        max_steps=max_steps,
        env_kwargs=key_values(env_kwargs),
    )
    _show(result, json)


def compare(
    folders: Annotated[Positional[tuple[Path, ...]], arg(metavar="DIR ...")],
    x: Literal["steps", "seconds"] = "steps",
    out: Out = None,
    json: bool = False,
) -> None:
    """Compare runs or studies, in a table and a figure.

    Args:
        folders: The runs and studies. Those that differ only in their seeds are pooled.
        x: What the curves are drawn against.
        out: The figure: .png, .svg or .pdf. By default, a new comparison.png here.
        json: Print JSON.
    """
    from pglab.analysis.comparison import compare
    from pglab.runs.claiming import reserved

    with nullcontext(out) if out else reserved(Path("comparison.png")) as figure:
        result = compare(*folders, x=x, out=figure)
    _show(result, json)
    print(f"saved {figure}", file=sys.stderr)


def watch(
    folder: Folder,
    out: Out = None,
    episodes: int = 1,
    greedy: bool = False,
    seed: int = 0,
    max_steps: Count = None,
    env: Env = None,
    agent: OwnAgent = None,
    body: OwnBodies = (),
) -> None:
    """Show a run's agent playing, in a window or as a recording.

    Args:
        folder: The run.
        out: Record to this .gif or .mp4. With no screen, a GIF goes in the run's folder.
        episodes: How many to play.
        greedy: Take the most likely actions, not sampled ones.
        seed: Fixes the episodes' start states and the sampled actions.
        max_steps: Cut an episode here; by default at the environment's own limit, or at 10,000.
        env: Another environment to play in. For a run on your own module:Env-v0, give that name
            again: a run's folder cannot import a module by itself.
    """
    configure()
    _import(agent, body)
    from pglab.analysis.watching import watch

    trial: dict[str, Any] = {"episodes": episodes, "greedy": greedy, "seed": seed}
    print(watch(folder, env, out=out, max_steps=max_steps, **trial))


def export(folder: Folder, out: Out = None, agent: OwnAgent = None, body: OwnBodies = ()) -> None:
    """Save a run's policy as a plain .keras model and a SavedModel.

    Args:
        folder: The run.
        out: A new folder for them; by default, export in the run's folder.
    """
    configure()
    _import(agent, body)
    from pglab.exporting.export import export

    print(f"saved {export(folder, out)}")


def list_() -> None:
    """List the agents, the presets and the ported environments."""
    from pglab.listing import listing

    print(listing())


def _import(agent: str | None, bodies: tuple[str, ...]) -> None:
    if agent is not None:
        catalogue.entry(catalogue.name_for(agent))
    for body in bodies:
        import_body(body)


def _with_settings(verb: Callable[..., Any], words: list[str]) -> Callable[..., Any]:
    """Give `train` or `sweep` a flag for each setting, and for those of the user's own class."""
    entries = dict(catalogue.AGENTS)
    if words[:1] == [verb.__name__] and words[1:] and ":" in words[1] and words[1][0] != "-":
        configure("--gpu" in words)  # before the class's module loads TensorFlow
        entries[words[1]] = catalogue.entry(catalogue.name_for(words[1]))
    flags = verb.__annotations__["hyperparameters"] = hyperparameters(entries)
    verb.__defaults__ = (*(verb.__defaults__ or ())[:-1], flags())
    return verb


def _show(result: Any, as_json: bool) -> None:
    print(jsonlib.dumps(result.to_dict()) if as_json else result)


def main() -> None:
    words = sys.argv[1:]
    if any(":" in word for word in words):  # `module:name` is found here, as by `python -m`
        sys.path.append(os.fspath(Path.cwd()))
    with short_errors():
        training = _with_settings(train, words), resume, _with_settings(sweep, words)
        verbs: list[Callable[..., Any]] = [*training, evaluate, compare, watch, export, list_]
        tyro.extras.subcommand_cli_from_dict(
            {verb.__name__.rstrip("_"): verb for verb in verbs},
            prog="pglab",
            description="Train, compare and export policy-gradient agents.",
            config=[tyro.conf.FlagCreatePairsOff, tyro.conf.DisallowNone],
        )
