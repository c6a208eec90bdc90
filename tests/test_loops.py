"""The three loops feed one `update`, so the same transitions must give the same weights."""

import gymnasium as gym
import numpy as np
import pytest
import tensorflow as tf

import pglab
from agents import InputError
from agents.experience.rollout import Rollout
from agents.storage.loading import agent_class
from pglab import catalogue
from pglab.runs.claiming import creating
from pglab.training.session import Trainer
from tests.helpers import NAMES, SMALL, slow, small, small_settings, weights
from tests.probes import Probe, counter, never_ending


def train_with_spy(name, env, folder, **options):
    """Train on a loop, and return the agent and every rollout that its `train_step` was given."""
    config = pglab.plan(name, env, **options)
    trainer = Trainer(config, env, progress=False)
    agent, real = trainer.agent, trainer.agent.train_step
    envs = agent.settings.batch[1]
    store = tf.Variable(
        tf.zeros([400, config.settings.get("n_steps", 512), envs, agent.layout.width])
    )
    count = tf.Variable(0)

    def spy(rollout):
        table = agent.layout.pack(rollout)
        table = tf.pad(table, [[0, store.shape[1] - table.shape[0]], [0, 0], [0, 0]])
        store.scatter_nd_update([[count.assign_add(1) - 1]], table[None])
        return real(rollout)

    agent.train_step = spy
    with creating(folder, config) as run:
        list(trainer.complete(run))
    tables = store[: int(count)]
    return agent, run, [Rollout(*(f.numpy() for f in agent.layout.unpack(t))) for t in tables]


def twin(agent):
    return type(agent)(agent, **agent.settings.model_dump(), seed=agent.seed)


def replay(agent, rollouts):
    """Feed rollouts to `learn`, one environment after another."""
    for r in rollouts:
        for e, t in np.argwhere(r.valid.T):
            action = r.actions[t, e] if agent.action_space.shape else int(r.actions[t, e, 0])
            ends = r.terminated[t, e], r.truncated[t, e]
            agent.learn(
                r.observations[t, e], action, r.rewards[t, e], r.next_observations[t, e], *ends
            )


def test_the_compiled_loop_matches_learn_on_the_chapters_agent(tmp_path):
    agent, run, rollouts = train_with_spy("a2c", "CartPole-v1", tmp_path, preset="notes", steps=400)
    other = twin(agent)
    before = weights(other)
    replay(other, rollouts)
    assert len(rollouts) == other.updates == agent.updates == 400
    assert len(run.episodes["return"]) > 5
    assert np.abs(weights(agent) - before).max() > 0.01
    np.testing.assert_allclose(weights(agent), weights(other), atol=2e-6)
    assert agent.discount == pytest.approx(other.discount)


def one_env(name):
    return {"episodes_per_update": 2} if name == "reinforce" else {"envs": 1, "n_steps": 16}


CASES = [
    (name, env, loop) if name == "a2c" else slow(name, env, loop)
    for i, name in enumerate(n for n in NAMES if n != "a3c")
    for env, loop in zip(
        ["CartPole-v1", "Pendulum-v1"][:: (-1) ** i], ["compiled", "vector"], strict=True
    )
]
CASES += [
    slow("dqn", "Acrobot-v1", "compiled"),
    slow("dqn", "Acrobot-v1", "vector"),
    slow("ddpg", "Pendulum-v1", "compiled"),
    slow("sac", "Pendulum-v1", "vector"),
    slow("sac", "CartPole-v1", "compiled"),
]


@pytest.mark.parametrize(("name", "env", "loop"), CASES)
def test_the_batched_loops_match_learn(name, env, loop, tmp_path):
    settings = small_settings(name, rate=0.001, **one_env(name))
    steps = 500 if name == "reinforce" else 64
    agent, _, rollouts = train_with_spy(name, env, tmp_path, loop=loop, steps=steps, **settings)
    assert agent.settings.normalize_observations
    assert agent.settings.normalize_rewards
    other = twin(agent)
    before = weights(other)
    replay(other, rollouts)
    assert other.updates == agent.updates > 1
    assert not np.allclose(weights(agent), before, atol=1e-3)
    np.testing.assert_allclose(weights(agent), weights(other), rtol=1e-4, atol=2e-4)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a2c", "reinforce"])
def test_the_compiled_loops_rollouts_are_real_cartpole_episodes(name, tmp_path):
    batch = {"episodes_per_update": 3} if name == "reinforce" else {"envs": 3, "n_steps": 5}
    settings = small_settings(name, **batch)
    _, run, rollouts = train_with_spy(name, "CartPole-v1", tmp_path, steps=300, **settings)
    r = Rollout(*(np.concatenate(field) for field in zip(*rollouts, strict=True)))
    env, lengths = gym.make("CartPole-v1").unwrapped, []
    for e in range(3):
        length, last = 0, None
        for t in np.flatnonzero(r.valid[:, e]):
            x = r.observations[t, e]
            assert np.abs(x).max() <= 0.05 if length == 0 else np.array_equal(x, last)
            env.reset()
            env.state = x
            last, reward, done, *_ = env.step(int(r.actions[t, e, 0]))
            np.testing.assert_allclose(r.next_observations[t, e], last, atol=1e-5)
            assert (r.rewards[t, e], r.terminated[t, e]) == (reward, done)
            length, last = length + 1, r.next_observations[t, e]
            if done:
                lengths.append(length)
                length = 0
    assert sorted(run.episodes["length"]) == sorted(run.episodes["return"]) == sorted(lengths)
    assert run.updates["step"][-1] == r.valid.sum()


def test_the_vector_loop_stores_no_reset_as_a_transition(tmp_path):
    _, run, (r,) = train_with_spy("a2c", counter, tmp_path, steps=12, n_steps=4, envs=3)
    np.testing.assert_array_equal(r.observations[..., 0].T, [[0, 1, 0, 1]] * 3)
    np.testing.assert_array_equal(r.next_observations[..., 0].T, [[1, 2, 1, 2]] * 3)
    assert (r.rewards == 1).all()
    assert run.episodes["return"].tolist() == [2] * 6


def test_no_two_seeds_share_an_environment(tmp_path):
    def first_observations(seed):
        options = {"steps": 4, "n_steps": 1, "envs": 4, "loop": "vector", "seed": seed}
        _, _, (r,) = train_with_spy("a2c", "CartPole-v1", tmp_path / str(seed), **options)
        return r.observations[0, :, 0].tolist()

    assert len({*first_observations(0), *first_observations(1)}) == 8


def test_further_seeds_reuse_the_program_and_equal_separate_runs(tmp_path):
    options = {"preset": "notes", "episodes": 3}
    config = pglab.plan("a2c", "Acrobot-v1", seeds=3, **options)
    trainer = Trainer(config, "Acrobot-v1", progress=False)
    with creating(tmp_path, config) as study:
        results = [weights(trainer.agent) for _ in trainer.complete(study)]
    assert trainer.loop.program.traces == 1
    assert [len(run.episodes["return"]) for run in study.runs] == [3, 3, 3]
    assert not np.allclose(results[1], results[2])
    alone = pglab.train("a2c", "Acrobot-v1", seed=2, progress=False, **options)
    np.testing.assert_array_equal(weights(alone.load_agent()), results[2])


@pytest.mark.slow
@pytest.mark.parametrize("loop", ["play", "vector"])
def test_a_run_on_an_endless_environment_stops_at_its_length(loop):
    run = pglab.train("a2c", never_ending, steps=40, n_steps=4, envs=1, loop=loop, progress=False)
    assert run.load_agent().updates == 10
    assert len(run.episodes["return"]) == 0


@pytest.mark.slow
@pytest.mark.parametrize("loop", ["play", "vector", "compiled"])
def test_a_runs_length_is_rounded_up_to_a_whole_update(loop):
    settings = small_settings("a2c", envs=3)
    run = pglab.train("a2c", "CartPole-v1", steps=13, loop=loop, progress=False, **settings)
    assert (run.position.steps, run.load_agent().updates) == (24, 2)


def test_waiting_for_a_whole_episode_has_a_limit(monkeypatch):
    monkeypatch.setattr("agents.experience.buffer.MAX_EPISODE_STEPS", 50)
    for loop in "play", "vector":
        with pytest.raises(InputError, match="give the environment a time limit"):
            pglab.train("reinforce", never_ending, steps=100, loop=loop, progress=False)


def test_one_environment_cannot_stand_for_several():
    env = Probe()
    with pytest.raises(InputError, match="must make a new environment each time"):
        pglab.train("a2c", lambda: env, envs=2, progress=False)


def test_an_agent_from_a_batched_loop_goes_on_through_learn():
    env = counter()
    agent = small("a2c", env, envs=3, normalize_rewards=True)
    updates = [agent.learn([0.0], 0, 1.0, [1.0], False) is not None for _ in range(24)]
    assert np.flatnonzero(updates).tolist() == [11, 23]
    assert agent.discount == pytest.approx(0.99**24)


def test_the_catalogue_names_each_class_and_its_settings():
    assert {name: entry.class_name for name, entry in catalogue.AGENTS.items()} == {
        name: class_name for name, (class_name, _) in SMALL.items()
    }
    for name, entry in catalogue.AGENTS.items():
        catalogue.define(name)
        assert agent_class(entry.class_name).settings_class is entry.settings_class
