"""The CSV files of a run, which can be wound back to a checkpoint."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from agents.errors import InputError
from agents.spaces import Array


class Log:
    """An append-only CSV file. Opening it at `size` drops whatever was written after that."""

    def __init__(self, path: Path, size: int) -> None:
        if path.is_symlink():  # a folder from somebody else must not cut a file outside it
            raise InputError(f"{path} is a link; a run only writes files of its own")
        if size > (path.stat().st_size if path.exists() else 0):
            raise InputError(f"{path} is shorter than at the last checkpoint; was it edited?")
        self._file = path.open("a+b", buffering=0)
        self._file.seek(max(size - 1, 0))
        if size and self._file.read(1) != b"\n":
            self._file.close()
            raise InputError(f"{path} has changed since the last checkpoint; was it edited?")
        self._file.truncate(size)
        self._path, self.size = path, size

    def append(self, names: Sequence[str], lines: Iterable[str]) -> None:
        text = "".join(lines) if self.size else ",".join(names) + "\n" + "".join(lines)
        rest = memoryview(text.encode())
        try:
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError as error:
            raise OSError(error.errno, f"cannot write {self._path}: {error.strerror}") from None
        self.size += len(text.encode())

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()


def by_window(steps: Array, values: Array, window: int) -> tuple[Array, Array, Array]:
    """Average the updates that fall in the same `window` steps: (last step, count, means)."""
    starts = np.flatnonzero(np.diff((steps - 1) // window, prepend=-1))
    counts = np.diff(starts, append=len(steps))
    means = np.add.reduceat(values, starts, dtype=np.float64) / counts[:, np.newaxis]
    return steps[starts + counts - 1], counts, means
