"""Noticing that a run waits on its environments, and that more processes would help."""

import time
from contextlib import suppress

import psutil

from agents.threads import allowed_cores
from pglab.text import tell

_SECONDS_TO_JUDGE = 2.0
_WORTH_A_PROCESS = 0.0008  # seconds in a step of all. Less would go on talking to the processes.


class Waiting:
    """A `with` block around each step of the environments, until it `has_decided`."""

    def __init__(self, jobs: int, envs: int) -> None:
        self._jobs, self._envs = jobs, envs
        self._steps, self._waited, self.has_decided = 0, 0.0, False

    def __enter__(self) -> None:
        self._entered = time.monotonic()
        if not self._steps:  # the policy has been compiled by now
            self._began, self._computed = self._entered, _computing_seconds()
            psutil.cpu_percent(percpu=True)

    def __exit__(self, *_: object) -> None:
        self._steps += 1
        self._waited += time.monotonic() - self._entered
        if self._waited >= _SECONDS_TO_JUDGE:
            self.has_decided = True
            self._advise(time.monotonic() - self._began)

    def _advise(self, seconds: float) -> None:
        share = self._waited / seconds
        if share < 0.5 or self._waited / self._steps < _WORTH_A_PROCESS:
            return
        # An environment that sleeps, as on a network or a device, needs no core of its own.
        computed = _computing_seconds() - self._computed - (seconds - self._waited)
        busy = psutil.cpu_percent(percpu=True)
        idle = sum(1 - busy[core] / 100 for core in allowed_cores() if core < len(busy))
        sleeps = computed < 0.3 * self._waited
        jobs = self._envs if sleeps else min(self._envs, self._jobs + round(idle))
        if jobs > self._jobs:
            tell(
                f"this run spends {share:.0%} of its time waiting for its environments; "
                f"--jobs {jobs} (jobs={jobs}) would step them side by side, with the same result"
            )


def _computing_seconds() -> float:
    """The processor time of this process and of its environments' own."""
    seconds = time.process_time()
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            seconds += sum(child.cpu_times()[:2])
    return seconds
