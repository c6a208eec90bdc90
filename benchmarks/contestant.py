"""One side of a race: a long-lived process whose training is paused and continued from outside.

So a run compiles once however many turns it takes. Its progress is read from its own logs.
"""

import json
import os
import select
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from benchmarks.tools import ROOT, variables

_ENDLESS = 10**10  # steps
_PATIENCE = 120  # seconds


class FailedError(Exception):
    """The run ended by itself, which only an error makes it do."""


class Contestant:
    def __init__(self, tree: Path) -> None:
        command = [sys.executable, "-P", str(ROOT / "benchmarks/workers/any_version.py")]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=variables(tree)
        )
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        self._jobs, self._answers = self._process.stdin, self._process.stdout
        self._training = False
        if self._answers.readline() != "ready\n":
            raise RuntimeError(f"the code in {tree} cannot train")

    def begin(self, job: dict[str, Any], out: Path, warm_up: float) -> float:
        """Start a run, and pause it once it is under way. Returns its time to the first update."""
        began = time.monotonic()
        print(json.dumps(job | {"steps": _ENDLESS, "out": str(out)}), file=self._jobs, flush=True)
        self._training, self._log = True, out / "updates.csv"
        self._await_row()
        first_update = time.monotonic() - began
        # Off the compiled loop it is episodes that are logged with the very time of their ending.
        self._log = self._log if job["loop"] == "compiled" else out / "episodes.csv"
        time.sleep(warm_up)
        self._await_row()
        self._pause()
        self._start, self._paused = self._latest(), 0.0
        return first_update

    def take_turn(self, seconds: float) -> None:
        self._continue()
        time.sleep(seconds)
        self._pause()

    def finish(self) -> float:
        """End the run. Returns its steps a second, over the time for which it was not paused."""
        self._continue()
        self._await_row()  # which may have been timed before the pause
        self._await_row()
        (first_step, began), (last_step, ended) = self._start, self._latest()
        self.abandon()
        return (last_step - first_step) / (ended - began - self._paused)

    def abandon(self) -> None:
        if self._training:
            self._process.send_signal(signal.SIGCONT)
            self._process.send_signal(signal.SIGINT)
            self._answers.readline()
            self._training = False

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()

    def _pause(self) -> None:
        self._process.send_signal(signal.SIGSTOP)
        self._paused_at = time.monotonic()

    def _continue(self) -> None:
        self._paused += time.monotonic() - self._paused_at
        self._process.send_signal(signal.SIGCONT)

    def _size(self) -> int:
        """The bytes of the log that follow its header."""
        if not self._log.exists():
            return 0
        with self._log.open("rb") as file:
            header = len(file.readline())
            return file.seek(0, os.SEEK_END) - header

    def _await_row(self) -> None:
        before, deadline = self._size(), time.monotonic() + _PATIENCE
        while self._size() == before:
            if select.select([self._answers], [], [], 0.01)[0]:
                self._training = False
                raise FailedError(self._answers.readline().strip() or "the process died")
            if time.monotonic() > deadline:
                raise FailedError(f"nothing was logged for {_PATIENCE} s")

    def _latest(self) -> tuple[float, float]:
        """The step and the seconds of the log's last whole row."""
        header, *rows, _ = self._log.read_text().split("\n")
        row = dict(zip(header.split(","), rows[-1].split(","), strict=True))
        return float(row["step"]), float(row["seconds"])
