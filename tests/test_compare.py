"""Comparison, on run folders written by hand so that the right figures are known."""

import numpy as np
import pytest

import pglab
from agents import InputError
from agents.storage import archive
from pglab.curves import curves
from pglab.runs.logs import by_window


def fake_run(folder, score, seed=0, agent="ppo", env="CartPole-v1", done=100):
    """100 episodes of 10 steps. Only the last tenth returns `score`."""
    pglab.plan(agent, env, steps=1000, seed=seed).write(folder / "config.json")
    lines = [f"{i},{10 * i},{i / 10},{score if i >= 90 else -7},10\n" for i in range(1, done + 1)]
    (folder / "episodes.csv").write_text("episode,step,seconds,return,length\n" + "".join(lines))
    archive.write(folder / "checkpoint.agent", {"position": {"steps": 10 * done}}, {})
    return folder


def fake_study(folder, scores, agent="ppo"):
    pglab.plan(agent, "CartPole-v1", steps=1000, seeds=len(scores)).write(folder / "config.json")
    for seed, score in enumerate(scores):
        fake_run(folder / f"seed-{seed}", score, seed, agent)
    return folder


def test_the_interquartile_mean_and_the_chance_of_winning(tmp_path):
    a = fake_study(tmp_path / "a", [-1000, 1, 2, 3, 4, 5, 6, 1000])
    b = fake_study(tmp_path / "b", [0, 1, 2, 3, 4], "a2c")
    result = pglab.compare(b, a)
    assert [(g.name, g.iqm) for g in result.groups] == [("a", 3.5), ("b", 2)]
    assert all(g.interval[0] < g.iqm < g.interval[1] for g in result.groups)
    (contest,) = result.contests
    assert contest.chance == (0 + 1.5 + 2.5 + 3.5 + 4.5 + 5 + 5 + 5) / 40
    assert contest.interval[0] < 0.5 < contest.interval[1]
    assert contest.verdict == "no clear difference"
    assert not result.notes


def test_a_clear_win_is_called_only_with_enough_seeds(tmp_path):
    a, b = fake_study(tmp_path / "a", range(10, 15)), fake_study(tmp_path / "b", range(5), "a2c")
    assert pglab.compare(a, b).contests[0].verdict == "A is better"
    few = pglab.compare(a, b / "seed-0", b / "seed-1")
    assert (few.contests[0].verdict, few.contests[0].interval) == ("cannot tell", None)
    assert few.groups[1].scores == [0, 1]
    assert "Too few seeds to tell" in str(few)


def test_a_repeated_or_unfinished_seed_is_no_evidence(tmp_path):
    study = fake_study(tmp_path / "a", [1, 2, 3])
    fake_run(study / "seed-2", 3, seed=2, done=5)
    result = pglab.compare(study, fake_run(tmp_path / "again", 1))
    assert result.groups[0].scores == [1, 2]
    assert "repeats seed 0" in str(result)
    assert "seed-2 is unfinished" in str(result)


def test_different_tasks_are_not_ranked(tmp_path):
    result = pglab.compare(
        fake_run(tmp_path / "a", 1), fake_run(tmp_path / "b", 2, env="Acrobot-v1")
    )
    assert not result.contests
    assert "different environments" in str(result)


@pytest.mark.parametrize("x", ["steps", "seconds"])
def test_names_stay_text_in_the_table_and_the_figure(x, tmp_path):
    name = r"_[red]$\bad$ :smile:"
    figure = tmp_path / "figure.svg"
    assert name in str(pglab.compare(fake_run(tmp_path / name, 1), x=x, out=figure))
    assert "[red]" in figure.read_text()


def test_logs_saved_by_a_spreadsheet_read_the_same_or_are_refused(tmp_path):
    log = fake_run(tmp_path, 4) / "episodes.csv"
    text = log.read_text()
    for variant in text.replace("\n", "\r\n").encode("utf-8-sig"), text.rstrip().encode():
        log.write_bytes(variant)
        assert pglab.compare(tmp_path).groups[0].scores == [4]
    for variant in text.replace(",", ";"), text.replace(",-7,", ",x,"), text.replace("-7", "nan"):
        log.write_text(variant)
        with pytest.raises(InputError, match=r"episodes\.csv is not as training wrote it"):
            pglab.compare(tmp_path)


def test_curves_are_bin_means_as_far_as_every_run_goes():
    steps = np.arange(1.0, 13)
    tables = [{"step": steps, "return": steps}, {"step": steps[:6], "return": np.ones(6)}]
    grid, returns = curves(tables, "step")
    assert (grid.tolist(), returns.tolist()) == ([1.5, 4.5], [[2, 5], [1, 1]])


def test_updates_are_averaged_by_window():
    steps, counts, means = by_window(np.array([5, 10, 15, 40]), np.array([[1], [3], [7], [9]]), 10)
    assert (steps.tolist(), counts.tolist()) == ([10, 15, 40], [2, 1, 1])
    assert means.ravel().tolist() == [2, 7, 9]
