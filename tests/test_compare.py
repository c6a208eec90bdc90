"""Comparison, on run folders written by hand so that the right figures are known."""

import shutil
import warnings

import gymnasium as gym
import numpy as np
import pytest

import pglab
from agents import InputError
from agents.storage import archive
from pglab.analysis.scores import Evaluation
from pglab.curves import curves
from pglab.runs.logs import by_window
from pglab.runs.progress import Display
from pglab.sweeps.trials import Outcome
from tests.helpers import ROOT, slow, small_settings
from tests.probes import Probe


def fake_run(folder, score, seed=0, agent="ppo", env="CartPole-v1", done=100, **options):
    """100 episodes of 10 steps. Only the last tenth returns `score`."""
    pglab.plan(agent, env, steps=1000, seed=seed, **options).write(folder / "config.json")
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


def test_five_seeds_get_an_interval_as_wide_as_they_need(tmp_path):
    # Even their whole range holds the true centre only 15 times in 16.
    assert pglab.compare(fake_study(tmp_path, range(5))).groups[0].interval == (0, 4)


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


def test_a_bar_or_chinese_in_a_name_breaks_neither_the_table_nor_the_figure(tmp_path):
    runs = fake_run(tmp_path / "a|b", 1), fake_run(tmp_path / "实验一", 2, agent="a2c")
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # Matplotlib warns of each box that it draws
        text = str(pglab.compare(*runs, out=tmp_path / "figure.svg"))
    assert "实验一" in text
    assert r"a\|b" in text
    assert {row.replace(r"\|", "").count("|") for row in text.splitlines()[:4]} == {7}
    drawn = (tmp_path / "figure.svg").read_text("utf-8")
    assert "实验一" in drawn or "row 1 of the table" in drawn


def test_a_log_that_was_cut_or_sorted_is_refused(tmp_path):
    log = shutil.copytree(ROOT / "tests" / "format_1" / "run", tmp_path / "run") / "episodes.csv"
    header, *rows = log.read_text().splitlines(keepends=True)
    for edited in rows[:-2], rows[::-1]:
        log.write_text("".join([header, *edited]))
        with pytest.raises(InputError, match=r"episodes\.csv .* checksum"):
            pglab.compare(log.parent)


class Balancing(Probe):
    """Three episodes of two steps, and then one that goes on."""

    def step(self, action):
        self.length = 2 if len(self.actions) < 6 else 10**9
        return super().step(action)


@pytest.mark.parametrize(
    ("agent", "options"),
    [
        ("a2c", {"envs": 2}),
        ("a2c", {"envs": 1, "loop": "play"}),
        slow("a3c", {"workers": 2}),
        slow("a3c", {"workers": 2, "jobs": 2}),
    ],
)
def test_an_episode_that_outlasts_the_run_counts(agent, options):
    def limited():
        return gym.wrappers.TimeLimit(Balancing(), 100_000)

    run = pglab.train(agent, limited, steps=200, progress=False, **small_settings(agent, **options))
    result = pglab.compare(run)
    assert f"| {run.position.steps} " in str(result)
    assert "unfinished episode" in str(result)
    if agent == "a2c":
        assert result.groups[0].scores == [200 / options["envs"] - 6]
    else:
        # The workers share the steps as they happen to, so one's short episodes may come late.
        late = run.episodes["return"][run.episodes["step"] >= 0.9 * run.position.steps]
        long = [total for total, length in run.position.unfinished if length > 2]
        assert max(long) > 80
        assert result.groups[0].scores == [pytest.approx(np.mean([*late, *long]))]


def test_episodes_that_have_only_not_had_their_time_do_not_count():
    settings = small_settings("a2c", envs=2)
    run = pglab.train("a2c", "Pendulum-v1", steps=600, progress=False, **settings)
    assert [length for _, length in run.position.unfinished] == [100, 100]
    (group,) = pglab.compare(run).groups
    assert (group.steps, group.scores) == (600, [run.episodes["return"].mean()])


def test_scores_are_printed_with_enough_digits(tmp_path, capsys):
    def printed(*returns):
        return str(Evaluation(list(returns), [1] * len(returns), False, 0, 1, 0))

    assert "return 0.01265 over" in printed(*[0.0126, 0.0127] * 2)
    assert "0.01256 to 0.01274" in printed(*[0.0126, 0.0127] * 2)
    assert "1000.0011 to 1000.0019" in printed(*[1000.001, 1000.002] * 5)
    assert "return -93.9 over" in printed(-90, -97.8)
    assert "return 2.500e-09 over" in printed(2.5e-9)
    assert "0.01265 on 1 seed" in str(Outcome(0, "complete", {}, [0.01265]))
    Display("run", "steps", 1, 0, 0).show(1, 1, 0.01265, None, last=True)
    assert "return 0.01265" in capsys.readouterr().err
    runs = fake_run(tmp_path / "a", 500.012), fake_run(tmp_path / "b", 500.016, agent="a2c")
    assert "500.012" in str(pglab.compare(*runs))
