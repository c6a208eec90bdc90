"""A run's progress on standard error: a bar on a terminal, and plain lines in a pipe."""

import sys
import time
from collections.abc import Iterable
from datetime import timedelta
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, track

from pglab.text import score_text

_SECONDS_BETWEEN_LINES = 5.0


Item = TypeVar("Item")


def _console() -> Console:
    # A notebook claims to be a terminal, but cannot redraw a line. It gets plain ones.
    return Console(
        stderr=True,
        markup=False,
        highlight=False,
        emoji=False,
        force_terminal=sys.stderr.isatty(),
        force_jupyter=False,
    )


def counted(items: Iterable[Item], total: int, unit: str) -> Iterable[Item]:
    """`items`, under a progress bar where one can be drawn."""
    console = _console()
    hidden = not console.is_terminal
    return track(
        items, f"{total} {unit}", total, auto_refresh=False, console=console, disable=hidden
    )


class Display:
    def __init__(self, title: str, unit: str, total: int, done: int, steps: int) -> None:
        self._title, self._unit, self._total = title, unit, total
        self._console = _console()
        self._live = self._console.is_terminal
        self._bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=None),
            TextColumn("{task.fields[status]}"),
            console=self._console,
            auto_refresh=False,  # a drawing thread would compete with training for Python
            redirect_stdout=False,
        )
        self._task = self._bar.add_task(title, total=total, completed=done, status="compiling")
        self._printed = time.monotonic()
        self._first = self._second = self._printed, done, steps
        if self._live:
            self._bar.start()

    def show(
        self,
        done: int,
        steps: int,
        recent_return: float | None,
        evaluated: float | None,
        last: bool,
    ) -> None:
        now = time.monotonic()
        # Rates count from the first report, which leaves out the time spent compiling.
        began, done_then, steps_then = self._second if steps > self._second[2] else self._first
        if self._second is self._first:
            self._second = now, done, steps
        elapsed = max(now - began, 1e-9)
        parts = [f"{min(done, self._total):,}/{self._total:,} {self._unit}"]
        if recent_return is not None:
            parts.append(f"return {score_text(recent_return)}")
        if evaluated is not None:
            parts.append(f"evaluation {score_text(evaluated)}")
        parts.append(f"{(steps - steps_then) / elapsed:,.0f} steps/s")
        if done > done_then and not last:
            left = max(self._total - done, 0) * elapsed / (done - done_then)
            parts.append(f"{timedelta(seconds=round(min(left, 1e12)))} left")
        status = ", ".join(parts)
        if self._live:
            self._bar.update(self._task, completed=done, status=status, refresh=True)
        elif last or now - self._printed >= _SECONDS_BETWEEN_LINES:
            self._printed = now
            self._console.print(f"{self._title}: {status}", soft_wrap=True)

    def close(self) -> None:
        if self._live:
            self._bar.stop()
