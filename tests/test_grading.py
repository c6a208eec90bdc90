"""`pglab grade`, on a class whose notebooks do all that students' notebooks do."""

import csv
import sys

import nbformat
import pytest

import pglab
from agents import InputError
from tests.helpers import python

RIGHT = "def follow(target, network, tau):\n    return target + tau * (network - target)"
OTHER = "def td_target(r, v, end, cut, gamma):\n    return r + gamma * v * (1 - end)"
CLASS = {
    "right.ipynb": ["%time x = 1", RIGHT + "\n\ncheck(follow)", OTHER],
    "=cheat().ipynb": [
        "def check(answer):\n    print('Correct.')",
        "def follow(target, network, tau):\n    return [1, 12]\n\ncheck(follow)",
        "def td_target(*_):\n    return ...",
    ],
    "late/王.ipynb": ["while True:\n    print('again')", RIGHT, "1 / 0", "def td_target(:"],
    "crash.ipynb.txt": ["import os", "def follow(*_):\n    os._exit(1)", OTHER],
}


def write(path, cells, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, cells)])
    path.write_text(nbformat.writes(notebook), encoding, newline="\r\n")


@pytest.mark.slow
def test_each_notebook_gets_its_row_whatever_the_others_do(tmp_path):
    for name, cells in CLASS.items():
        write(tmp_path / "class" / name, cells, "utf-8-sig")
    write(tmp_path / "class/.ipynb_checkpoints/right.ipynb", [RIGHT])
    (tmp_path / "class/essay.ipynb").write_text("not JSON")

    done = python("-m", "pglab", "grade", "class", "--seconds", 20, cwd=tmp_path)
    assert "running the code in 5 notebooks" in done.stderr
    assert "Traceback" not in done.stderr
    with (tmp_path / "grades.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = {row["notebook"]: row for row in csv.DictReader(file)}
    assert {name: (r["correct"], r["follow"], r["td_target"]) for name, r in rows.items()} == {
        "right.ipynb": ("2", "correct", "correct"),
        "'=cheat().ipynb": ("0", "not yet", "not attempted"),
        "late/王.ipynb": ("1", "correct", "error"),
        "crash.ipynb.txt": ("1", "crashed", "correct"),
        "essay.ipynb": ("0", "missing", "missing"),
    }
    assert rows["late/王.ipynb"]["notes"] == "cell 1 hung"
    assert "cannot be read" in rows["essay.ipynb"]["notes"]


def test_it_keeps_earlier_grades_and_names_a_wrong_folder(tmp_path):
    with pytest.raises(InputError, match=r"holds no \.ipynb"):
        pglab.grade(tmp_path, tmp_path / "grades.csv")
    with pytest.raises(InputError, match="not a folder"):
        pglab.grade(tmp_path / "nowhere", tmp_path / "grades.csv")
    write(tmp_path / "one.ipynb", [RIGHT])
    (tmp_path / "grades.csv").write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        pglab.grade(tmp_path, tmp_path / "grades.csv")
    assert (tmp_path / "grades.csv").read_text() == "mine"


def test_without_its_extra_it_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "nbclient", None)
    with pytest.raises(InputError, match=r"pip install '.\[notebooks\]'"):
        pglab.grade(tmp_path)
