"""The CSV files of a run, which can be wound back to a checkpoint."""

import csv
import io
import os
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from agents.errors import InputError
from agents.experience.spaces import Array
from agents.storage.archive import replacing

EPISODE_COLUMNS = ["episode", "step", "seconds", "return", "length"]
# How the recorder writes each column. Any other is a diagnostic.
_FORMATS = dict.fromkeys(["episode", "step", "length", "updates"], ".0f")
_FORMATS |= {"seconds": ".3f", "return": ".8g"}
_DIAGNOSTIC_FORMAT = ".6g"

Table = dict[str, NDArray[np.float64]]


class Log:
    """An append-only CSV file. Opening it drops whatever follows its first `size` bytes."""

    def __init__(self, path: Path, size: int, checksum: int) -> None:
        require_own(path)
        content = as_written(path, size, checksum)
        if content and not path.read_bytes().startswith(content):
            with replacing(path) as temporary:
                temporary.write_bytes(content)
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


def require_own(path: Path) -> None:
    if path.is_symlink():  # a folder from somebody else must not cut a file outside it
        raise InputError(f"{path} is a link; a run only writes files of its own")


def as_written(path: Path, size: int, checksum: int) -> bytes:
    """A log's first `size` bytes as training wrote them, which `checksum` proves.

    An editor or a spreadsheet may have saved it again since, as long as its numbers are the same.
    """
    content = path.read_bytes() if path.exists() else b""
    if zlib.crc32(content[:size]) == checksum:
        return content[:size]
    respelled = _respelled(content)
    if zlib.crc32(respelled[:size]) == checksum:
        return respelled[:size]
    problem = "is shorter than at" if len(content) < size else "has changed since"
    raise InputError(
        f"{path} {problem} the last checkpoint, by its checksum; if its rows, columns or "
        "separators were changed, put the original back"
    )


def _respelled(content: bytes) -> bytes:
    """The same rows with the recorder's line ends and digits, as far as they can be read."""
    lines = []
    with suppress(ValueError, StopIteration, csv.Error):
        rows = filter(any, csv.reader(content.decode("utf-8-sig").splitlines()))
        names = [name.strip() for name in next(rows)]
        formats = [_FORMATS.get(name, _DIAGNOSTIC_FORMAT) for name in names]
        lines.append(",".join(names))
        for row in rows:
            cells = zip(map(float, row), formats, strict=True)
            lines.append(",".join(format(number, form) for number, form in cells))
    return "".join(f"{line}\n" for line in lines).encode()


def read_table(path: Path, required: list[str]) -> Table:
    return parse_table(path.read_bytes() if path.exists() else b"", path, required)


def parse_table(content: bytes, path: Path, required: list[str]) -> Table:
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


def by_window(steps: Array, values: Array, window: int) -> tuple[Array, Array, Array]:
    """Average the updates that fall in the same `window` steps: (last step, count, means)."""
    starts = np.flatnonzero(np.diff((steps - 1) // window, prepend=-1))
    counts = np.diff(starts, append=len(steps))
    means = np.add.reduceat(values, starts, dtype=np.float64) / counts[:, np.newaxis]
    return steps[starts + counts - 1], counts, means
