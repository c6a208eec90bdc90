"""The chapter's experiment: its result, its speed against the listing's, and its memory."""

import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.tools import PAGE, ROOT, publish, timed, work
from pglab.text import text_table

LENGTHS = {"play": 10_000, "compiled": 1_000_000}


def chapter(turns: int = 5) -> None:
    """Run train_acrobot.py, and time the chapter's A2C against the listing's form."""
    with tempfile.TemporaryDirectory() as scratch:
        whole = timed([sys.executable, ROOT / "train_acrobot.py", "--out", scratch])
        shutil.copy(Path(scratch, "result.png"), PAGE.with_name("acrobot.png"))
    report = whole.output.strip().rpartition("\n\n")[0]

    tuned, plain = (work("chapter", {"configure": on, "turns": turns}) for on in (True, False))
    names = {"listing": "the listing's calls", "play": "`play_qlearning`", "compiled": "compiled"}
    speed = [
        [name, *(f"{number:,.0f}" for side in (tuned, plain) for number in side[key])]
        for key, name in names.items()
    ]
    speed[0][1], speed[0][3] = (f"{side['listing'][0]:.1f}" for side in (tuned, plain))

    memory = []
    for loop, steps in LENGTHS.items():
        short, long = (_peak_mb(loop, length) for length in (steps, 10 * steps))
        memory.append([loop, f"{steps:,}", f"{short:,.0f}", f"{long:,.0f}", f"{long / short:.2f}"])

    publish(
        "chapter",
        f"```text\n{report}\n```",
        f"The whole command took {whole.seconds:.0f} s, and {whole.peak_mb:,.0f} MB at its peak.",
        text_table(
            ["loop", "steps/s", "times the listing", "steps/s, unconfigured", "times the listing"],
            speed,
        ),
        text_table(["loop", "steps", "peak MB", "peak MB, 10 times as long", "ratio"], memory),
    )


def _peak_mb(loop: str, steps: int) -> float:
    with tempfile.TemporaryDirectory() as out:
        flags = ["--preset", "notes", "--loop", loop, "--steps", steps, "--out", out]
        return timed([sys.executable, "-m", "pglab", "train", "a2c", "Acrobot-v1", *flags]).peak_mb
