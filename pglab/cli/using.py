"""The verbs that use what has been trained, and `list`."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any, Literal

from tyro.conf import Positional, arg

from pglab.cli.flags import key_values
from pglab.cli.shared import (
    Best,
    Count,
    Env,
    Folder,
    Jobs,
    Out,
    OwnAgent,
    OwnBodies,
    Pairs,
    import_own,
    show,
)
from pglab.runtime import configure

Formats = Annotated[tuple[Literal["onnx", "litert"], ...], arg(help_behavior_hint="")]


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
    best: Best = False,
    jobs: Jobs = 1,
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
        jobs: How many processes step the environments.
        json: Print JSON.
    """
    configure()
    import_own(agent, body)
    from pglab.analysis.evaluation import evaluate

    result = evaluate(
        folder,
        env,
        episodes=episodes,
        greedy=greedy,
        seed=seed,
        max_steps=max_steps,
        env_kwargs=key_values(env_kwargs),
        best=best,
        jobs=jobs,
    )
    show(result, json)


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
    show(result, json)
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
    best: Best = False,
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
    import_own(agent, body)
    from pglab.analysis.watching import watch

    trial: dict[str, Any] = {"episodes": episodes, "greedy": greedy, "seed": seed}
    print(watch(folder, env, out=out, max_steps=max_steps, best=best, **trial))


def export(
    folder: Folder,
    out: Out = None,
    formats: Formats = (),
    best: Best = False,
    agent: OwnAgent = None,
    body: OwnBodies = (),
) -> None:
    """Save a run's policy as a plain .keras model and a SavedModel.

    Args:
        folder: The run.
        out: A new folder for them; by default, export in the run's folder.
        formats: Add policy.onnx, or policy.tflite for LiteRT.
    """
    configure()
    import_own(agent, body)
    from pglab.exporting.export import export

    print(f"saved {export(folder, out, formats=formats, best=best)}")


def grade(
    folder: Folder,
    out: Annotated[Path, arg(metavar="FILE")] = Path("grades.csv"),
    seconds: float = 600,
) -> None:
    """Run students' notebooks and write their verdicts to a CSV. This runs their code.

    Args:
        folder: The notebooks, at any depth. They run with all of your rights.
        out: A new file, with a row for each notebook.
        seconds: How long one cell or one check may take.
    """
    from pglab.course.grading import grade

    print(f"saved {grade(folder, out, seconds)}")


def list_() -> None:
    """List the agents, the presets and the ported environments."""
    from pglab.listing import listing

    print(listing())
