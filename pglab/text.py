"""Tables, scores and news, as plain text."""

import io
import math
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import pairwise

from rich import box
from rich.console import Console
from rich.table import Table


def text_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table that reads the same in a terminal, a pipe and Markdown. Cells are only text."""
    table = Table(*header, box=box.MARKDOWN)
    for row in rows:
        table.add_row(*(" ".join(cell.splitlines()).replace("|", r"\|") for cell in row))
    text = io.StringIO()
    Console(
        file=text, width=10_000, markup=False, emoji=False, color_system=None, force_jupyter=False
    ).print(table)
    return text.getvalue().strip()


def score_format(*scores: float) -> str:
    """A format with enough digits to show the size of `scores`, and to tell them apart."""
    size = max(map(abs, scores))
    if not 0 < size < math.inf:
        return ".1f"
    magnitude = math.floor(math.log10(size))
    # Smaller gaps than these are only rounding errors.
    gaps = [b - a for a, b in pairwise(sorted(scores)) if b - a > 1e-7 * size]
    places = max(
        1,
        (2 if size >= 1 else 3) - magnitude,
        *(-math.floor(math.log10(gap / 3)) for gap in gaps),
    )
    return f".{places}f" if magnitude > -7 else f".{places + magnitude}e"


def score_text(score: float, *others: float) -> str:
    return format(score, score_format(score, *others))


def tell(news: str) -> None:
    """Print to standard error, even when no progress is shown. The terminal may have hung up."""
    with suppress(OSError):
        print(news, file=sys.stderr, flush=True)
