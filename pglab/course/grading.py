"""`grade`: a folder of students' notebooks, as a table of verdicts."""

import csv
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from agents.errors import InputError
from agents.storage.archive import StrPath, replacing
from pglab.course.checking import TASKS
from pglab.envs.making import missing_extra
from pglab.text import tell

if TYPE_CHECKING:
    from pglab.course.marking import Marks

SECONDS = 600.0
MISSING = "missing"
_ENDINGS = (".ipynb", ".ipynb.txt", ".ipynb.json")  # some browsers add to a download's name


def grade(folder: StrPath, out: StrPath = "grades.csv", seconds: float = SECONDS) -> Path:
    """Run each notebook under `folder`, check its answers, and write a row for it to `out`.

    This runs the students' code, with all of your rights. A cell that takes more than `seconds`,
    or that kills its process, is left out, and the notebook is run again without it.
    """
    if not (find_spec("nbclient") and find_spec("ipykernel")):
        raise missing_extra("grading", "notebooks")
    from pglab.course.marking import mark

    folder, out = Path(folder), Path(out)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    if not 0 < seconds < 1e6:
        raise InputError(f"seconds should be above 0 and under a million, not {seconds}")
    if out.exists():
        raise InputError(f"{out} already exists, and may hold your own marks; choose another name")
    names = sorted(
        path.relative_to(folder)
        for path in folder.rglob("*")
        if path.name.lower().endswith(_ENDINGS) and path.is_file()
    )
    # Jupyter and macOS leave hidden copies.
    names = [name for name in names if not any(part.startswith(".") for part in name.parts)]
    if not names:
        raise InputError(f"{folder} holds no .ipynb files")

    marked: dict[str, Marks] = {}
    _write(out, marked)  # now, to find out whether it can be written
    tell(f"running the code in {len(names)} notebooks, with all of your rights")
    for name in names:
        marks = marked[name.as_posix()] = mark(folder / name, seconds)
        _write(out, marked)  # each time, so that Ctrl-C loses nothing
        tell("; ".join([f"{name}: {marks.correct} of {len(marks.outcomes)} correct", *marks.notes]))
    return out


def _write(out: Path, marked: "dict[str, Marks]") -> None:
    tasks = [task for task in TASKS if any(task in marks.outcomes for marks in marked.values())]
    rows: list[Sequence[object]] = [["notebook", "correct", "answers", *tasks, "notes"]]
    for name, marks in marked.items():
        outcomes = [marks.outcomes.get(task, MISSING) for task in tasks]
        counts = marks.correct, len(marks.outcomes)
        rows.append([_as_text(name), *counts, *outcomes, _as_text("; ".join(marks.notes))])
    # With the byte order mark, Excel reads names in any alphabet.
    with (
        replacing(out) as temporary,
        temporary.open("w", encoding="utf-8-sig", errors="replace", newline="") as file,
    ):
        csv.writer(file).writerows(rows)


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that begins as a formula does."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
