"""Choosing a folder for a run, and being its only writer."""

import os
import re
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from agents.errors import InputError
from pglab.runs.config import Config
from pglab.runs.folder import CONFIG, EVENTS, INIT, RUN_FILES, SWEEP, Run

_OURS = [*RUN_FILES, INIT, "seed-*", "seeds", "result.json", "result.png"]
_OURS += [EVENTS, SWEEP, "trials.db", "best.json"]


def new_folder(name: str) -> Path:
    """A path under `runs/` that nothing has used, and that no other command will choose."""
    plain = re.sub(r"[^\w-]+", "-", name)
    # The random part keeps apart commands that start in the same second, even on other machines.
    return Path("runs", f"{plain:.60}-{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(3)}")


def unused(path: Path) -> Path:
    """`path`, or if that is taken, the same with a number."""
    numbered = (path.with_stem(f"{path.stem}-{n}") if n > 1 else path for n in count(1))
    return next(candidate for candidate in numbered if not os.path.lexists(candidate))


@contextmanager
def reserved(path: Path) -> Iterator[Path]:
    """An `unused` file, made at once so that no other command takes it. An error removes it."""
    while True:
        with suppress(FileExistsError):
            (file := unused(path)).touch(exist_ok=False)
            break
    try:
        yield file
    except BaseException:
        file.unlink()
        raise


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
