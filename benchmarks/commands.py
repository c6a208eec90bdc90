"""Each verb's time on a small run and on one a hundred times larger."""

import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.tools import empty_cache, publish, timed, work
from pglab.text import text_table

SMALL = 1_000_000
SHORT = "train ppo-clip CartPole-v1 --steps 20000"

BOOKKEEPING: dict[str, dict[str, object]] = {
    "compiled, a2c": {"agent": "a2c", "env": "Acrobot-v1", "steps": 30_000_000},
    "compiled, the chapter's A2C": {
        "agent": "a2c",
        "env": "Acrobot-v1",
        "preset": "notes",
        "steps": 4_000_000,
    },
    "vector, ppo": {"agent": "ppo", "env": "CartPole-v1", "loop": "vector", "steps": 400_000},
    "play, the chapter's A2C": {
        "agent": "a2c",
        "env": "Acrobot-v1",
        "preset": "notes",
        "loop": "play",
    },
}


def commands() -> None:
    """Time every verb of the pglab command, and what logs and checkpoints cost."""
    small, large = _verbs(SMALL), _verbs(100 * SMALL)
    rows = [
        [f"`{verb}`", f"{a:.1f}", f"{b:.1f}", f"{b / a:.1f}", f"{a_mb:,.0f}", f"{b_mb:,.0f}"]
        for (verb, (a, a_mb)), (b, b_mb) in zip(small.items(), large.values(), strict=True)
    ]
    header = ["verb", "1M steps, s", "100M steps, s", "ratio", "1M steps, MB", "100M steps, MB"]
    shares = [
        [name, f"{work('bookkeeping', job)['share']:.1%}"] for name, job in BOOKKEEPING.items()
    ]
    publish("commands", text_table(header, rows), text_table(["run", "bookkeeping"], shares))


def start(turns: int = 5) -> None:
    """Time a short run against the import of TensorFlow: with an empty cache, and from then on."""
    importing = [sys.executable, "-c", "import tensorflow"]
    with empty_cache() as folder:
        short = [sys.executable, "-m", "pglab", *SHORT.split()]
        pairs = [
            [timed(command, cwd=folder).seconds for command in (short, importing)]
            for _ in range(1 + turns)
        ]
    rows = []
    for name, some in ("the first", pairs[:1]), (f"the median of {turns} more", pairs[1:]):
        seconds = (f"{median(side):.1f}" for side in zip(*some, strict=True))
        rows.append([name, *seconds, f"{median(run / alone for run, alone in some):.2f}"])
    publish("start", text_table(["run", f"`pglab {SHORT}`, s", "the import, s", "ratio"], rows))


def _verbs(steps: int) -> dict[str, tuple[float, float]]:
    lines = [
        "--help",
        "list",
        f"train a2c Acrobot-v1 --steps {steps} --out run",
        f"resume run --steps {steps + 10_000}",
        "evaluate run",
        "compare run",
        "watch run --out film.gif",
        "export run",
    ]
    with tempfile.TemporaryDirectory() as folder:
        done = [timed([sys.executable, "-m", "pglab", *x.split()], cwd=Path(folder)) for x in lines]
    return {x.split()[0]: (d.seconds, d.peak_mb) for x, d in zip(lines, done, strict=True)}
