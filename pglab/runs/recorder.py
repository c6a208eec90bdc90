"""Keeps a run's books while a loop trains: counts, logs, checkpoints and progress."""

import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from statistics import fmean
from types import TracebackType
from typing import Protocol, Self

import numpy as np

from agents.base import Agent
from agents.errors import DivergedError
from agents.experience.spaces import Array
from agents.storage import archive, state
from pglab.envs.faults import environments_own, is_from_environment
from pglab.envs.tally import Tally
from pglab.runs import signals
from pglab.runs.board import Board
from pglab.runs.events import set_old_logs_aside
from pglab.runs.folder import (
    CHECKPOINT,
    EPISODES,
    EVALUATIONS,
    INFOS,
    UPDATES,
    Position,
    Run,
    Stopped,
)
from pglab.runs.logs import EPISODE_COLUMNS, Log, by_window
from pglab.runs.progress import Display
from pglab.runs.sheet import Sheet, info_columns

_SECONDS_BETWEEN_WRITES = 0.25
_RECENT_EPISODES = 20
_MAX_UNFINISHED = 1000  # a checkpoint lists this many of the episodes under way: the longest


class Visitor(Protocol):
    """Something that looks at the run between two updates, once it has taken `due` steps."""

    due: int

    def visit(self) -> None: ...


class Recorder:
    """A loop reports to it, and calls `tick` wherever the agent is in a state fit to save.

    If the run has a checkpoint, the agent and the logs are put back to it. Use it in a `with`
    block, while holding the folder's lock; a last checkpoint is written if the block ends well,
    or with an exception from the environment.
    """

    def __init__(
        self,
        run: Run,
        agent: Agent,
        progress: bool = True,
        tensorboard: bool = False,
        stop: Callable[[], bool] | None = None,
    ) -> None:
        self.run, self.agent = run, agent
        self._stop = stop  # in a worker process, this takes the place of Ctrl-C
        self._progress, self._tensorboard = progress, tensorboard
        self.loop_state: dict[str, Array] = {}  # what a loop needs to go on exactly
        self.tallies: list[Tally] = []  # of the episodes under way, for a loop to fill in
        self.unfinished: Callable[[], Iterable[Tally]] = lambda: self.tallies  # or to replace
        self.lock = threading.RLock()  # for loops that report from several threads
        self._start = run.position
        self._settings = agent.settings.model_dump()  # before any callback has changed them
        if (run.folder / CHECKPOINT).exists():
            self.loop_state = {k: v for k, v in run.restore(agent).items() if k.startswith("loop/")}
        self.steps, self.episodes = self._start.steps, self._start.episodes
        self._episode_lines: list[str] = []
        self._update_rows: list[Sequence[float]] = []
        self._update_blocks: list[Array] = []
        self._names: list[str] = []
        self.diagnostics: Mapping[str, float] = {}  # of the latest update
        self._latest: list[float] = []
        self.recent_returns: deque[float] = deque(maxlen=_RECENT_EPISODES)
        self._signal = 0  # the one that has asked the run to stop
        self.stopped: Stopped = None  # a visitor sets this to end the run early
        self._visitors: list[Visitor] = []
        self._next_visit = 2**62
        self._paused_at: float | None = None
        self._evaluated: float | None = None
        self._latest_info: dict[str, deque[float]] = {}
        self._max_steps = run.config.steps or 2**62
        self._max_episodes = run.config.episodes or 2**62

    def __enter__(self) -> Self:
        folder, config, start = self.run.folder, self.run.config, self._start
        set_old_logs_aside(folder)
        with ExitStack() as stack:
            self._episode_log = Log(folder / EPISODES, start.episodes_bytes, start.episodes_crc)
            stack.callback(self._episode_log.close)
            self._update_log = Log(folder / UPDATES, start.updates_bytes, start.updates_crc)
            stack.callback(self._update_log.close)
            self._infos = Sheet(folder / INFOS, start.steps)
            self.evaluations = Sheet(folder / EVALUATIONS, start.steps)
            for leftover in folder.glob(f".*{archive.PARTIAL}.*"):
                leftover.unlink()
            self._display = None
            if self._progress and not self.finished:
                title = f"seed {config.seed}"
                self._display = Display(title, config.unit, config.length, self._done, self.steps)
                stack.callback(self._display.close)
            self._board = None
            if self._tensorboard:
                self._board = Board(folder, self.steps)
                stack.callback(self._board.close)
            if self._stop is None:
                stack.enter_context(signals.handling(self._interrupt, ctrl_c=True))
            self._cleanup = stack.pop_all()
        self._began = time.monotonic()
        self._next_write = self._began
        self._next_checkpoint = self._began + config.checkpoint_every
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        with self._cleanup:
            if self.steps > self._start.steps or self.stopped != self._start.stopped:
                if error is None:
                    self.save()
                elif is_from_environment(error):
                    with suppress(DivergedError):  # such an agent must not replace a sound one
                        self.save()
                        error.add_note(self._saved)
        if self._signal and (error is None or isinstance(error, Exception)):
            # The same signal may have ended a simulator, and a study must not go on after it.
            raise signals.interruption(self._signal, self._saved) from error

    @property
    def steps_to_next_stop(self) -> int:
        """Until the run's end, or the next visit."""
        return max(1, min(self._max_steps, self._next_visit) - self.steps)

    @property
    def episodes_left(self) -> int:
        return self._max_episodes - self.episodes

    @property
    def finished(self) -> bool:
        is_over = self.steps >= self._max_steps or self.episodes >= self._max_episodes
        return is_over or self.stopped is not None

    @property
    def seconds(self) -> float:
        return self._start.seconds + (self._paused_at or time.monotonic()) - self._began

    @property
    def _done(self) -> int:
        return self.steps if self.run.config.steps else self.episodes

    def add_episodes(self, episodes: Iterable[tuple[int, float, int]]) -> None:
        """Each is (the run's steps when it ended, its return, its length)."""
        seconds = f"{self.seconds:.3f}"
        for step, total, length in episodes:
            self.episodes += 1
            self._episode_lines.append(f"{self.episodes},{step},{seconds},{total:.8g},{length}\n")
            self.recent_returns.append(total)

    def add_episode(self, step: int, total: float, length: int, info: Mapping[str, float]) -> None:
        """One episode, with the numbers in its last `info`."""
        self.add_episodes([(step, total, length)])
        if info:
            columns = info_columns(info)
            self._infos.add({"step": step, "episode": self.episodes, **columns})
            for name in columns.keys() & self._infos.names if self._board else ():
                recent = self._latest_info.setdefault(name, deque(maxlen=_RECENT_EPISODES))
                recent.append(columns[name])

    def add_evaluation(self, step: int, row: Mapping[str, float]) -> None:
        with self.lock:
            self.evaluations.add({"step": step, "seconds": round(self.seconds, 3), **row})
            self.evaluations.write()
        self._evaluated = row["return"]
        if self._board is not None:
            self._board.add(step, {f"evaluation/{name}": row[name] for name in row})

    def add_update(self, diagnostics: Mapping[str, float]) -> None:
        self._names, self.diagnostics = self._names or list(diagnostics), diagnostics
        self._update_rows.append((self.steps, *diagnostics.values()))

    def add_updates(self, names: list[str], steps: Array, values: Array) -> None:
        """Many at once: the run's steps after each, and their diagnostics, [updates, names]."""
        self._names, self.diagnostics = names, dict(zip(names, values[-1].tolist(), strict=True))
        self._update_blocks.append(np.column_stack([steps, values]))

    def invite(self, visitor: Visitor) -> None:
        self._visitors.append(visitor)
        self._next_visit = min(visitor.due for visitor in self._visitors)

    @property
    def is_visit_due(self) -> bool:
        return self.steps >= self._next_visit

    def between_updates(self) -> None:
        if self.steps >= self._next_visit:
            with environments_own():  # whatever a visitor raises, the agent is whole
                for visitor in self._visitors:
                    if self.steps >= visitor.due:
                        visitor.visit()
            self._next_visit = min(visitor.due for visitor in self._visitors)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Time that is not the run's training time."""
        self._paused_at = time.monotonic()
        try:
            yield
        finally:
            self._began, self._paused_at = self._began + time.monotonic() - self._paused_at, None

    def checkpoint_soon(self) -> None:
        self._next_write = self._next_checkpoint = 0.0

    def tick(self) -> None:
        now = time.monotonic()
        if now < self._next_write and not self._signal:
            return
        if self._stop is not None and self._stop():
            self._signal = signal.SIGINT
        stopping = self._signal  # read once, so that the run never stops without a checkpoint
        with self.lock:
            self._write()
            if stopping or now >= self._next_checkpoint:
                self._checkpoint()
                # However large the agent or slow the disk, checkpoints take a fiftieth at most.
                cost = time.monotonic() - now
                self._next_checkpoint = now + max(self.run.config.checkpoint_every, 50 * cost)
        self._next_write = min(now + _SECONDS_BETWEEN_WRITES, self._next_checkpoint)
        if stopping:
            raise signals.interruption(stopping, self._saved)

    def save(self) -> None:
        """Write the logs and a checkpoint, for a run that goes no further."""
        self._write(last=True)
        self._checkpoint()

    def _interrupt(self, number: int) -> None:
        # The first signal waits for `tick`, since the agent may be halfway through an update.
        if self._signal:
            raise signals.interruption(number)
        self._signal = number

    @property
    def _saved(self) -> str:
        steps = self.run.position.steps
        return f"the checkpoint at step {steps:,} is saved in {self.run.folder}" if steps else ""

    def _write(self, last: bool = False) -> None:
        self._episode_log.append(EPISODE_COLUMNS, self._episode_lines)
        self._episode_lines = []
        self._infos.write()
        if self._update_rows or self._update_blocks:
            table = np.concatenate(self._update_blocks or [np.array(self._update_rows)])
            self._update_rows, self._update_blocks = [], []
            # About a thousand rows for a run of any length.
            window = max(1, (self.run.config.steps or self.steps) // 1000)
            self._latest = table[:, 1:].mean(axis=0).tolist()
            seconds = f"{self.seconds:.3f}"
            lines = [
                f"{step:.0f},{seconds},{count},{','.join(f'{mean:.6g}' for mean in means)}\n"
                for step, count, means in zip(
                    *by_window(table[:, 0], table[:, 1:], window), strict=True
                )
            ]
            self._update_log.append(["step", "seconds", "updates", *self._names], lines)
        recent = fmean(self.recent_returns) if self.recent_returns else None
        if self._board is not None and self.steps > self._start.steps:
            latest = dict(zip(self._names, self._latest, strict=False))
            latest |= {name: fmean(values) for name, values in self._latest_info.items()}
            self._board.add(self.steps, latest if recent is None else {"return": recent, **latest})
        if self._display is not None and not self._signal:  # after SIGHUP there is no terminal
            self._display.show(self._done, self.steps, recent, self._evaluated, last)

    def _checkpoint(self) -> None:
        # The logs reach the disk first, so a checkpoint never counts a row that isn't there.
        self._episode_log.sync()
        self._update_log.sync()
        self._infos.sync()
        self.evaluations.sync()
        header, arrays = state.state_of(self.agent)
        unfinished = sorted((t.length, t.total) for t in self.unfinished() if t.length)
        header["config"] = self.run.config.identity()
        settings = header["settings"].items()
        header["changed_settings"] = {n: v for n, v in settings if v != self._settings.get(n)}
        header["position"] = Position(
            steps=self.steps,
            episodes=self.episodes,
            seconds=self.seconds,
            stopped=self.stopped,
            episodes_bytes=self._episode_log.size,
            episodes_crc=self._episode_log.checksum,
            updates_bytes=self._update_log.size,
            updates_crc=self._update_log.checksum,
            unfinished=[[total, length] for length, total in unfinished[-_MAX_UNFINISHED:]],
        ).model_dump()
        archive.write(self.run.folder / CHECKPOINT, header, {**arrays, **self.loop_state})
