import io
import json
import pickle
import zipfile

import gymnasium as gym
import numpy as np
import pytest

import agents
import pglab
from agents import InputError
from play import play_qlearning
from tests.helpers import NAMES, SMALL, class_of, python, slow, small, task_for, value, weights
from tests.probes import Probe

EVERYTHING = {"normalize_observations": True, "normalize_rewards": True, "decay_steps": 200}
LEARNERS = [name for name in SMALL if name != "beam"]
QUICK = ["a2c", "reinforce", "dqn"]


def make_env(name):
    # Episodes of 7 steps, so that a save finds some steps gathered for the next update.
    if name not in NAMES:
        return task_for(name, max_episode_steps=7)
    return gym.make(["CartPole-v1", "Pendulum-v1"][NAMES.index(name) % 2], max_episode_steps=7)


def with_everything(name):
    unused = class_of(name).settings_class.unused
    return small(name, make_env(name), **{k: v for k, v in EVERYTHING.items() if k not in unused})


def play(name, agent, seeds):
    for seed in seeds:
        play_qlearning(make_env(name), agent, train=True, seed=seed)
    return agent


@pytest.mark.slow
@pytest.mark.parametrize(
    "names", [QUICK, slow([name for name in LEARNERS if name not in QUICK])], ids=["some", "rest"]
)
def test_every_agent_goes_on_in_a_new_process_as_if_never_stopped(names, tmp_path):
    straight = {}
    for name in names:
        agent = play(name, with_everything(name), range(3))
        assert agent.updates >= 3
        agent.save(tmp_path / name)
        straight[name] = weights(play(name, agent, range(3, 6)))
    script = """
import sys, pglab; pglab.configure()
from tests.test_saving import *
pglab.FittedValueAgent, pglab.GuidedPolicyAgent
np.savez("after", **{n: weights(play(n, agents.load(n), range(3, 6))) for n in sys.argv[1:]})
"""
    python("-c", script, *names, cwd=tmp_path)
    with np.load(tmp_path / "after.npz") as after:
        for name in names:
            np.testing.assert_array_equal(after[name], straight[name], err_msg=name)


def seeded_runs(seed):
    options = {"preset": "notes", "steps": 300, "seed": seed, "progress": False}
    loops = ["play", "vector", "compiled"]
    runs = [pglab.train("a2c", "Acrobot-v1", loop=loop, **options) for loop in loops]
    return np.array([weights(run.load_agent()) for run in runs])


@pytest.mark.slow
def test_the_same_seed_gives_the_same_run_in_a_new_process(tmp_path):
    script = "import pglab; pglab.configure(); from tests.test_saving import *"
    python("-c", f"{script}; np.save('weights', seeded_runs(7))", cwd=tmp_path)
    np.testing.assert_array_equal(np.load(tmp_path / "weights.npy"), seeded_runs(7))


def test_different_seeds_differ_and_no_seed_means_a_fresh_one():
    env = Probe()
    made = [small("a2c", env, seed=seed) for seed in (0, 1, None, None)]
    assert len({weights(agent).tobytes() for agent in made}) == 4
    np.testing.assert_array_equal(weights(small("a2c", env, seed=made[2].seed)), weights(made[2]))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a2c", "ac", "ppo"])
def test_two_agents_do_not_disturb_each_other(name):
    alone = play(name, small(name, make_env(name), seed=1), range(3))
    first, second = (small(name, make_env(name), seed=seed) for seed in (1, 2))
    for seed in range(3):
        play(name, second, [seed])
        play(name, first, [seed])
    np.testing.assert_array_equal(weights(first), weights(alone))
    assert not np.allclose(weights(first), weights(second))


@pytest.mark.slow
def test_the_library_leaves_global_state_alone():
    script = """
import os, random, signal, numpy as np, tensorflow as tf, keras, gymnasium as gym
def state():
    return (dict(os.environ), random.getstate(), np.random.get_state()[1].tolist(),
            tf.config.threading.get_intra_op_parallelism_threads(), keras.config.floatx(),
            tf.config.functions_run_eagerly(), signal.getsignal(signal.SIGINT))
before = state()
import agents, pglab, play, train_acrobot
pglab.train("a2c", "CartPole-v1", preset="notes", loop="play", episodes=1)
assert state() == before
"""
    python("-c", script)


def test_a_save_in_the_middle_of_an_episode_keeps_the_accumulator(tmp_path):
    agent = agents.AdvantageActorCriticAgent(Probe(), gamma=0.5)
    agent.learn([1.0], 0, 1.0, [1.0], False)
    agent.save(tmp_path / "new" / "folder" / "agent")
    loaded = agents.load(tmp_path / "new" / "folder" / "agent")
    assert (type(loaded), loaded.discount, loaded.settings) == (type(agent), 0.5, agent.settings)


def test_scaling_is_saved_and_evaluation_leaves_it_alone(tmp_path):
    def far_off():
        return Probe(8, observe=lambda env: env.np_random.normal(1000, 1, 1).astype(np.float32))

    agent = small("ppo", far_off(), normalize_observations=True)
    for seed in range(10):
        play_qlearning(far_off(), agent, train=True, seed=seed)
    assert agent.observation_scale.layer.mean.numpy() == pytest.approx(1000, abs=0.5)
    assert value(agent, 999) != value(agent, 1001)
    agent.save(tmp_path / "agent")
    loaded, x = agents.load(tmp_path / "agent"), np.array([[999.0], [1001.0]], np.float32)
    pglab.evaluate(loaded, far_off, episodes=3)
    assert loaded.rng.random() == agent.rng.random()
    play_qlearning(far_off(), loaded)
    np.testing.assert_array_equal(weights(loaded), weights(agent))
    np.testing.assert_array_equal(loaded.actor_net(x), agent.actor_net(x))


@pytest.fixture
def saved(tmp_path):
    small("a2c", Probe()).save(tmp_path / "agent")
    return tmp_path / "agent"


def rewrite(path, header=None, **members):
    with zipfile.ZipFile(path) as archive:
        contents = {name: archive.read(name) for name in archive.namelist()}
    contents["header.json"] = json.dumps({**json.loads(contents["header.json"]), **(header or {})})
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in {**contents, **members}.items():
            if content is not None:
                archive.writestr(name, content)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_a_pickle_is_refused_and_never_run(saved, tmp_path):
    trap, array = Trap(tmp_path / "sprung"), io.BytesIO()
    np.save(array, np.array([trap]), allow_pickle=True)
    for content in array.getvalue(), pickle.dumps(trap):
        rewrite(saved, **{"discount.npy": content})
        with pytest.raises(InputError, match="pickle"):
            agents.load(saved)
    saved.write_bytes(pickle.dumps(trap))
    with pytest.raises(InputError, match="not a saved agent"):
        agents.load(saved)
    assert not trap.path.exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"header": {"format": 3}}, "has format 3.*upgrade"),
        ({"header": {"class": "os.system"}}, "no agent class 'os.system'"),
        ({"header": {"settings": {"actor_kwargs": {"activation": "os.system"}}}}, "unknown activ"),
        ({"header": {"settings": {"actor_kwargs": {"hidden_sizes": [10**12]}}}}, "GB of memory"),
        ({"header": {"settings": {"actor_kwargs": {"hidden_sizes": [9]}}}}, "actor/weights/0"),
        ({"actor/optimizer/3.npy": None}, "lacks 'actor/optimizer/3'"),
    ],
)
def test_a_file_that_is_not_whole_is_refused(saved, change, message):
    rewrite(saved, **change)
    with pytest.raises(InputError, match=message):
        agents.load(saved)


def test_a_cut_or_flipped_or_missing_file_is_refused(saved):
    content = saved.read_bytes()
    at = content.index(b"actor/weights/0.npy") + 180
    flipped = content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]
    for damaged in b"", content[:-30], content[: len(content) // 2], flipped:
        saved.write_bytes(damaged)
        with pytest.raises(InputError, match="damaged"):
            agents.load(saved)
    with pytest.raises(InputError, match="No such file"):
        agents.load(saved.with_name("absent"))


def test_a_failed_save_keeps_the_old_file(saved, monkeypatch):
    def full_disk(*args, **kwargs):
        raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(np, "save", full_disk)
    with pytest.raises(OSError, match=r"cannot write .*agent: No space left"):
        small("a2c", Probe(), seed=1).save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.parametrize("steps", [1, 4])
def test_nan_among_the_steps_is_an_error_and_no_endless_loop(steps, saved):
    agent = small("a2c", Probe(), n_steps=steps)
    table, before = np.full((steps, 1, agent.layout.width), np.nan), weights(agent)
    with pytest.raises(InputError, match="NaN"):
        agent.learn_from(table)
    np.testing.assert_array_equal(weights(agent), before)

    rows = io.BytesIO()
    np.save(rows, table[:1, 0])
    rewrite(saved, **{"buffer.npy": rows.getvalue()})
    with pytest.raises(InputError, match="buffer should be finite"):
        agents.load(saved)


@pytest.mark.parametrize(
    "header",
    [
        {"class": "trap:Agent"},
        {"settings": {"actor_kwargs": {"body": "trap:body"}}},
        {"settings": {"shared_body": "os:abort"}},
        {"attributes": {"shared_body": "trap:body"}},
        {"attributes": {"decide": 1}},
        {
            "optimizers": {
                "actor": {
                    "covers": [],
                    "recipe": {
                        "optimizer": {"class_name": "trap.Adam", "config": {"learning_rate": 0}},
                        "loss": None,
                    },
                }
            }
        },
    ],
    ids=str,
)
def test_a_name_in_a_file_imports_and_runs_nothing(header, saved, tmp_path, monkeypatch):
    (tmp_path / "trap.py").write_text("raise SystemExit('sprung')")
    monkeypatch.syspath_prepend(tmp_path)
    rewrite(saved, header)
    with pytest.raises(InputError, match=r"trap|abort|shared_body|decide"):
        agents.load(saved)
