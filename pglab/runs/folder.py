"""Run folders: finding, claiming and reading them. Nothing here imports TensorFlow."""

import io
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from filelock import FileLock, Timeout
from numpy.typing import NDArray

import agents
from agents.errors import InputError
from agents.settings import Checked, Natural, NonNegative
from agents.storage import archive
from agents.storage.archive import StrPath
from pglab import catalogue
from pglab.runs import config as configs
from pglab.runs.config import Config

if TYPE_CHECKING:
    from agents.base import Agent

CONFIG, EPISODES, UPDATES = "config.json", "episodes.csv", "updates.csv"
CHECKPOINT, EVENTS, SWEEP = "checkpoint.agent", "events.log", "sweep.json"
EPISODE_COLUMNS = ["episode", "step", "seconds", "return", "length"]
_OURS = [CONFIG, EPISODES, UPDATES, CHECKPOINT, "seed-*", "seeds", "result.json", "result.png"]
_OURS += [EVENTS, SWEEP, "trials.db", "best.json"]

Table = dict[str, NDArray[np.float64]]


class Position(Checked):
    """How far a run had come at a checkpoint."""

    steps: Natural = 0
    episodes: Natural = 0
    seconds: NonNegative = 0.0
    episodes_bytes: Natural = 0
    episodes_crc: Natural = 0
    updates_bytes: Natural = 0
    updates_crc: Natural = 0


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
        return _read_table(self._file(EPISODES), EPISODE_COLUMNS)

    @property
    def updates(self) -> Table:
        """The columns of `updates.csv`."""
        return _read_table(self._file(UPDATES), [])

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
        return bool(getattr(self.position, self.config.unit) >= self.config.length)

    def save_config(self) -> None:
        """Write `config` to the folder, if it has been changed."""
        if self.config != Run(self.folder).config:
            self.config.write(self.folder / CONFIG)

    def load_agent(self) -> "Agent":
        """The agent at the latest checkpoint."""
        if not self._file(CHECKPOINT).exists():
            raise InputError(f"{self.folder} has no checkpoint yet; `pglab resume` goes on with it")
        catalogue.define(self.config.agent)
        return agents.load(self._file(CHECKPOINT))

    def restore(self, agent: "Agent") -> dict[str, NDArray[Any]]:
        """Put the checkpoint into an agent built from this config. Returns the file's arrays."""
        path = self._file(CHECKPOINT)
        header, arrays = archive.read(path)
        with archive.reading(path):
            for key, value in self.config.identity().items():
                if header["config"][key] != value:
                    raise InputError(f"it was saved with other {key} than {CONFIG} has now")
            agent.restore(header, arrays)
        return arrays

    def _file(self, name: str) -> Path:
        if self.config.seeds is not None:
            first = seed_folder(self.folder, self.config.seed)
            raise InputError(f"{self.folder} is a study; name one of its runs, such as {first}")
        return self.folder / name


def as_run(run: "Run | StrPath") -> Run:
    return run if isinstance(run, Run) else Run(run)


def load_agent(folder: Run | StrPath) -> "Agent":
    """The latest agent of a run."""
    return as_run(folder).load_agent()


def study_seeds(config: Config) -> range:
    return range(config.seed, config.seed + (config.seeds or 1))


def seed_folder(study: Path, seed: int) -> Path:
    return study / f"seed-{seed}"


def _read_table(path: Path, required: list[str]) -> Table:
    content = path.read_bytes() if path.exists() else b""
    try:
        # A run that is going on, or was killed, may be halfway through its last line.
        text = io.TextIOWrapper(io.BytesIO(content[: content.rfind(b"\n") + 1]), "utf-8-sig")
        names = text.readline().strip().replace('"', "").split(",")
        if content.count(b"\n") < 2:
            return {name: np.zeros(0) for name in required or filter(None, names)}
        if missing := [name for name in required if name not in names]:
            raise ValueError(f"its first line should name a column {missing[0]!r}")
        values = np.loadtxt(text, delimiter=",", quotechar='"', ndmin=2)
        if not np.isfinite(values).all():
            raise ValueError("it holds NaN or infinity")
        return dict(zip(names, values.T, strict=True))
    except ValueError as error:
        raise InputError(f"{path} is not as training wrote it: {error}") from None


def new_folder(name: str) -> Path:
    """A path under `runs/` that nothing has used."""
    plain = re.sub(r"[^\w-]+", "-", name)
    return unused(Path("runs", f"{plain}-{datetime.now():%Y%m%d-%H%M%S}"))


def unused(path: Path) -> Path:
    """`path`, or if that is taken, the same with a number."""
    numbered = (path.with_stem(f"{path.stem}-{n}") if n > 1 else path for n in count(1))
    return next(candidate for candidate in numbered if not candidate.exists())


def require_free(folder: Path) -> None:
    """Check, writing nothing that lasts, that a new run can go in `folder`."""
    if (folder / CONFIG).exists():
        raise InputError(f"{folder} already holds a run; choose another folder, or resume that run")
    for pattern in _OURS:
        for taken in folder.glob(pattern):
            raise InputError(f"a run would overwrite {taken}; choose another folder")
    require_writable(folder)


def require_writable(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from None


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the folder's only writer. The system frees the lock if the process dies."""
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"another process is writing to {folder}") from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def creating(folder: Path, config: Config) -> Iterator[Run]:
    """Start a run folder, and hold its lock."""
    require_free(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        require_free(folder)  # another process may have come and gone since the first look
        config.write(folder / CONFIG)
        yield Run(folder)
