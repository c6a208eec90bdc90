"""A run's CSV files whose columns are not known beforehand, as they hold numbers from `info`."""

import csv
import io
import math
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from agents.errors import InputError
from agents.storage.archive import replacing
from pglab.runs.logs import Table, require_own

_MAX_COLUMNS = 64

Row = Mapping[str, float]


def info_columns(info: Row) -> dict[str, float]:
    """The prefix keeps a name from being one of ours, or a spreadsheet's formula."""
    return {f"info/{name}": value for name, value in info.items()}


def read_sheet(path: Path) -> Table:
    """Its columns, with NaN for an empty cell. A file that is not there has none."""
    content = path.read_bytes() if path.exists() else b""
    try:
        names, *rows = [*filter(any, csv.reader(content.decode("utf-8-sig").splitlines()))] or [[]]
        if rows and not content.endswith(b"\n") and len(rows[-1]) < len(names):
            rows.pop()  # a run that is going on, or was killed, may be halfway through it
        if names and "step" not in (names := [name.strip() for name in names]):
            raise ValueError("its first line should name a column 'step'")
        values = np.array([[float(cell.strip() or "nan") for cell in row] for row in rows])
        return dict(zip(names, values.reshape(len(rows), len(names)).T, strict=True))
    except (ValueError, csv.Error) as error:
        raise InputError(f"{path} is not as training wrote it: {error!s:.100}") from None


class Sheet:
    """It is made by its first row. Opening it drops the rows from after the run's `steps`."""

    def __init__(self, path: Path, steps: int) -> None:
        require_own(path)
        self._path = path
        self._waiting: list[Row] = []
        kept = [row for row in self._rows() if row["step"] <= steps]
        self.last: Row | None = max(kept, key=lambda row: row["step"], default=None)
        self.names = dict.fromkeys(name for row in kept for name in row).keys()
        self._written = list(self.names)
        if path.exists():
            self._rewrite(kept)

    def add(self, row: Row) -> None:
        if not row.keys() <= self.names:
            self.names = dict.fromkeys([*dict.fromkeys([*self.names, *row])][:_MAX_COLUMNS]).keys()
        self._waiting.append(row)
        self.last = row

    def write(self) -> None:
        rows, self._waiting = self._waiting, []
        if len(self.names) > len(self._written):
            self._written = list(self.names)
            self._rewrite([*self._rows(), *rows])
        elif rows:
            with self._path.open("ab") as file:
                file.write(self._text(rows, header=False))

    def sync(self) -> None:
        if self._written:
            with self._path.open("ab") as file:
                os.fsync(file.fileno())

    def _rows(self) -> list[Row]:
        table = read_sheet(self._path)
        rows = zip(*(column.tolist() for column in table.values()), strict=True)
        return [{n: v for n, v in zip(table, r, strict=True) if not math.isnan(v)} for r in rows]

    def _rewrite(self, rows: list[Row]) -> None:
        with replacing(self._path) as temporary:
            temporary.write_bytes(self._text(rows, header=bool(self._written)))

    def _text(self, rows: Iterable[Row], header: bool) -> bytes:
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerows([self._written] if header else [])
        writer.writerows([f"{r[n]:.15g}" if n in r else "" for n in self._written] for r in rows)
        return text.getvalue().encode(errors="replace")
