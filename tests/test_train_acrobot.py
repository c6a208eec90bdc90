import json

import matplotlib.image
import numpy as np
import pytest
from scipy import stats

import pglab
from pglab.reproduction import CHAPTER, beats, reproduces
from pglab.statistics import confidence_interval, prediction_interval
from tests.helpers import ROOT, assert_one_line_error, python, snapshot, weights

SCRIPT = ROOT / "train_acrobot.py"


def spread(mean, sd, n=30):
    return stats.norm(mean, sd).ppf((np.arange(n) + 0.5) / n).tolist()


@pytest.mark.parametrize(
    ("scores", "passed", "words"),
    [
        (spread(-98.7, 4.6), True, "Reproduced"),
        (spread(-120, 4.6), False, "is above the range"),
        (spread(-80, 2), False, "is below the range"),
        ([-500.0] * 30, False, "is above the range"),
        (spread(-300, 150), False, "median seed"),
        ([CHAPTER] * 4, None, "Cannot tell"),
        ([], None, "Cannot tell"),
    ],
)
def test_the_verdict_can_say_no(scores, passed, words):
    assert reproduces(scores)[0] is passed
    assert words in reproduces(scores)[1]


def test_beating_the_chapter_takes_the_whole_interval():
    verdicts = [beats(spread(mean, 5, 5), "seeds")[0] for mean in (-80, -92, -110)]
    assert verdicts == [True, None, False]


def test_the_intervals_cover_what_they_claim():
    draws = np.random.default_rng(0).normal(size=(2000, 6))
    means = np.array([confidence_interval(row[:5]) for row in draws])
    nexts = np.array([prediction_interval(row[:5]) for row in draws])
    assert np.mean((means[:, 0] < 0) & (means[:, 1] > 0)) == pytest.approx(0.95, abs=0.015)
    covered = (nexts[:, 0] < draws[:, 5]) & (draws[:, 5] < nexts[:, 1])
    assert covered.mean() == pytest.approx(0.95, abs=0.015)


def test_the_default_experiment_reproduces(tmp_path):
    done = python(SCRIPT, cwd=tmp_path)
    (folder,) = (tmp_path / "runs").iterdir()
    result, run = json.loads((folder / "result.json").read_text()), pglab.Run(folder)
    scores = list(result["other_seeds"].values())
    assert list(result["other_seeds"]) == [str(seed) for seed in range(1, 31)]
    assert np.mean(scores) == pytest.approx(-98.7, abs=4)
    assert (len(result["test"]["returns"]), result["test"]["greedy"]) == (100, False)
    assert result["passed"]
    for words in "Reproduced", "-93.9", "-94.77", f"mean {np.mean(scores):.1f}", "95% interval":
        assert words in done.stdout
    assert all(line.startswith(("a2c (notes)", "seed 0:")) for line in done.stderr.splitlines())
    assert matplotlib.image.imread(folder / "result.png").std() > 0.05

    # The script spells the chapter's settings out. They must be what its config.json says.
    assert (run.config.loop, len(run.episodes["return"])) == ("play", 100)
    assert run.load_agent().settings == run.config.agent_settings()
    again = pglab.train(config=folder / "config.json", progress=False)
    np.testing.assert_array_equal(weights(again.load_agent()), weights(run.load_agent()))


@pytest.mark.slow
def test_another_agent_is_compared_with_the_chapter(tmp_path):
    done = python(SCRIPT, "--agent", "ppo-clip", "--seed", 3, "--seeds", 0, "--out", tmp_path)
    assert "Beats the chapter's -93.9" in done.stdout
    assert pglab.Run(tmp_path).config.agent == "ppo-clip"
    assert not (tmp_path / "seeds").exists()


def without_tensorflow(*arguments, **options):
    done = python("-X", "importtime", SCRIPT, *arguments, **options)
    assert "tensorflow" not in done.stderr
    return done


def test_help_does_not_import_tensorflow():
    assert "--seeds N" in without_tensorflow("--help").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--seeds", "-1"], "--seeds should be 0 or more"),
        (["--seeds", "10000000"], "at most 10,000 seeds"),
        (["--seed", "-1"], "seed should be greater than or equal to 0"),
        (["--agent", "pop"], "did you mean 'ppo'"),
        (["--agent", "ppo", "--preset", "notes"], "ppo has no preset 'notes'"),
        (["--out", "taken"], "already holds a run"),
        (["--out", "picture"], "would overwrite"),
        (["--out", "taken/config.json/run"], "cannot write"),
    ],
)
def test_bad_input_is_refused_before_any_training(arguments, message, tmp_path):
    for file in tmp_path / "taken" / "config.json", tmp_path / "picture" / "result.png":
        file.parent.mkdir()
        file.write_text("mine")
    before = snapshot(tmp_path)
    assert_one_line_error(without_tensorflow(*arguments, cwd=tmp_path, check=False), message)
    assert snapshot(tmp_path) == before
