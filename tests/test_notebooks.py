"""The notebooks run, are stored fit to read, and `docs/notes.md` points at things that exist."""

import pkgutil
import re
import shlex
import shutil

import nbformat
import pytest

from pglab import course
from pglab.course.checking import TASKS
from tests.helpers import ROOT, python

FOLDER = ROOT / "notebooks"
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))
INDEX = (FOLDER / "README.md").read_text("utf-8")
MACHINE_PATH = re.compile(r"/(home|root|tmp|Users|usr|var)/|[A-Z]:\\|site-packages|0x[0-9a-f]{8}")

each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def cells(path, kind):
    return [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == kind]


def exercises(path):
    code = "\n".join(cell.source for cell in cells(path, "code"))
    return re.findall(r"^check\((\w+)\)$", code, re.M)


def assert_executed_cleanly(path):
    nbformat.validate(nbformat.read(path, 4))
    code = cells(path, "code")
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    assert not any("execution" in cell.metadata for cell in code), "it holds timings"
    texts = []
    for output in (output for cell in code for output in cell.outputs):
        assert output.output_type != "error", output.evalue
        assert output.get("name") != "stderr", output.text
        texts.append(output.get("text") or output.data.get("text/plain", ""))
    assert [text for text in texts if MACHINE_PATH.search(text) or str(ROOT) in text] == []
    assert not any(text.startswith("Correct") for text in texts), "it holds a solution"
    unsolved = "Not yet" if "silent-bugs" in str(path) else "Not attempted"
    assert sum(text.startswith(unsolved) for text in texts) == len(exercises(path))


@pytest.mark.slow
@each_notebook
def test_it_runs_in_a_fresh_kernel_from_another_folder(path, tmp_path):
    # The index's own command, so that it cannot go stale. The kernel starts in the copy's folder.
    command = shlex.split(re.search(r"^jupyter (nbconvert .*) notebooks/\*", INDEX, re.M)[1])
    copy = shutil.copy(path, tmp_path)
    python("-m", *command, copy, cwd=tmp_path, timeout=900)
    assert_executed_cleanly(copy)
    assert [file.name for file in tmp_path.iterdir()] == [path.name], "it left files behind"


@each_notebook
def test_it_is_stored_executed_and_clean(path):
    assert_executed_cleanly(path)


@each_notebook
def test_it_has_the_courses_form(path):
    code = [cell.source for cell in cells(path, "code")]
    assert "pglab.configure()" in code[0]
    assert len(re.findall(r"^SEED = ", "\n".join(code), re.M)) == 1
    assert 2 <= len(exercises(path)) <= 3
    assert f"({path.name})" in INDEX


def test_source_is_the_code_that_runs():
    shown = course.source(course.table)
    assert repr(shown).startswith("# table, in pglab/course/display.py\ndef table(")
    assert repr(shown).partition("\n")[2] in (ROOT / "pglab/course/display.py").read_text("utf-8")


def test_each_exercise_is_set_once():
    assert sorted(name for path in NOTEBOOKS for name in exercises(path)) == sorted(TASKS)


def test_together_they_are_small():
    assert 0 < sum(path.stat().st_size for path in NOTEBOOKS) < 10_000_000


def test_their_links_lead_to_files():
    texts = [INDEX, *(cell.source for path in NOTEBOOKS for cell in cells(path, "markdown"))]
    links = re.findall(r"\]\(([^)#]+)", "\n".join(texts))
    assert [link for link in links if not (FOLDER / link).exists()] == []


def test_the_notes_page_cites_code_and_tests_that_exist():
    page = (ROOT / "docs" / "notes.md").read_text("utf-8")
    names = re.findall(r"`((?:agents|pglab|play)\.[\w.]+)`", page)
    tests = re.findall(r"\[`(test_\w+)`\]\(\.\./(\w+/\w+\.py)\)", page)
    assert names
    assert len(tests) == page.count("`test_") > 0
    for name in names:
        pkgutil.resolve_name(name)
    for test, file in tests:
        assert f"\ndef {test}(" in (ROOT / file).read_text("utf-8"), test
