"""Installed outside the checkout, from a wheel and from a git URL."""

import shutil
import subprocess
import sys

import pytest

from tests.helpers import ROOT, user_environment

pytestmark = pytest.mark.slow


def run(*command, cwd, **variables):
    variables = {**user_environment(), "PYTHONPATH": "", **variables}
    done = subprocess.run(
        [*map(str, command)], cwd=cwd, env=variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_is_whole(source, tmp_path):
    copy, site = tmp_path / "copy", tmp_path / "site"
    unwanted = shutil.ignore_patterns(".*", "runs", "build", "*.egg-info", "__pycache__")
    shutil.copytree(ROOT, copy, ignore=unwanted)
    pip = [sys.executable, "-m", "pip"]
    if source == "wheel":
        run(*pip, "wheel", "--no-deps", copy, cwd=tmp_path)
        (package,) = tmp_path.glob("*.whl")
    else:
        git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for step in ["init"], ["add", "."], ["commit", "-m", "Copy"]:
            run(*git, *step, cwd=copy)
        package = f"git+{copy.as_uri()}"
    run(*pip, "install", "--no-deps", "--target", site, package, cwd=tmp_path)
    shutil.rmtree(copy)

    def installed(*command):
        return run(*command, cwd=tmp_path, PYTHONPATH=str(site))

    where = "import agents, pglab, play, train_acrobot as t; print(agents, pglab, play, t)"
    assert installed(sys.executable, "-c", where).count(str(site)) == 4
    # `.ci/install` goes on to run the Acrobot experiment from a wheel.
    assert "ppo-clip" in installed(site / "bin" / "pglab", "list")
