"""The site builds by the docs' own command, needs no network, and fails on a broken link."""

import re
import shlex
from urllib.parse import unquote

import pytest

from tests.helpers import ROOT, python

pytestmark = pytest.mark.slow


def test_it_builds_and_all_that_a_page_loads_or_links_to_is_in_it(tmp_path):
    command = re.search(
        r"sphinx-build (.*) build/site", (ROOT / "docs/teaching.md").read_text("utf-8")
    )
    python("-m", "sphinx", *shlex.split(command[1]), tmp_path, cwd=ROOT, timeout=900)
    for page in tmp_path.rglob("*.html"):
        text = page.read_text("utf-8")
        for tag, address in re.findall(r'<(\w+) [^>]*?(?:src|href)="([^"#]+)', text):
            is_remote = tag == "a" and address.startswith("https://")
            file = page.parent / unquote(address.partition("?")[0])
            assert is_remote or address.startswith("data:") or file.exists(), (page, address)
    lesson = (tmp_path / "notebooks/02-policy-gradient.html").read_text("utf-8")
    assert all(part in lesson for part in ("<math", "<img", "<table"))
    assert "play_qlearning" in (tmp_path / "docs/site/reference.html").read_text("utf-8")
    assert "acrobot" in (tmp_path / "searchindex.js").read_text("utf-8")
    assert (tmp_path / "index.html").exists()


def test_a_broken_link_fails_the_build(tmp_path):
    def build(link):
        (tmp_path / "page.md").write_text(f"# Page\n\n[a link]({link})\n")
        options = ["-q", "-W", "-D", "root_doc=page", "-c", ROOT / "docs/site"]
        return python("-m", "sphinx", *options, tmp_path, tmp_path / "out", check=False)

    assert build("page.md").returncode == 0
    broken = build("nowhere.md")
    assert broken.returncode != 0
    assert "nowhere" in broken.stderr
