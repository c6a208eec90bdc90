"""DQN, DDPG and SAC: their updates against derivations by hand, and the known answers."""

import math

import gymnasium as gym
import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate

import agents
import pglab
from agents import InputError
from agents.experience.rollout import Rollout
from agents.policies import Gaussian, Squashed
from agents.xla.compiling import Compiled
from play import play_qlearning
from tests.helpers import rollout, slow, small, small_settings, weights
from tests.probes import Probe, coin, counter, endless_reward
from tests.test_known_answers import goes_wrong, trained

BOX = spaces.Box(-2, 2, (1,))
KINDS = {"dqn": spaces.Discrete(2), "ddpg": BOX, "sac": BOX, "sac-discrete": spaces.Discrete(2)}
each_kind = pytest.mark.parametrize("kind", KINDS)
NO_ENTROPY = {"entropy_bonus": 0.0, "temperature_rate": 0.0}


def learnt(kind, probe, episodes, **settings):
    name = kind.partition("-")[0]
    settings = (NO_ENTROPY if name == "sac" else {}) | settings
    return trained(name, probe(action_space=KINDS[kind]), episodes, **settings)


def best_q(agent, x):
    """In the environment's units."""
    if isinstance(agent.action_space, spaces.Discrete):
        return float(np.max(agent.critic_net(np.array([[x]]))))
    action = agent.decide([x], greedy=True)[0] / 2
    return float(agent.critic_net(np.array([[x, action]]))[0, 0])


@pytest.mark.slow
@each_kind
@pytest.mark.parametrize("scaled", [slow(False), True])
def test_a_time_limit_is_no_ending(kind, scaled):
    settings = {"gamma": 0.9, "rate": 0.02, "decay_steps": 2000, "normalize_rewards": scaled}
    assert best_q(learnt(kind, endless_reward, 400, **settings), 1) == pytest.approx(10, abs=0.15)


@each_kind
def test_an_ending_is_one_even_at_the_time_limit_and_values_are_not_broadcast(kind):
    agent = learnt(kind, lambda **kw: coin(truncates=True, **kw), 600, rate=0.02, decay_steps=600)
    assert (best_q(agent, 1), best_q(agent, -1)) == pytest.approx((1, -1), abs=0.05)


@pytest.mark.slow
@each_kind
def test_bad_numbers_do_no_harm_and_nothing_compiles_again(kind):
    agent = learnt(kind, Probe, 0)
    for what in "observation", "reward":
        env = goes_wrong(what, np.nan, at=1)
        env.action_space = KINDS[kind]
        with pytest.raises(InputError, match=f"{what}.* is NaN"):
            play_qlearning(env, agent, train=True)
    assert int(agent.replay.added) == 0

    def pay(env, action):
        return 1e4 if np.ravel(action)[0] > 0 else -1e4

    env = Probe(pay=pay, action_space=KINDS[kind])
    for env.length in range(1, 51):
        play_qlearning(env, agent, train=True)
    assert np.isfinite(weights(agent)).all()
    assert np.ravel(agent.decide([1.0], greedy=True))[0] > 0
    programs = [p for p in vars(agent.programs).values() if isinstance(p, Compiled)]
    assert max(program.traces for program in programs) == 1

    for weight in [*agent.actor_net.trainable_variables, *agent.critic_net.trainable_variables]:
        weight.assign(np.nan * weight)
    with pytest.raises(agents.DivergedError):
        agent.decide([1.0])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["dqn", "sac"])
def test_discrete_actions_may_start_anywhere(name):
    env = Probe(pay=lambda env, a: float(a == -1), action_space=spaces.Discrete(3, start=-1))
    agent = trained(name, env, 300)
    assert set(env.actions) == {-1, 0, 1}
    assert agent.decide([1.0], greedy=True) == -1


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ddpg", "sac"])
def test_a_narrow_box_gets_actions_in_range_and_learns_inside_it(name):
    env = Probe(
        pay=lambda env, action: -100 * float(action[0] - 0.05) ** 2,
        action_space=spaces.Box(-0.1, 0.1, (1,)),
    )
    settings = {"initial_std": 1.0, "learning_starts": 100, "batch_size": 64, "decay_steps": 2000}
    critic = {"hidden_sizes": [16], "activation": "tanh", "learning_rate": 0.03}
    agent = trained(name, env, 2000, rate=0.002, critic_kwargs=critic, **settings)
    assert agent.decide([1.0], greedy=True)[0] == pytest.approx(0.05, abs=0.015)


def squashed(mean=0.0, log_std=0.0):
    normal = Gaussian(tf.constant([[mean]]), tf.constant([[log_std]]))
    return Squashed(normal, np.float32([0.0]), np.float32([2.0]))


def test_the_squashed_density():
    at_0, at_20 = squashed().log_density(tf.constant([[0.0], [20.0]])).numpy()
    assert at_0 == pytest.approx(-1.612, abs=1e-3)
    # There 1 - tanh(u) ** 2 is 4 exp(-2u), to every digit.
    assert at_20 == pytest.approx(-200 - 0.9189 - math.log(2 * 4) + 40, abs=1e-3)


@given(st.floats(-1, 1), st.floats(-1.5, -0.3))
def test_the_squashed_density_integrates_to_one_over_the_actions(mean, log_std):
    actions = np.linspace(-2, 2, 4001)[1:-1]
    u = np.arctanh(actions / 2).astype(np.float32)[:, None]
    density = np.exp(squashed(mean, log_std).log_density(u))
    assert integrate.trapezoid(density, actions) == pytest.approx(1, abs=0.005)


def test_the_buffer_keeps_the_latest_steps_and_samples_them_evenly():
    agent = small("dqn", Probe(), buffer_size=7)

    def sampled():
        rewards = agent.layout.unpack(agent.replay.rows.numpy()[agent.replay.draw([7000])]).rewards
        return np.unique(rewards, return_counts=True)

    agent.replay.add(rollout([[1, 2], [3, 4]]))
    assert sampled()[0].tolist() == [1, 2, 3, 4]
    agent.replay.add(rollout([[5, 6], [7, 8], [9, 10]]))
    rewards, counts = sampled()
    assert rewards.tolist() == [4, 5, 6, 7, 8, 9, 10]
    assert np.abs(counts - 1000).max() < 120


def test_the_vector_loop_stores_no_reset_and_rewards_stay_unscaled():
    settings = small_settings("dqn", envs=1, normalize_rewards=True)
    agent = pglab.train("dqn", counter, steps=4, progress=False, **settings).load_agent()
    stored = agent.layout.unpack(agent.replay.rows[:4])
    assert stored.observations.numpy().ravel().tolist() == [0, 1, 0, 1]
    np.testing.assert_allclose(stored.rewards, 1, rtol=1e-6)


def test_targets_move_by_tau_when_due_and_learning_waits_for_its_start():
    agent = small("dqn", Probe(), tau=0.25, target_every=3, learning_starts=5)
    (target, *_), (online, *_) = agent.target_net.weights, agent.critic_net.weights
    first, history = target.numpy(), []
    np.testing.assert_array_equal(online, first)
    for _ in range(7):
        agent.learn([1.0], 0, 1.0, [1.0], True)
        history.append((np.array_equal(online, first), np.array_equal(target, first)))
    assert history == [(True, True)] * 4 + [(False, True)] * 2 + [(False, False)]
    np.testing.assert_allclose(target, 0.75 * first + 0.25 * online.numpy(), atol=1e-7)


def test_epsilon_falls_in_a_line_and_sets_the_share_of_random_actions():
    agent = small("dqn", Probe(), exploration_steps=10, final_epsilon=0.2, learning_starts=99)
    greedy = agent.decide([1.0], greedy=True)
    assert greedy == np.argmax(agent.critic_net(np.ones((1, 1))))
    epsilons = [agent.learn([1.0], 0, 1.0, [1.0], True)["epsilon"] for _ in range(12)]
    assert epsilons == pytest.approx([*np.linspace(0.92, 0.2, 10), 0.2, 0.2])
    assert agent.actor_net(np.ones((1, 1))).numpy()[0, greedy] == pytest.approx(0.9)
    assert np.mean([agent.decide([1.0]) == greedy for _ in range(2000)]) == pytest.approx(0.9, 0.03)


def replayed(agent, actions):
    """Random transitions, for an agent whose every network has been made to differ."""
    rng = np.random.default_rng(0)
    for network in agent.networks.values():
        for weight in (weight for weight in network.weights if weight.shape != ()):
            weight.assign(rng.normal(0, 0.7, weight.shape))
    x, next_x = rng.normal(size=(2, len(actions), 1))
    rewards, ends = rng.normal(size=len(actions)), np.arange(len(actions)) % 3 == 0
    fields = x, np.reshape(actions, (-1, 1)), next_x, rewards, ends, ~ends, np.ones(len(actions))
    return Rollout(*(np.float32(field) for field in fields))


def step_on(agent, batch):
    figures = agent.gradient_step(Rollout(*map(tf.constant, batch)))
    return dict(zip(agent.reports, map(float, figures), strict=True))


@pytest.mark.parametrize("double", [False, True])
def test_dqns_loss(double):
    agent = small("dqn", Probe(action_space=spaces.Discrete(3)), double=double, gamma=0.9)
    b = replayed(agent, actions := np.arange(12) % 3)
    rows, future = np.arange(12), agent.target_net(b.next_observations).numpy()
    chosen = np.argmax(agent.critic_net(b.next_observations) if double else future, axis=1)
    assert double == (chosen != future.argmax(axis=1)).any()
    y = b.rewards + 0.9 * (1 - b.terminated) * future[rows, chosen]
    loss = np.mean((y - agent.critic_net(b.observations).numpy()[rows, actions]) ** 2)
    assert step_on(agent, b) == pytest.approx({"critic_loss": loss, "q": y.mean()}, rel=1e-4)


def test_ddpgs_losses_and_its_actors_direction():
    agent = small("ddpg", Probe(action_space=BOX), gamma=0.9, rate=1e-3)
    b = replayed(agent, np.linspace(-3, 3, 12))

    def q(network, x, actions):
        return network(np.hstack([x, np.clip(actions, -2, 2) / 2])).numpy()[:, 0]

    future = q(agent.target_critic, b.next_observations, agent.target_actor(b.next_observations))
    y = b.rewards + 0.9 * (1 - b.terminated) * future
    loss = np.mean((y - q(agent.critic_net, b.observations, b.actions)) ** 2)
    before, figures = agent.actor_net(b.observations), step_on(agent, b)
    old, new = (
        q(agent.critic_net, b.observations, actions).mean()
        for actions in (before, agent.actor_net(b.observations))
    )
    assert figures == pytest.approx({"critic_loss": loss, "actor_loss": -old, "q": y.mean()}, 1e-4)
    assert new > old


@pytest.mark.parametrize("penalty", [0.0, 1e-3])
def test_the_penalty_brings_ddpgs_actor_back_from_where_tanh_is_flat(penalty):
    env = Probe(pay=lambda env, action: -float(action[0]), action_space=BOX)
    agent = small("ddpg", env, rate=0.05, saturation_penalty=penalty)
    agent.actor_net.trainable_variables[-1].assign([20.0])
    for _ in range(400):
        play_qlearning(env, agent, train=True)
    assert agent.decide([1.0], greedy=True)[0] == pytest.approx(-2 if penalty else 2, abs=0.2)


def test_discrete_sacs_target():
    agent = small("sac", Probe(), gamma=0.9, entropy_bonus=0.5, temperature_rate=0.1)
    b = replayed(agent, np.arange(12) % 2)
    pi = agent.actor_net(b.next_observations).numpy()
    q = np.minimum(*(target(b.next_observations) for target in agent.targets))
    y = b.rewards + 0.9 * (1 - b.terminated) * (pi * (q - 0.5 * np.log(pi))).sum(axis=1)
    figures = step_on(agent, b)
    assert figures["q"] == pytest.approx(y.mean(), rel=1e-4)
    gap = 0.3 * math.log(2) - figures["entropy"]
    assert figures["alpha"] == pytest.approx(0.5 * math.exp(0.1 * gap))


@pytest.mark.slow
def test_discrete_sac_finds_the_soft_optimum():
    env = Probe(pay=lambda env, action: float(action), action_space=spaces.Discrete(3))
    agent = trained("sac", env, 1500, entropy_bonus=1.0, temperature_rate=0.0, decay_steps=1500)
    boltzmann = np.exp([0, 1, 2]) / np.exp([0, 1, 2]).sum()
    np.testing.assert_allclose(agent.actor_net(np.ones((1, 1)))[0], boltzmann, atol=0.01)


@pytest.mark.slow
def test_continuous_sac_holds_its_entropy_at_the_target():
    env = Probe(pay=lambda env, action: -(float(action[0]) ** 2), action_space=BOX)
    trained("sac", env, 2500, temperature_rate=0.01, batch_size=64, target_entropy=-0.5)
    # Near 0 the policy is almost Gaussian, and the range's half-width is 2.
    entropy = 0.5 * math.log(2 * math.pi * math.e * np.var(np.array(env.actions[-800:]) / 2))
    assert entropy == pytest.approx(-0.5, abs=0.15)


@pytest.mark.parametrize(("name", "env"), [("dqn", "CartPole-v1"), slow("sac", "Pendulum-v1")])
def test_resuming_restores_the_buffer(name, env, tmp_path):
    options = small_settings(name, envs=2, buffer_size=300, decay=False, progress=False)
    whole = pglab.train(name, env, steps=400, **options).load_agent()
    pglab.train(name, env, steps=100, out=tmp_path, **options)
    with np.load(tmp_path / "checkpoint.agent") as saved:
        assert len(saved["replay/rows"]) == 100  # not the empty rest
    resumed = pglab.resume(tmp_path, steps=400, progress=False).load_agent()
    np.testing.assert_array_equal(resumed.replay.rows, whole.replay.rows)
    np.testing.assert_array_equal(weights(resumed), weights(whole))


@pytest.mark.parametrize(
    ("name", "env", "options", "cause"),
    [
        ("dqn", "Pendulum-v1", {}, "needs Discrete actions, not bounded Box"),
        ("ddpg", "CartPole-v1", {}, "needs bounded Box actions, not Discrete"),
        ("sac", lambda: Probe(action_space=spaces.Box(0, np.inf)), {}, "not unbounded Box"),
        ("dqn", "CartPole-v1", {"actor_kwargs": {"learning_rate": 0.1}}, "network is the critic"),
        ("ddpg", "Pendulum-v1", {"entropy_bonus": 0.1}, "entropy_bonus does not apply"),
        ("dqn", "CartPole-v1", {"buffer_size": 2}, "buffer_size should be at least"),
        ("dqn", "Taxi-v4", {"buffer_size": 2e9}, "GB of memory"),
        ("sarsa", "CartPole-v1", {}, "needs Discrete observations"),
    ],
)
def test_what_an_agent_cannot_use_is_refused(name, env, options, cause):
    with pytest.raises(InputError, match=cause):
        pglab.plan(name, env, **options)


def test_a_class_refuses_it_too():
    with pytest.raises(InputError, match="needs Discrete actions"):
        agents.DQNAgent(gym.make("Pendulum-v1"))


@pytest.mark.parametrize("name", ["dqn", slow("ddpg"), slow("sac")])
def test_each_update_takes_gradient_steps_steps_on_batches_of_their_own(name):
    env = Probe(length=10, pay=lambda env, _: float(env.t), action_space=KINDS[name])
    agent, seen = small(name, env, gradient_steps=3, learning_starts=5), tf.Variable(tf.zeros(18))
    step, count = agent.gradient_step, tf.Variable(0)

    def watched(batch):
        seen.scatter_nd_update([[count.assign_add(1) - 1]], [tf.reduce_mean(batch.rewards)])
        return step(batch)

    agent.gradient_step = watched
    play_qlearning(env, agent, train=True)
    assert int(agent.critic_net.optimizer.iterations) == int(count) == 3 * 6
    assert len(set(seen.numpy()[-3:])) == 3
