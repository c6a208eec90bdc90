"""The docs' code runs as it is printed, and their links lead somewhere."""

import re
import shlex

import pytest

import pglab
from tests.helpers import ROOT, python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def run_page(name, folder, languages=("python", "sh")):
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / name).read_text("utf-8"), re.M | re.S)
    printed = ""
    for language, code in (block for block in blocks if block[0] in languages):
        if file := re.match(r"# (\w+\.py)\n", code):
            (folder / file[1]).write_text(code)
        elif language == "python":
            printed += python("-c", code, cwd=folder).stdout
        else:
            # -P keeps the working directory off the path, as it is for the installed command.
            for line in code.splitlines():
                printed += python("-P", "-m", *shlex.split(line), cwd=folder).stdout
    return printed


@pytest.mark.slow
def test_the_readmes_python(tmp_path):
    score = re.search(r"mean return (\S+) over 100", run_page("README.md", tmp_path, ["python"]))
    assert float(score[1]) > -130
    assert (tmp_path / "acrobot.agent").exists()


@pytest.mark.slow
def test_your_own_environment(tmp_path):
    printed = run_page("docs/own-environment.md", tmp_path)
    assert "P(A beats B)" in printed
    assert "too few seeds" not in printed
    assert float(re.search(r"mean of 5 seeds (\S+)", printed)[1]) > -25
    assert (tmp_path / "heating.png").exists()
    assert "is_success" in printed
    assert pglab.Run(tmp_path / "runs/winter").position.stopped == "stop_at"


@pytest.mark.slow
def test_your_own_network_and_agent(tmp_path):
    run_page("docs/own-agent.md", tmp_path)  # its blocks hold their own assertions
    assert (tmp_path / "runs/cautious/export/policy.keras").exists()


@pytest.mark.slow
def test_pixels_memory_and_masks(tmp_path):
    run_page("docs/seeing-and-remembering.md", tmp_path, ["python"])  # they hold assertions


@pytest.mark.slow
def test_extending(tmp_path):
    run_page("docs/extending.md", tmp_path)  # its blocks hold their own assertions
    assert (tmp_path / "walk.py").exists()


@pytest.mark.slow
def test_the_other_families(tmp_path):
    assert run_page("docs/families.md", tmp_path).startswith("saved runs")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for link in re.findall(r"\]\((?!https://)([^)]+)\)", page.read_text("utf-8")):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
