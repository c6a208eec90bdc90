import json

import pytest
import tensorflow as tf

import pglab
from agents import InputError
from pglab import catalogue
from pglab.cli.flags import key_values
from pglab.envs import PORTS
from tests.helpers import NAMES

TEXT = """{
  "agent": "ppo",
  "env": "Pendulum-v1",
  "steps": 5000,
  "settings": {"gamma": 0.9, "actor_kwargs": {"learning_rate": 1e-2}}
}
"""


def plan_from(tmp_path, content, *arguments, **options):
    file = tmp_path / "config.json"
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return pglab.plan(*arguments, config=file, **options)


@pytest.mark.parametrize("agent", NAMES)
def test_every_policy_gradient_has_a_tuned_preset_for_each_port_and_for_any_other_task(agent):
    assert "default" in catalogue.presets()[agent]["tuned"]
    tables = catalogue.presets()[agent]["tuned"]
    assert set(tables.get("compiled", tables)) >= set(PORTS)
    for env in [*PORTS, "FrozenLake-v1"]:
        config = pglab.plan(agent, env)
        assert config.agent_settings().decay_steps == config.steps
        assert config.loop == (
            "play" if agent == "a3c" else "compiled" if env in PORTS else "vector"
        )
    if agent.startswith("ppo"):
        assert (config.settings["clip"] is None) == (agent == "ppo")


def test_arguments_change_the_file_and_the_file_changes_the_preset(tmp_path):
    preset = pglab.plan("ppo", "Pendulum-v1").settings
    config = plan_from(tmp_path, TEXT, gamma=0.5, seed=3)
    assert (config.seed, config.steps, config.settings["gamma"]) == (3, 5000, 0.5)
    assert config.settings["actor_kwargs"] == {**preset["actor_kwargs"], "learning_rate": 0.01}
    assert set(config.versions) >= {"python", "pglab", "tensorflow", "keras", "gymnasium"}


def test_a_decay_over_the_run_follows_its_length_unless_it_is_set(tmp_path):
    def decay(**options):
        return pglab.plan("ppo", "CartPole-v1", **options).agent_settings().decay_steps

    assert [decay(steps=7), decay(episodes=7), decay(steps=7, decay_steps=9)] == [7, None, 9]
    assert decay(steps=7, decay=False) is None
    saved = pglab.plan("ppo", "CartPole-v1", steps=7).model_dump_json()
    edited = saved.replace('"steps":7', '"steps":70')
    assert plan_from(tmp_path, edited).agent_settings().decay_steps == 70


def test_a_full_config_plans_itself_again(tmp_path):
    for options in {"episodes": 3}, {"steps": 9, "seeds": 2, "env_kwargs": {"g": 2.0}}:
        config = pglab.plan("trpo", "Pendulum-v1", **options)
        assert plan_from(tmp_path, config.model_dump_json()) == config


def test_a_config_moved_to_another_task_gets_a_loop_that_fits(tmp_path):
    saved = pglab.plan("ppo", "Pendulum-v1").model_dump_json()
    assert plan_from(tmp_path, saved, env_kwargs={"g": 2.0}).loop == "vector"
    assert plan_from(tmp_path, saved, "ppo", "FrozenLake-v1").loop == "vector"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_windows_editors_file_reads_like_any_other(encoding, tmp_path):
    windows = TEXT.replace("\n", "\r\n").encode(encoding)
    assert plan_from(tmp_path, windows) == plan_from(tmp_path, TEXT)


def test_a_count_may_be_written_as_a_whole_float(tmp_path):
    assert plan_from(tmp_path, TEXT.replace("5000", "5e3")) == plan_from(tmp_path, TEXT)
    assert pglab.plan("ppo", "CartPole-v1", steps=1e6).steps == 1_000_000


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"steps"', '"stepz"', "unknown setting 'stepz'; did you mean 'steps'"),
        ('"gamma"', '"gama"', "did you mean 'gamma'"),
        ("5000", '"5000"', "steps should be a valid integer"),
        ("5000", "true", "steps should be a valid integer"),
        ("5000", "50.5", "steps should be a valid integer"),
        ("5000", '5000, "steps": 1', "'steps' is given twice"),
        ("5000", '5000, "episodes": 1', "not both"),
        ("5000", '5000, "format": 3', "has format 3"),
        ("0.9", "NaN", "gamma should be a finite number"),
        ("0.9", "0,9", "not valid JSON.*line 5"),
        ('"agent": "ppo",', "", "agent is missing"),
        ("Pendulum-v1", "this:Env-v0", "asks to import 'this'"),
        ("Pendulum-v1", "pendulum-v1", "did you mean 'Pendulum-v1'"),
        (TEXT, "[]", "one JSON object"),
        (TEXT, "", "not valid JSON"),
        pytest.param(TEXT, " " * 1_000_001, "at most 1,000,000 bytes", id="huge"),
    ],
)
def test_a_bad_config_is_refused_with_its_cause(old, new, message, tmp_path):
    with pytest.raises(InputError, match=message):
        plan_from(tmp_path, TEXT.replace(old, new))


def test_tensorflows_functions_are_saved_by_name():
    config = pglab.plan("a2c", "CartPole-v1", actor_kwargs={"activation": tf.nn.relu})
    assert json.loads(config.model_dump_json())["settings"]["actor_kwargs"]["activation"] == "relu"


def test_environment_arguments_as_people_type_them():
    typed = ("a=1", "b=2.5", "c=False", "d=false", "e=8x8", "f=[1, 2]", "g=x=y", "h=None")
    expected = [1, 2.5, False, False, "8x8", [1, 2], "x=y", None]
    assert list(key_values(typed).values()) == expected
    with pytest.raises(InputError, match="key=value"):
        key_values(("gravity",))
