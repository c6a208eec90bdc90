"""The `pglab` command, as a subprocess."""

import json
import shutil

import av
import gymnasium as gym
import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import pglab
from agents import InputError
from pglab import catalogue
from pglab.seeding import Use, derive
from tests.helpers import assert_one_line_error, python, small, small_settings, weights
from tests.probes import Probe
from tests.test_compare import fake_study


def cli(*arguments, **options):
    return python("-m", "pglab", *arguments, **options)


def without_tensorflow(*arguments, **options):
    done = python("-X", "importtime", "-m", "pglab", *arguments, **options)
    assert " tensorflow" not in done.stderr
    assert " keras" not in done.stderr
    return done


@pytest.fixture(scope="module")
def run():
    settings = small_settings("a2c", envs=2)
    return pglab.train("a2c", "CartPole-v1", steps=400, progress=False, **settings)


@pytest.mark.slow
def test_train_takes_flags_and_its_config_repeats_the_run(tmp_path):
    flags = "--steps 300 --envs 2 --n-steps 16 --actor.hidden-sizes 5 4 --actor.learning-rate 1e-2"
    flags += (
        " --decay false --kl-target none --normalize-rewards False --env-kwargs g=5.0 --tensorboard"
    )
    done = cli("train", "ppo", "Pendulum-v1", *flags.split(), cwd=tmp_path)
    (folder,) = (tmp_path / "runs").iterdir()
    first = pglab.Run(folder)
    assert done.stdout == f"saved {folder.relative_to(tmp_path)}\n"
    assert "300 steps on the vector loop, into runs" in done.stderr.splitlines()[0]
    assert all(line.startswith("seed 0: ") for line in done.stderr.splitlines()[1:])
    assert "steps/s" in done.stderr
    assert "\x1b" not in done.stderr
    settings = first.load_agent().settings
    assert (settings.actor_kwargs.hidden_sizes, settings.actor_kwargs.learning_rate) == (
        [5, 4],
        0.01,
    )
    assert settings.kl_target is settings.decay_steps is None
    assert not settings.normalize_rewards
    assert first.config.env_kwargs == {"g": 5.0}
    assert {"step", "kl", "entropy", "explained_variance"} <= set(first.updates)
    events = EventAccumulator(str(folder / "tensorboard")).Reload()
    assert events.Scalars("kl")[-1].step == 320

    cli("train", "--config", folder / "config.json", "--out", tmp_path / "again")
    again = pglab.load_agent(tmp_path / "again")
    np.testing.assert_array_equal(weights(again), weights(first.load_agent()))


@pytest.mark.slow
def test_help_shows_every_setting_for_some_agent():
    text = "".join(without_tensorflow("train", name, "--help").stdout for name in catalogue.AGENTS)
    for entry in catalogue.AGENTS.values():
        for name in entry.settings_class.model_fields:
            assert f"--{name.removesuffix('_kwargs').replace('_', '-')}" in text


def test_list_names_every_agent():
    listed = without_tensorflow("list").stdout
    assert all(name in listed for name in [*catalogue.AGENTS, "notes", "MountainCar-v0"])


def test_compare_prints_json_and_saves_a_figure_without_overwriting(tmp_path):
    studies = fake_study(tmp_path / "a", range(5)), fake_study(tmp_path / "b", range(5, 10), "a2c")
    (tmp_path / "comparison.png").write_text("mine")
    result = json.loads(without_tensorflow("compare", *studies, "--json", cwd=tmp_path).stdout)
    assert [group["iqm"] for group in result["groups"]] == [7, 2]
    assert (tmp_path / "comparison.png").read_text() == "mine"
    assert (tmp_path / "comparison-2.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train trpoo CartPole-v1", "did you mean 'trpo'"),
        ("train ppo Cartpole-v1", "did you mean 'CartPole-v1'"),
        ("train ppo", "name an environment"),
        ("train ppo absent:Env-v0", "cannot import 'absent'"),
        ("train ppo CartPole-v1 --steps -5", "steps should be greater"),
        ("train ppo CartPole-v1 --gamma high", "gamma should be a valid number"),
        ("train a2c CartPole-v1 --clip 0.2", "unknown setting 'clip'"),
        ("train ppo CartPole-v1 --env-kwargs wind=3", "unexpected keyword argument 'wind'"),
        ("train ppo CartPole-v1 --envs 1000000000000", "GB of memory"),
        ("train ppo CartPole-v1 --actor.hidden-sizes 999999 999999", "GB of memory"),
        ("train ppo FrozenLake-v1 --envs 5000 --n-steps 1", "at most 4,096"),
        ("train --config absent.json", "cannot read absent.json"),
        ("resume .", "not a run folder"),
        ("evaluate . --episodes 0", "episodes should be greater"),
        ("compare", "at least one run"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(command, message, tmp_path):
    assert_one_line_error(without_tensorflow(*command.split(), cwd=tmp_path, check=False), message)
    assert not list(tmp_path.iterdir())


def test_an_unknown_flag_is_a_usage_error():
    done = without_tensorflow("train", "ppo", "CartPole-v1", "--gama", "1", check=False)
    assert done.returncode == 2
    assert "--gamma" in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("hidden", "command", "extra"),
    [
        ("Box2D", "train ppo LunarLander-v3", "box2d"),
        ("mujoco", "train ppo Hopper-v5", "mujoco"),
        ("tensorboard", "train ppo CartPole-v1 --tensorboard", "tensorboard"),
        ("av", "watch {} --out film.gif", "video"),
        ("pygame", "watch {} --out film.gif", "video"),
    ],
)
def test_a_missing_extra_gets_its_install_command(hidden, command, extra, run, tmp_path):
    script = f"import sys; sys.modules['{hidden}'] = None; from pglab.cli import main; main()"
    done = python("-c", script, *command.format(run.folder).split(), cwd=tmp_path, check=False)
    assert_one_line_error(done, f"pip install '.[{extra}]'")
    assert not list(tmp_path.iterdir())


def test_evaluate_prints_json_that_matches_playing_gymnasium_by_hand(run):
    result = json.loads(cli("evaluate", run.folder, "--greedy", "--episodes", 20, "--json").stdout)
    assert result["interval"][0] <= result["mean"] <= result["interval"][1]
    assert (result["episodes"], result["greedy"], result["cut"]) == (20, True, 0)
    agent, env = run.load_agent(), gym.make("CartPole-v1")
    for episode, expected in enumerate(result["returns"]):
        x, total, over = env.reset(seed=derive(0, Use.TEST_RESET, episode))[0], 0, False
        while not over:
            x, reward, *ends, _ = env.step(int(agent.actor_net(x[None]).numpy().argmax()))
            total, over = total + reward, any(ends)
        assert total == expected


def test_a_study_is_evaluated_seed_by_seed():
    settings = small_settings("a2c", envs=2)
    study = pglab.train("a2c", "CartPole-v1", steps=80, seeds=2, progress=False, **settings)
    result = pglab.evaluate(study, episodes=5)
    assert result.seeds[1] == pglab.evaluate(study.runs[1], episodes=5, seed=1)
    assert result.mean == pytest.approx((result.seeds[0].mean + result.seeds[1].mean) / 2)
    with pytest.raises(InputError, match="is a study; name one of its runs"):
        pglab.load_agent(study)


@pytest.mark.slow
def test_evaluation_of_an_endless_environment_stops_and_says_so():
    result = pglab.evaluate(small("a2c", Probe()), "NeverEnding-v0", episodes=2)
    assert (result.returns, result.cut) == ([10_000] * 2, 2)
    assert "2 had not ended at the limit of 10,000 steps" in str(result)


def test_an_agent_that_does_not_fit_is_refused(run):
    with pytest.raises(InputError, match=r"observations are Box\(4,\).*Box\(6,\)"):
        pglab.evaluate(run, "Acrobot-v1")
    agent = small("a2c", gym.make("MountainCar-v0"))
    with pytest.raises(InputError, match=r"actions are Discrete\(3\)"):
        pglab.evaluate(agent, "MountainCarContinuous-v0")


@pytest.mark.slow
def test_a_run_that_somebody_sent_imports_nothing(run, tmp_path):
    sent = shutil.copytree(run.folder, tmp_path / "sent")
    (tmp_path / "trap.py").write_text("open('sprung', 'w')")
    config = sent / "config.json"
    config.write_text(config.read_text().replace("CartPole-v1", "trap:CartPole-v1"))
    for command in "evaluate sent", "watch sent", "resume sent", "train --config sent/config.json":
        done = cli(*command.split(), cwd=tmp_path, check=False)
        assert_one_line_error(done, "asks to import 'trap'")
    cli("compare", "sent", cwd=tmp_path)
    assert not (tmp_path / "sprung").exists()
    cli("evaluate", "sent", "--env", "trap:CartPole-v1", "--episodes", 1, cwd=tmp_path)
    assert (tmp_path / "sprung").exists()


def test_a_cut_checkpoint_gets_one_line(run, tmp_path):
    checkpoint = shutil.copytree(run.folder, tmp_path / "run") / "checkpoint.agent"
    checkpoint.write_bytes(checkpoint.read_bytes()[:5000])
    assert_one_line_error(cli("evaluate", checkpoint.parent, check=False), "damaged")


@pytest.mark.parametrize("name", ["film.gif", "film.mp4"])
def test_watch_records_every_frame(name, run, tmp_path):
    shown = pglab.watch(run, out=tmp_path / name, episodes=2)
    with av.open(tmp_path / name) as video:
        frames = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
    assert len(frames) == sum(shown.evaluation.lengths) + 2
    assert frames[0].shape == (400, 600, 3)
    assert (frames[0] != frames[7]).any()
    env = gym.make("CartPole-v1", render_mode="rgb_array")
    env.reset(seed=derive(0, Use.TEST_RESET, 0))
    assert np.mean(np.abs(frames[0] - env.render().astype(int)) > 20) < 0.001
    with pytest.raises(InputError, match="already exists"):
        pglab.watch(run, out=tmp_path / name)


def test_watch_opens_a_window_or_with_no_screen_records(run, monkeypatch):
    monkeypatch.setenv("DISPLAY", ":0")  # the tests draw with SDL's dummy driver
    assert pglab.watch(run, max_steps=3).file is None
    monkeypatch.setattr("pglab.analysis.watching.has_screen", lambda: False)
    assert pglab.watch(run, max_steps=3).file == run.folder / "watch.gif"
    with pytest.raises(InputError, match="cannot draw itself"):
        pglab.watch(small("a2c", Probe()), "Counter-v0", out=run.folder / "none.gif")


def test_help_shows_one_agents_settings_with_its_presets_values():
    def shown(*words):
        text = python("-m", "pglab", "train", *words, "--help").stdout
        return " ".join(text.replace("│", " ").split())

    assert "--gamma" not in shown()
    ppo = shown("ppo-clip", "Pendulum-v1")
    assert "--gamma VALUE The discount. (preset: 0.95)" in ppo
    assert "3,000,000 steps" in ppo
    assert "--buffer-size" not in ppo
    assert "--beta" not in ppo
    assert "100 episodes" in shown("a2c", "--preset", "notes")
