"""The CSV files of a run, which can be wound back to a checkpoint."""

import os
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from agents.errors import InputError
from agents.experience.spaces import Array


class Log:
    """An append-only CSV file. Opening it drops whatever follows its first `size` bytes."""

    def __init__(self, path: Path, size: int, checksum: int) -> None:
        if path.is_symlink():  # a folder from somebody else must not cut a file outside it
            raise InputError(f"{path} is a link; a run only writes files of its own")
        if size > (path.stat().st_size if path.exists() else 0):
            raise InputError(f"{path} is shorter than at the last checkpoint; was it edited?")
        if size:
            with path.open("rb") as file:
                if zlib.crc32(file.read(size)) != checksum:
                    raise InputError(
                        f"{path} has changed since the last checkpoint; was it edited?"
                    )
        self._file = path.open("ab", buffering=0)
        self._file.truncate(size)
        self._path, self.size, self.checksum = path, size, checksum

    def append(self, names: Sequence[str], lines: Iterable[str]) -> None:
        text = "".join(lines) if self.size else ",".join(names) + "\n" + "".join(lines)
        data = text.encode()
        rest = memoryview(data)
        try:
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError as error:
            raise OSError(error.errno, f"cannot write {self._path}: {error.strerror}") from None
        self.size += len(data)
        self.checksum = zlib.crc32(data, self.checksum)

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
