"""The files in `format_1` stay as they are for good: every later version must open them."""

import json
import shutil

import numpy as np
import pytest
import tensorflow as tf

import agents
import pglab
from agents.storage.variables import variables_of
from play import play_qlearning
from tests.helpers import ROOT, SMALL, class_of, slow
from tests.probes import Spot
from tests.test_resume import rows
from tests.test_saving import make_env

FOLDER = ROOT / "tests" / "format_1"


def outputs(agent):
    networks = [agent.networks[name] for name in ("actor", "critic") if name in agent.networks]
    inputs = [np.full((1, network.input_shape[1]), 0.1, np.float32) for network in networks]
    return [float(y) for network, x in zip(networks, inputs, strict=True) for y in network(x)[0]]


@pytest.mark.parametrize("name", SMALL)
def test_an_agent_opens_whole(name):
    kind, path = class_of(name), FOLDER / f"{name}.agent"
    agent = agents.load(path)
    with np.load(path) as stored:
        arrays = {key: stored[key] for key in stored}
    settings = json.loads(arrays.pop("header.json"))["settings"]
    assert (type(agent), agent.settings) == (kind, kind.settings_class.check(settings))
    assert len(agent.buffer.rows) == len(arrays.pop("buffer"))
    for key, array in arrays.items():
        held = variables_of(agent)[key].numpy()
        if held.dtype == np.float64 and held.ndim == 2:  # a scale's sums are now its moments
            count, mean, squares = held
            np.testing.assert_allclose([count, count * mean, squares + count * mean**2], array)
            continue
        np.testing.assert_array_equal(held[: len(array)] if key in agent.filled else held, array)
    expected = json.loads((FOLDER / "outputs.json").read_text())[name]
    np.testing.assert_allclose(outputs(agent), expected, rtol=1e-4)


def test_pixels_that_were_stored_as_floats_open_as_bytes():
    path = FOLDER / "dqn-on-images.agent"
    agent = agents.load(path)
    with np.load(path) as stored:
        replayed, pending = stored["replay/rows"], stored["buffer"]
    places = tf.range(len(replayed))
    batch = agent.replay.batch(places, tf.gather(agent.replay.rows, places))
    for found, old in (
        (batch, replayed),
        (agent.layout.unpack(np.array(agent.buffer.rows)), pending),
    ):
        assert found.observations.dtype == tf.uint8
        np.testing.assert_array_equal(
            np.hstack([np.reshape(f, (len(old), -1)) for f in found]), old
        )
    assert agent.settings.critic_kwargs.body is None
    play_qlearning(Spot((5, 5, 1)), agent, train=True)
    assert agent.updates == 5


def test_a_run_opens_and_goes_on(tmp_path):
    run = pglab.Run(shutil.copytree(FOLDER / "run", tmp_path / "run"))
    before = rows(run)
    assert (run.position.steps, run.position.episodes) == (200, len(before))
    pglab.resume(run, steps=400, progress=False)
    assert run.load_agent().updates == 50
    np.testing.assert_array_equal(rows(run)[: len(before)], before)
    assert len(rows(run)) > len(before)


@pytest.mark.slow
def test_a_sweep_opens_with_its_trials(tmp_path, capsys):
    folder = shutil.copytree(FOLDER / "sweep", tmp_path / "sweep")
    best = json.loads((folder / "best.json").read_text())["settings"]
    result = pglab.resume(folder)
    assert "trial 0:" not in capsys.readouterr().err  # run again, it would give the same scores
    expected = json.loads((FOLDER / "outputs.json").read_text())["sweep"]
    assert [trial.scores for trial in result.trials] == expected
    assert result.winner.values == {"gamma": best["gamma"]}


QUICK = ("a2c", "dqn", "q-learning")


@pytest.mark.parametrize("name", [name if name in QUICK else slow(name) for name in SMALL])
def test_an_agent_trains_on_and_is_saved_again(name, tmp_path):
    class_of(name)
    agent = agents.load(FOLDER / f"{name}.agent")
    updates, env = agent.updates, make_env(name)
    rates = {key: float(agent.networks[key].optimizer.learning_rate) for key in agent.optimizations}
    play_qlearning(env, agent, train=True, seed=0)
    assert agent.updates > updates
    for key, rate in rates.items():  # the decay goes on from where it was
        assert 0.8 * rate < float(agent.networks[key].optimizer.learning_rate) <= rate
    agent.save(tmp_path / "agent")
    assert outputs(agents.load(tmp_path / "agent")) == outputs(agent)
