"""Running one student's notebook in a kernel of its own, and checking the answers that it defines.

The verdicts come from checks that are run afresh, and never from what the notebook prints.
"""

import re
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellTimeoutError, DeadKernelError

from pglab.course.checking import TASKS

MAX_BYTES = 100 * 2**20
_MOST_RUNS = 4
_OUTCOMES = ("correct", "not attempted", "not yet")
# It names no variable, so it neither needs the student's imports nor is misled by their `check`.
_CHECK = (
    "__import__('pathlib').Path({file!r}).write_text("
    "__import__('pglab.course').course.checking.TASKS[{name!r}].check({name}).outcome)"
)


@dataclass
class Marks:
    outcomes: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def correct(self) -> int:
        return list(self.outcomes.values()).count("correct")


class _Kernel(NotebookClient):
    def output(self, *_: Any) -> None:
        """Nothing is kept, since a cell may print for ever."""


def mark(path: Path, seconds: float) -> Marks:
    try:
        cells = _code_cells(path)
    except Exception as error:  # nbformat has no one error for a file that is not a notebook
        return Marks(notes=[f"it cannot be read as a notebook: {error!s:.80}"])
    names = [name for name in TASKS if any(_defines(code, name) for code in cells.values())]
    marks = Marks(dict.fromkeys(names, "not reached"))
    for _ in range(_MOST_RUNS if names else 0):
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            if _run(cells, marks, Path(folder), seconds):
                break
    return marks


def _code_cells(path: Path) -> dict[int, str]:
    """Each code cell's text, by its place in the notebook, counted from 1."""
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"it is over {MAX_BYTES // 2**20} MB")
    notebook = nbformat.convert(nbformat.reader.reads(path.read_text("utf-8-sig")), 4)
    cells = enumerate(notebook.cells, 1)
    return {i: _without_checks(cell.source) for i, cell in cells if cell.cell_type == "code"}


def _without_checks(code: str) -> str:
    """Or each check would run twice, and an assignment's can take minutes."""
    return re.sub(r"(?m)^check\(\w+\)\s*$", "", code)


def _defines(code: str, name: str) -> bool:
    return bool(re.search(rf"(?m)^((def|class)\s+{name}\b|{name}\s*=)", code))


def _run(cells: dict[int, str], marks: Marks, folder: Path, seconds: float) -> bool:
    """Run the cells and then the checks. A step that fails to end is dropped, and gives False."""
    waiting = [name for name, outcome in marks.outcomes.items() if outcome == "not reached"]
    files = {name: folder / f"{name}.verdict" for name in waiting}
    checks = {name: _CHECK.format(file=str(file), name=name) for name, file in files.items()}
    steps: dict[Any, str] = {**cells, **checks}
    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, steps.values())])
    kernel = _Kernel(
        notebook,
        kernel_name="python3",
        timeout_func=lambda cell: seconds,
        allow_errors=True,
        shutdown_kernel="immediate",
    )
    with (folder / "kernel.log").open("w") as log, kernel.setup_kernel(cwd=folder, stderr=log):
        for index, step in enumerate(steps):
            try:
                kernel.execute_cell(notebook.cells[index], index)
            except (CellTimeoutError, DeadKernelError) as error:
                fate = "crashed" if isinstance(error, DeadKernelError) else "hung"
                marks.notes.append(f"{'cell ' * (step in cells)}{step} {fate}")
                code = cells.pop(step, "")
                marks.outcomes |= {n: fate for n in waiting if n == step or _defines(code, n)}
                return False
            if step in files:
                said = files[step].read_text() if files[step].exists() else None
                marks.outcomes[step] = said if said in _OUTCOMES else "error"
    return True
