"""Agents with memory, against an LSTM and a GRU that are unrolled by hand."""

from functools import partial

import gymnasium as gym
import keras
import numpy as np
import pytest
import tensorflow as tf

import agents
import pglab
from agents import InputError
from pglab.envs.pool import Pool
from play import play_qlearning
from tests.helpers import slow, small, small_settings, weights
from tests.probes import Cue, Probe

SIZE = 3


def cell(kind, w, x, state):
    if kind == "lstm":
        h, c = tf.split(state, 2)
        i, f, g, o = tf.split(
            tf.linalg.matvec(w[0], x, True) + tf.linalg.matvec(w[1], h, True) + w[2], 4
        )
        c = tf.sigmoid(f) * c + tf.sigmoid(i) * tf.tanh(g)
        return tf.concat([tf.sigmoid(o) * tf.tanh(c), c], 0)
    a = tf.split(tf.linalg.matvec(w[0], x, True) + w[2][0], 3)
    b = tf.split(tf.linalg.matvec(w[1], state, True) + w[2][1], 3)
    z, r = tf.sigmoid(a[0] + b[0]), tf.sigmoid(a[1] + b[1])
    return z * state + (1 - z) * tf.tanh(a[2] + r * b[2])


def by_hand(kind, network, x, state):
    """A linear network's outputs and its next state."""
    w = [weight.value for weight in network.trainable_weights]
    state = cell(kind, w, tf.constant(x), state)
    return tf.linalg.matvec(w[3], state[:SIZE], True) + w[4], state


def noisy(length, truncates):
    def observe(env):
        return env.np_random.normal(size=1).astype(np.float32)

    return Probe(length, lambda env, a: a + env.observation[0], observe, not truncates, truncates)


def gathered(agent, makers, steps):
    """A rollout that begins in the middle of its episodes, as the vector loop gathers it."""
    makers = iter(makers)
    pool, rows = Pool(lambda: next(makers)(), 2, agent), []
    pool.reset([0, 1], [0, 1])
    for _ in range(steps + 1):
        row, ended = pool.step(range(2), agent.choose(pool.x, agent.rng))
        rows.append(row)
        pool.reset(list(ended))
    return np.array(rows[1:])


@pytest.mark.parametrize("kind", ["lstm", slow("gru")])
def test_the_gradient_matches_an_unrolled_reference_across_episode_ends(kind):
    makers = partial(noisy, 3, False), partial(noisy, 4, True)
    network = {"hidden_sizes": [], "output_gain": 1.0}
    settings = {"n_steps": 7, "envs": 2, "gae_lambda": 0.0, "accumulate_discount": False}
    agent = agents.AdvantageActorCriticAgent(
        makers[0](), network, network, 0.9, memory=kind, memory_size=SIZE, seed=0, **settings
    )
    r = agent.layout.unpack(gathered(agent, makers, 7))
    assert r.terminated.numpy().sum() == r.truncated.numpy().sum() == 2

    with tf.GradientTape() as tape:
        loss = 0.0
        for env in range(2):
            of_actor, of_critic = tf.split(r.observations[0, env, 1:], 2)
            for t in range(7):
                x, next_x = r.observations[t, env, :1], r.next_observations[t, env, :1]
                logits, of_actor = by_hand(kind, agent.actor_net, x, of_actor)
                (v,), of_critic = by_hand(kind, agent.critic_net, x, of_critic)
                # After a time limit too, the next value is from the state that the episode reached.
                (next_v,), _ = by_hand(kind, agent.critic_net, next_x, of_critic)
                u = tf.stop_gradient(r.rewards[t, env] + 0.9 * (1 - r.terminated[t, env]) * next_v)
                log_prob = tf.nn.log_softmax(logits)[int(r.actions[t, env, 0])]
                loss += (-tf.stop_gradient(u - v) * log_prob + (u - v) ** 2) / 14
                if r.ended[t, env]:
                    of_actor = of_critic = tf.zeros_like(of_actor)
    trained = [*agent.actor_net.trainable_weights, *agent.critic_net.trainable_weights]
    actor, critic, _ = agent.gradients(agent.begin_update(r))
    for found, wanted in zip([*actor, *critic], tape.gradient(loss, trained), strict=True):
        assert np.abs(wanted).max() > 1e-4
        np.testing.assert_allclose(found, wanted, atol=1e-5)


def test_nothing_leaks_between_episodes_or_environments():
    makers = [partial(noisy, 3, True)] * 2
    agent = small("ppo", makers[0](), memory="gru", n_steps=8, envs=2)
    table = gathered(agent, makers, 8)  # episodes start at steps 2 and 5

    def outputs(table):
        x = agent.begin_update(agent.layout.unpack(table)).observations
        return np.stack([agent.policy(x).log_probs[..., 0, 0], agent.value(x)])

    changed = table.copy()
    changed[3, 0, 0] += 1
    differs = outputs(changed) != outputs(table)
    assert [np.argwhere(d).tolist() for d in differs] == [[[3, 0], [4, 0]]] * 2


def test_ppo_cuts_a_rollout_into_sequences_that_give_the_policy_that_acted():
    makers = [partial(noisy, 5, False)] * 2
    network = {"actor_kwargs": {"output_gain": 3.0}}
    agent = small(
        "ppo", makers[0](), memory="lstm", n_steps=12, envs=2, minibatch_size=4, **network
    )
    rollout = agent.layout.unpack(gathered(agent, makers, 12))
    acted = agent.policy(rollout.observations).log_prob(rollout.actions)  # one step at a time
    samples, _ = agent.samples(agent.begin_update(rollout))
    assert samples.returns.shape == (4, 6)
    np.testing.assert_allclose(samples.old_log_probs, agent.as_samples(acted), atol=1e-5)


@pytest.mark.parametrize(
    ("name", "loop", "memory"),
    [
        ("ppo-clip", "vector", "gru"),
        slow("ppo", "vector", "lstm"),
        slow("a2c", "play", "lstm"),
        slow("reinforce", "vector", "gru"),
        slow("a3c", "play", "gru"),
    ],
)
def test_a_task_that_needs_memory_and_masks_is_solved(name, loop, memory):
    make = partial(Cue, locks=True)
    batch = {"reinforce": {}, "a3c": {"workers": 2}}.get(name, {"envs": 8, "n_steps": 8})
    run = pglab.train(name, make, loop=loop, memory=memory, steps=8000, progress=False, **batch)
    assert pglab.evaluate(run, make, greedy=True, episodes=30).mean == 1  # chance is a third
    agent = run.load_agent()
    assert np.mean([play_qlearning(make(), agent, seed=seed) for seed in range(30)]) > 0.8


@pytest.mark.slow
def test_the_compiled_loop_keeps_memory_as_the_agent_would_and_resumes_exactly(tmp_path):
    options = small_settings("a2c", memory="gru", memory_size=SIZE, envs=2, n_steps=16)
    options |= {"decay": False, "normalize_observations": False, "progress": False}
    whole = pglab.train("a2c", "CartPole-v1", steps=640, **options)
    halves = pglab.train("a2c", "CartPole-v1", steps=320, out=tmp_path, **options)
    pglab.resume(halves, steps=640, progress=False)
    agent = whole.load_agent()
    np.testing.assert_array_equal(weights(halves.load_agent()), weights(agent))

    from pglab.envs import load_port
    from pglab.loops.compiled import Batch, CompiledLoop

    loop = CompiledLoop(agent, load_port("CartPole-v1"))
    start = Batch(tuple(tf.zeros([4, 2]) + 0.15), tf.zeros(2), tf.zeros(2), tf.zeros([2 * SIZE, 2]))
    start = start._replace(state=tuple(tf.unstack(start.state)))
    r = loop._collect(start, tf.constant(np.random.default_rng(0).random((16, 2, 6), np.float32)))[
        1
    ]
    before, after = r.observations[..., 4:].numpy(), r.next_observations[..., 4:].numpy()
    assert r.ended[:-1].numpy().any()
    np.testing.assert_array_equal(before[1:], after[:-1] * (1 - r.ended[:-1, :, None]))
    expected = agent.programs.advance(r.observations.numpy().reshape(32, -1))
    np.testing.assert_allclose(after.reshape(32, -1), expected, atol=1e-5)


def test_memory_is_saved_and_tests_leave_it_alone(tmp_path):
    env = noisy(50, False)
    agent = small("a2c", env, memory="lstm")
    observation, _ = env.reset(seed=0)
    for _ in range(6):
        action = agent.decide(observation)
        following, reward, *_ = env.step(action)
        agent.learn(observation, action, reward, following, False)
        observation = following
    remembered = agent.episode_state.memory.copy()
    assert remembered.all()
    play_qlearning(noisy(3, False), agent)
    agent.save(tmp_path / "a.agent")
    np.testing.assert_array_equal(
        agents.load(tmp_path / "a.agent").episode_state.memory, remembered
    )
    agent.begin_episode()
    assert not agent.episode_state.memory.any()


@pytest.mark.parametrize("kind", ["gru", slow("lstm")])
def test_an_export_takes_and_gives_the_memory(kind, tmp_path):
    env = gym.make("Pendulum-v1")
    agent = small("ppo", env, memory=kind, actor_kwargs={"output_gain": 1.0})
    folder = pglab.export(agent, tmp_path / "out")
    saved = tf.saved_model.load(folder / "saved_model")
    for model in keras.saving.load_model(folder / "policy.keras"), saved.serve:
        agent.reset_memory()
        memory = np.zeros((1, agent.x_layout.memory_size), np.float32)
        for seed in range(4):
            observation, _ = env.reset(seed=seed)
            found = model({"observations": observation[None], "memory": memory})
            memory = found["next_memory"].numpy()
            np.testing.assert_allclose(
                found["action"][0], agent.decide(observation, True), atol=1e-5
            )


class Diarist(agents.AdvantageActorCriticAgent):
    def __init__(self, env, memory_size=5):
        super().__init__(env)
        self.memory, self.memory_size, self.masks = [], memory_size, {}


def test_a_subclass_may_have_a_memory_of_its_own(tmp_path):
    Diarist(Cue(), memory_size=9).save(tmp_path / "a.agent")
    agent = agents.load(tmp_path / "a.agent")
    assert (agent.memory, agent.memory_size, agent.settings.memory) == ([], 9, None)


class Forgetful(agents.AdvantageActorCriticAgent):
    def decide(self, observation):
        return int(np.argmax(self.actor_net(np.array([observation]))))


def test_memory_is_refused_by_name_where_it_would_not_work():
    for name in "ac", "npg", "trpo", "dqn", "sac":
        with pytest.raises(InputError, match="memory does not apply"):
            pglab.plan(name, "CartPole-v1", memory="gru")
    with pytest.raises(InputError, match="memory_size would have no effect"):
        pglab.plan("ppo", "CartPole-v1", memory_size=8)
    with pytest.raises(InputError, match="Forgetful's decide or learn calls actor_net"):
        Forgetful(Cue(), memory="gru")
    with pytest.raises(InputError, match="cannot teach a policy with memory"):
        small("a2c", Cue(), memory="gru").actor_net.fit(np.zeros((2, 4)), np.zeros(2))
