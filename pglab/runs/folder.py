"""Reading a run's folder. Nothing here imports TensorFlow."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from numpy.typing import NDArray
from pydantic import Field

import agents
from agents.errors import InputError
from agents.settings import Checked, Natural, NonNegative
from agents.storage import archive
from agents.storage.archive import StrPath
from pglab import catalogue
from pglab.runs import config as configs
from pglab.runs.config import Config
from pglab.runs.logs import EPISODE_COLUMNS, Table, as_written, parse_table, read_table
from pglab.runs.sheet import read_sheet
from pglab.text import score_text

if TYPE_CHECKING:
    from agents.base import Agent

CONFIG, EPISODES, UPDATES = "config.json", "episodes.csv", "updates.csv"
CHECKPOINT, EVENTS, SWEEP = "checkpoint.agent", "events.log", "sweep.json"
INFOS, EVALUATIONS, BEST_AGENT, INIT = "infos.csv", "evaluations.csv", "best.agent", "init.agent"
# Written in this order, a folder that is only half written still holds a run that can be resumed.
RUN_FILES = [CONFIG, EPISODES, UPDATES, INFOS, EVALUATIONS, BEST_AGENT, CHECKPOINT]

Stopped = Literal["stop_at", "callback"] | None  # what ended a run before its length


class Position(Checked):
    """How far a run had come at a checkpoint."""

    steps: Natural = 0
    episodes: Natural = 0
    seconds: NonNegative = 0.0
    stopped: Stopped = None
    episodes_bytes: Natural = 0
    episodes_crc: Natural = 0
    updates_bytes: Natural = 0
    updates_crc: Natural = 0
    # [return so far, length so far] of the episodes under way. Format 1 did not record them.
    unfinished: list[Annotated[list[float], Field(min_length=2, max_length=2)]] | None = None


class Best(Checked):
    """The agent that scored highest while its run trained."""

    step: Natural
    chosen_for: float  # that score. It is too high, being the highest of several noisy ones.
    # Its mean return over fresh episodes, which are played when the run ends.
    mean: float | None = None
    summary: str | None = None

    def __str__(self) -> str:
        chosen = f"the best agent is from step {self.step:,}, where it scored "
        fresh = f"; on fresh episodes, {self.summary}" if self.summary else ""
        return f"{chosen}{score_text(self.chosen_for)}{fresh}"


class Run:
    """A folder that `train` wrote: one run, or a study with a folder for each of its seeds."""

    def __init__(self, folder: StrPath) -> None:
        self.folder = Path(folder)
        if (self.folder / SWEEP).is_file():
            raise InputError(f"{self.folder} is a sweep; its winner's study is its trial-N folder")
        if not (self.folder / CONFIG).is_file():
            raise InputError(f"{self.folder} is not a run folder: it has no {CONFIG}")
        self.config = Config.check(configs.read(self.folder / CONFIG))
        self.keeps_alive: Any = None  # a temporary folder lasts as long as its runs
        self.extras: Any = None  # the functions that `train` was given, for `resume`

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"

    @property
    def runs(self) -> list["Run"]:
        """A study's runs that have begun, in the order of their seeds. For one run, itself."""
        if self.config.seeds is None:
            return [self]
        folders = (seed_folder(self.folder, seed) for seed in study_seeds(self.config))
        runs = [Run(folder) for folder in folders if (folder / CONFIG).exists()]
        for run in runs:
            run.keeps_alive = self.keeps_alive
        return runs

    @property
    def episodes(self) -> Table:
        """The columns of `episodes.csv`."""
        return read_table(self._file(EPISODES), EPISODE_COLUMNS)

    @property
    def updates(self) -> Table:
        """The columns of `updates.csv`."""
        return read_table(self._file(UPDATES), [])

    @property
    def infos(self) -> Table:
        """The columns of `infos.csv`: the numbers in each episode's last `info`."""
        return read_sheet(self._file(INFOS))

    @property
    def evaluations(self) -> Table:
        """The columns of `evaluations.csv`."""
        return read_sheet(self._file(EVALUATIONS))

    @property
    def best(self) -> Best | None:
        """None until the run has been evaluated."""
        path = self._file(BEST_AGENT)
        if not path.exists():
            return None
        with archive.reading(path):
            return Best.check(archive.read_header(path)["best"])

    @property
    def position(self) -> Position:
        """How far the run had come at its latest checkpoint."""
        path = self._file(CHECKPOINT)
        if not path.exists():
            return Position()
        with archive.reading(path):
            return Position.check(archive.read_header(path)["position"])

    @property
    def finished(self) -> bool:
        position = self.position
        return bool(position.stopped or getattr(position, self.config.unit) >= self.config.length)

    def episodes_until(self, position: Position) -> Table:
        """The episodes that a checkpoint counts, if its checksum shows that none was edited."""
        if not position.episodes_bytes:
            return self.episodes
        path = self._file(EPISODES)
        content = as_written(path, position.episodes_bytes, position.episodes_crc)
        return parse_table(content, path, EPISODE_COLUMNS)

    def save_config(self) -> None:
        """Write `config` to the folder, if it has been changed."""
        if self.config != Run(self.folder).config:
            self.config.write(self.folder / CONFIG)

    def load_agent(self, best: bool = False) -> "Agent":
        """The agent at the latest checkpoint or, with `best`, the one that scored highest."""
        path = self._agent_file(best)
        catalogue.define(self.config.agent)
        return agents.load(path)

    def restore(self, agent: "Agent", best: bool = False) -> dict[str, NDArray[Any]]:
        """Put the checkpoint into an agent built from this config. Returns the file's arrays."""
        path = self._agent_file(best)
        header, arrays = archive.read(path)
        with archive.reading(path):
            for key, value in self.config.identity().items():
                if header["config"][key] != value:
                    raise InputError(f"it was saved with other {key} than {CONFIG} has now")
            for name, value in header.get("changed_settings", {}).items():
                if name in type(agent.settings).model_fields:
                    setattr(agent, name, value)
            agent.restore(header, arrays)
        return arrays

    def _agent_file(self, best: bool) -> Path:
        path = self._file(BEST_AGENT if best else CHECKPOINT)
        if path.exists():
            return path
        if best and not self.config.eval_every:
            raise InputError(
                f"{self.folder} has no best agent; train with --eval-every to keep one"
            )
        what = "best agent" if best else "checkpoint"
        raise InputError(f"{self.folder} has no {what} yet; `pglab resume` goes on with it")

    def _file(self, name: str) -> Path:
        if self.config.seeds is not None:
            first = seed_folder(self.folder, self.config.seed)
            raise InputError(f"{self.folder} is a study; name one of its runs, such as {first}")
        return self.folder / name


def as_run(run: "Run | StrPath") -> Run:
    return run if isinstance(run, Run) else Run(run)


def run_of(source: Any, best: bool) -> Run | None:
    """The run that `source` names, or None if it is an agent."""
    if not hasattr(source, "decide"):
        return as_run(source)
    if best:
        raise InputError("best chooses among a run's agents, so give a run and not an agent")
    return None


def load_agent(folder: Run | StrPath, best: bool = False) -> "Agent":
    """The latest agent of a run or, with `best`, the one that scored highest while it trained."""
    return as_run(folder).load_agent(best)


def study_seeds(config: Config) -> range:
    return range(config.seed, config.seed + (config.seeds or 1))


def seed_folder(study: Path, seed: int) -> Path:
    return study / f"seed-{seed}"
