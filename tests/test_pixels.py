from functools import partial

import gymnasium as gym
import keras
import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

import agents
import pglab
from agents import InputError
from agents.experience.images import Frames, channel_axes, is_image
from agents.experience.x_layout import XLayout
from agents.off_policy.frame_store import FrameStore
from pglab.envs import atari
from pglab.envs.making import make
from play import play_qlearning
from tests.helpers import slow, small, weights
from tests.probes import Probe, Spot


def box(*shape, high=255, dtype=np.uint8):
    return spaces.Box(0, high, shape, dtype)


def test_what_counts_as_an_image():
    channels = {(84, 84, 4): (2,), (4, 84, 84): (0,), (7, 7, 3): (2,), (10, 10, 10): (2,)}
    channels |= {(12, 8, 8): (0,), (210, 160): (), (4, 96, 96, 3): (0, 3)}
    for shape, axes in channels.items():
        assert is_image(box(*shape))
        assert channel_axes(shape) == axes
    assert is_image(box(10, 10, 4, high=1, dtype=bool))
    assert is_image(box(3, 64, 64, high=1, dtype=np.float32))
    others = box(128), box(3, 3, 2), box(4, 128), box(20, 20, dtype=np.float32)
    assert not any(map(is_image, [*others, spaces.Box(-1, 1, (8, 8, 3))]))


@given(st.integers(0, 2**16), st.booleans())
def test_every_byte_survives_a_row(seed, alone):
    image = box(5, 7, 3)  # whose bytes do not fill a whole number of float32s
    parts = {"a": spaces.Box(-1, 1, (2,)), "b": image, "c": spaces.Discrete(3), "d": box(1, 5, 5)}
    space = image if alone else spaces.Dict(parts)
    space.seed(seed)
    observation, inputs = space.sample(), XLayout(Frames(space), 0)
    (observation if alone else observation["b"]).flat[:4] = 1, 0, 128, 127  # a signalling NaN
    row = inputs.observations.encode(observation)
    x = inputs.expand(tf.constant(row[None]))
    assert (x.dtype == tf.uint8 and x.shape == (1, 5, 7, 3)) == alone
    np.testing.assert_array_equal(inputs.observation(x)[0], spaces.flatten(space, observation))
    assert inputs.compress(x).numpy().tobytes() == row.tobytes()


@pytest.mark.parametrize("axis", [0, 2])
def test_replay_keeps_each_frame_once(axis):
    film = np.random.default_rng(0).integers(256, size=(24, 32, 36), dtype=np.uint8)
    stacks = [np.moveaxis(film[t : t + 4], 0, axis) for t in range(21)]
    codec = Frames(box(*stacks[0].shape))
    words = np.array([[codec.encode(stacks[t]), codec.encode(stacks[t + 1])] for t in range(20)])
    store, copy = FrameStore(codec), FrameStore(codec)
    for t in range(20):
        store.put(np.array([t % 16]), words[t : t + 1])
    assert len({id(frame) for step in store._steps[0] for frame in step}) == 20
    np.testing.assert_array_equal(np.sort(store.arrays()["0/frames"], 0), np.sort(film[4:], 0))
    copy.load(store.arrays(), 16)
    assert copy.get(np.arange(4, 20) % 16).tobytes() == words[4:].tobytes()


LAYOUTS = [
    ("ppo-clip", {"shape": (2, 8, 6), "rows": 1}),
    slow("a2c", {"shape": (8, 6, 2), "dtype": bool, "in_dict": True}),
    slow("dqn", {"shape": (6, 6, 1)}),
    slow("a3c", {"shape": (6, 6, 1)}),
    slow("reinforce", {"shape": (6, 6, 1), "dtype": np.float32}),
]


@pytest.mark.parametrize(("name", "layout"), LAYOUTS)
def test_an_image_gets_a_cnn_that_learns_and_exports(name, layout, tmp_path):
    make = partial(Spot, **layout)
    batch = {"ppo-clip": {"n_steps": 16}, "a2c": {"n_steps": 4}, "dqn": {"exploration_steps": 500}}
    steps = 1500 if name == "dqn" else 5000
    run = pglab.train(name, make, steps=steps, progress=False, **batch.get(name, {}))
    assert pglab.evaluate(run, make, greedy=True, episodes=30).mean > 4.5  # chance is 2.5
    agent, env = run.load_agent(), make()
    assert not agent.programs.with_xla
    model = keras.saving.load_model(pglab.export(run, tmp_path / "out") / "policy.keras")
    seen = [env.reset(seed=seed)[0] for seed in range(8)]
    x = np.float32([spaces.flatten(env.observation_space, observation) for observation in seen])
    assert model(x)["action"].numpy().tolist() == [agent.decide(o, greedy=True) for o in seen]


def test_the_cnn_gives_way_to_whatever_the_user_names():
    def bodies(name, **settings):
        found = pglab.plan(name, Spot, **settings).agent_settings()
        return found.shared_body, found.actor_kwargs.body, found.critic_kwargs.body

    assert bodies("ppo") == ("cnn", None, None)
    assert bodies("trpo") == (None, "cnn", "cnn")
    assert bodies("dqn") == (None, None, "cnn")
    assert bodies("ppo", shared_body=None) == (None, None, None)
    assert bodies("ppo", actor_kwargs={"body": None}) == (None, None, "cnn")
    assert agents.PPOAgent(Spot()).settings.shared_body == "cnn"
    with pytest.raises(InputError, match="needs an image"):
        agents.PPOAgent(Probe(), shared_body="cnn")


@pytest.mark.parametrize("name", ["dqn", slow("ppo")])
def test_files_hold_bytes_and_training_goes_on_exactly(name, tmp_path):
    env = Spot((2, 32, 32), rows=1)
    agent = small(name, env, n_steps=4, normalize_observations=True)
    for seed in range(3):
        play_qlearning(env, agent, train=True, seed=seed)
    agent.save(tmp_path / "a.agent")
    with np.load(tmp_path / "a.agent") as file:
        assert (file["buffer/images/0"].dtype, file["buffer/images/0"].shape) == (
            np.uint8,
            (6, 2, 32, 32),
        )
    copy = agents.load(tmp_path / "a.agent")
    for each in agent, copy:
        play_qlearning(env, each, train=True, seed=9)
    np.testing.assert_array_equal(weights(copy), weights(agent))


def test_pixels_that_are_not_bytes_are_refused():
    agent = small("a2c", Spot(), shared_body=None)
    assert agent.decide(np.full((8, 8, 1), 255.0)) in (0, 1)
    with pytest.raises(InputError, match="whole numbers from 0 to 255"):
        agent.decide(np.full((8, 8, 1), 0.5))


def test_atari_games_side_by_side_are_gymnasiums_own_with_true_scores():
    arguments = {**atari.FRAMES, "repeat_action_probability": 0.0, "noop_max": 0}
    arguments["max_num_frames_per_episode"] = 800
    one, games = (
        make("ALE/SpaceInvaders-v5", arguments),
        atari.games("ALE/SpaceInvaders-v5", arguments, 2, threads=1),
    )
    for _ in range(2):  # the second episode shows that a reset is no step
        expected, found, score, over = one.reset(seed=0)[0], games.reset([1], [0])[0][0], 0, False
        while not over:
            assert np.abs(found.astype(int) - expected).max() <= 1
            expected, *outcome, _ = one.step(1)
            ((found, *same, _, _),) = games.step([1], [1])
            assert same == outcome
            score, over = score + outcome[0], any(outcome[1:])
        assert score > 20  # each of the few hits pays 5 or more


def test_an_atari_id_gets_frames_and_the_atari_preset():
    planned = pglab.plan("ppo-clip", "ALE/Pong-v5", env_kwargs={"img_width": 50})
    assert (planned.preset, planned.settings["shared_body"]) == ("atari", "cnn")
    assert "(4, 42, 50)" in planned.task.observation_space.text
    assert "(4, 84, 84)" in pglab.plan("a2c", "ALE/Pong-v5").task.observation_space.text
    ram = pglab.plan("ppo-clip", "ALE/Pong-v5", env_kwargs={"obs_type": "ram"})
    assert (ram.preset, ram.env_kwargs) == ("tuned", {"obs_type": "ram"})
    assert gym.spec("ALE/Pong-v5").kwargs["repeat_action_probability"] == 0.25
    assert planned.task.arguments["repeat_action_probability"] == 0.25


@pytest.mark.slow
def test_pong_trains_resumes_and_is_scored_and_filmed(tmp_path):
    arguments = {"max_num_frames_per_episode": 1200}
    run = pglab.train(
        "ppo-clip", "ALE/Pong-v5", steps=512, envs=2, env_kwargs=arguments, progress=False
    )
    pglab.resume(run, steps=1280, progress=False)
    assert max(run.episodes["return"]) < 0
    assert set(pglab.evaluate(run, episodes=3).lengths) <= set(range(290, 301))
    assert pglab.watch(run, out=tmp_path / "pong.gif", max_steps=10).file.stat().st_size > 1000


@pytest.mark.parametrize("limit", [None, slow(3)])
def test_next_values_taken_from_the_next_step_give_the_plain_update(limit, monkeypatch):
    def trained():
        env = gym.wrappers.TimeLimit(Spot(), limit) if limit else Spot()
        agent = small("ppo-clip", env, n_steps=7)
        for seed in range(5):
            play_qlearning(env, agent, train=True, seed=seed)
        return weights(agent)

    quick = trained()
    monkeypatch.setattr("agents.xla.shortcuts.ALLOWED", set())
    np.testing.assert_allclose(quick, trained(), atol=1e-4)
