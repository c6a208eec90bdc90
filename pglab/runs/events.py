"""`events.log`: what befell a run or a study."""

from pathlib import Path

from agents.storage.archive import replacing
from pglab.runs.claiming import unused
from pglab.runs.folder import (
    BEST_AGENT,
    CHECKPOINT,
    EPISODES,
    EVALUATIONS,
    EVENTS,
    INFOS,
    UPDATES,
    Run,
)
from pglab.runs.logs import require_own
from pglab.text import tell


def note(folder: Path, news: str, details: str = "") -> None:
    """Print a line of news, and keep it with its details."""
    tell(news)
    path = folder / EVENTS
    earlier = path.read_bytes() if path.is_file() and not path.is_symlink() else b""
    with replacing(path) as temporary:
        temporary.write_bytes(earlier + f"{news}\n{details}".encode(errors="replace"))


def outcome(run: Run) -> list[str]:
    """What is worth saying of a run that has ended, beside its last return."""
    position, best = run.position, run.best
    causes = {
        "stop_at": f"an evaluation reached {run.config.stop_at}",
        "callback": "a callback asked",
    }
    lines = (
        [f"stopped at step {position.steps:,}, as {causes[position.stopped]}"]
        if position.stopped
        else []
    )
    return lines + ([str(best)] if best else [])


def set_old_logs_aside(folder: Path) -> None:
    """A run with no checkpoint starts again. Keep the rows that it has logged under other names."""
    if (folder / CHECKPOINT).exists():
        return
    logs = [folder / name for name in (EPISODES, UPDATES, INFOS, EVALUATIONS, BEST_AGENT)]
    for log in logs:
        require_own(log)
    kept = [
        log.rename(unused(log.with_stem(f"{log.stem}-earlier"))).name
        for log in logs
        if log.exists() and len(log.read_bytes().split(maxsplit=1)) > 1  # more than its header
    ]
    if kept:
        news = f"{folder} has no {CHECKPOINT}, so it starts again"
        note(folder, f"{news}; its earlier rows are kept in {' and '.join(kept)}")
