"""The folder of a run that was given none. It goes with the run, unless its path is shown."""

import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pglab.runs.folder import CHECKPOINT, EVENTS

_removals: dict[Path, "weakref.finalize[..., TemporaryFolder]"] = {}


class TemporaryFolder:
    """The folder is removed when this object is, or when Python ends."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="pglab-")).resolve()
        _removals[self.path] = weakref.finalize(self, _remove, self.path)


def _remove(path: Path) -> None:
    _removals.pop(path, None)
    shutil.rmtree(path, ignore_errors=True)


def lasting(path: Path) -> Path:
    """`path`, which the user is about to be shown. If its folder was temporary, it is no longer."""
    for folder in path.resolve(), *path.resolve().parents:
        if removal := _removals.pop(folder, None):
            removal.detach()
    return path


@contextmanager
def kept_on_error(folder: Path) -> Iterator[None]:
    """An error or an interruption names the folder, so keep whatever has been saved in it."""
    try:
        yield
    except BaseException:
        if any(any(folder.rglob(name)) for name in (CHECKPOINT, EVENTS)):
            lasting(folder)
        raise
