"""PPO, NPG and TRPO."""

import gymnasium as gym
import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import agents
from agents.fisher import conjugate_gradients, fisher_vector_product
from agents.networks.flat import flatten
from play import play_qlearning
from tests.helpers import actor_weights, rollout, small, weights
from tests.probes import Probe

ACTIONS = {"discrete": spaces.Discrete(3), "gaussian": spaces.Box(-2, 2, (1,))}
each_policy = pytest.mark.parametrize("kind", ACTIONS)


def agent_and_rollout(name, kind, n=12, **settings):
    """An agent whose policy is well away from uniform, and a rollout of one-step episodes."""
    agent = small(name, Probe(action_space=ACTIONS[kind]), n_steps=n, **{"hidden": [3], **settings})
    rng = np.random.default_rng(0)
    for variable in agent.actor_net.trainable_variables:
        variable.assign(rng.normal(0, 0.5, variable.shape))
    x = rng.normal(size=n)
    actions = agent.choose(x[:, None], rng)[:, 0]
    return agent, rollout(rng.normal(size=n), terminated=1, observations=x, actions=actions)


def scores(agent, x, actions):
    """grad log pi(a | x) for each pair, from the actor's outputs and the textbook densities."""
    rows = []
    for observation, action in zip(x, actions, strict=True):
        with tf.GradientTape() as tape:
            output = agent.actor_net(np.array([[observation]], np.float32))[0]
            if isinstance(agent.action_space, spaces.Discrete):
                log_prob = tf.math.log(output[int(action)])
            else:
                std = 2 * tf.exp(agent.actor_net.layers[-1].log_std)
                log_prob = -tf.math.log(std) - (float(action) - output) ** 2 / (2 * std**2)
        rows.append(flatten(tape.gradient(log_prob, agent.actor_net.trainable_variables)).numpy())
    return np.array(rows, np.float64)


def policy_gradient(agent, r):
    x, actions = r.observations.numpy().ravel(), r.actions.numpy().ravel()
    advantages = r.rewards.numpy().ravel() - agent.critic_net(x[:, None]).numpy().ravel()
    return advantages @ scores(agent, x, actions) / len(x)


def explicit_fisher(agent, r):
    """The mean over states of E[score score'], summed or integrated exactly over the actions."""
    total = 0
    for x in r.observations.numpy().ravel():
        output = agent.actor_net(np.array([[x]])).numpy()[0]
        if isinstance(agent.action_space, spaces.Discrete):
            actions, probabilities = np.arange(3), output
        else:
            nodes, masses = special.roots_hermitenorm(3)  # exact up to degree 5
            std = 2 * np.exp(agent.actor_net.layers[-1].log_std.numpy())
            actions, probabilities = output + std * nodes, masses / masses.sum()
        s = scores(agent, [x] * 3, actions)
        total = total + s.T @ (probabilities[:, None] * s)
    return total / r.rewards.shape[0]


@each_policy
@pytest.mark.parametrize("name", ["ppo", "ppo-clip"])
def test_ppos_objective_has_the_policy_gradient_at_the_old_parameters(name, kind):
    agent, r = agent_and_rollout(name, kind, normalize_advantages=False)
    samples, _ = agent.samples(r)
    with tf.GradientTape() as tape:
        objective = agent.objective(samples, agent.policy(samples.x))
    got = flatten(tape.gradient(objective, agent.actor_net.trainable_variables))
    np.testing.assert_allclose(got, policy_gradient(agent, r), atol=1e-6)


@pytest.mark.parametrize("name", ["ppo", "ppo-clip"])
def test_ppos_objective_away_from_the_old_parameters(name):
    agent, r = agent_and_rollout(name, "discrete", **({"beta": 3.0} if name == "ppo" else {}))
    samples, _ = agent.samples(r)
    old = agent.actor_net(samples.x).numpy()
    agent.actor_net.trainable_variables[-1].assign_add([0.7, 0.0, -0.7])
    new = agent.actor_net(samples.x).numpy()
    ratio = (new / old)[np.arange(12), samples.actions.numpy().astype(int).ravel()]
    a = samples.advantages.numpy()
    if name == "ppo":
        expected = np.mean(ratio * a) - 3.0 * stats.entropy(old, new, axis=1).mean()
    else:
        expected = np.mean(a * np.where(a > 0, np.minimum(ratio, 1.2), np.maximum(ratio, 0.8)))
        assert expected < np.mean(ratio * a) - 0.01
    assert float(agent.objective(samples, agent.policy(samples.x))) == pytest.approx(
        expected, abs=1e-6
    )


def test_beta_adapts_by_the_papers_rule_unless_it_is_fixed():
    adaptive, fixed = small("ppo", Probe(), kl_target=0.01), small("ppo", Probe(), kl_target=None)
    kls = [0.016, 0.014, 0.007, 0.006, 0.006]
    assert [adaptive.adapt_beta(tf.constant(kl)) for kl in kls] == [2, 2, 2, 1, 0.5]
    assert [fixed.adapt_beta(tf.constant(kl)) for kl in kls] == [1] * 5


@pytest.mark.parametrize(("n", "size"), [(12, 4), (65, 64), (7, 3), (5, 9)])
def test_each_epoch_visits_every_sample(n, size):
    agent, r = agent_and_rollout("ppo", "discrete", n, minibatch_size=size, epochs=3)
    samples, seen = agent.samples(r)[0], []
    agent.for_each_minibatch(samples, lambda batch: seen.append(batch.x.numpy().ravel()))
    assert max(map(len, seen)) <= size
    epochs = np.reshape(seen, (3, -1))
    assert all(set(epoch) == set(samples.x.numpy().ravel()) for epoch in epochs)
    assert n < size or len({epoch.tobytes() for epoch in epochs}) > 1


@pytest.mark.parametrize("name", ["ppo", "trpo"])
def test_a_rollout_of_65_with_minibatches_of_64(name):
    agent, r = agent_and_rollout(name, "discrete", 65, minibatch_size=64)
    before = weights(agent)
    agent.update(r)
    assert 0 < np.abs(weights(agent) - before).max() < 1


def test_ppo_learns_from_the_unclipped_action():
    env = Probe(length=63, action_space=spaces.Box(-0.1, 0.1, (1,)))
    agent = small("ppo", env, n_steps=64, initial_std=10.0)  # ten half-widths: 1.0
    play_qlearning(env, agent, train=True)
    r = agent.layout.unpack(np.array(agent.buffer.rows)[:, None])
    stored = r.actions.numpy().ravel()
    assert 0.7 < stored.std() < 1.3
    np.testing.assert_allclose(np.ravel(env.actions), np.clip(stored, -0.1, 0.1))
    samples, _ = agent.samples(r)
    density = stats.norm(agent.actor_net(samples.x).numpy().ravel(), 1.0).logpdf(stored)
    np.testing.assert_allclose(samples.old_log_probs, density, atol=1e-5)


@pytest.mark.parametrize("scaled", [False, True])
def test_ppos_first_ratio_is_1_against_the_policy_that_acted(scaled):
    """The densities come from `actor_net` at the time of each decision, not from the update."""

    class Watched(agents.PPOAgent):
        def objective(self, batch, pi):
            first.assign(tf.where(calls.assign_add(1) == 1, pi.log_prob(batch.actions), first))
            return super().objective(batch, pi)

    def observe(env):
        return env.np_random.normal(50, 3, 1).astype(np.float32)

    first, calls = tf.Variable(tf.zeros(8)), tf.Variable(0)
    env = Probe(
        8, lambda _, action: float(action[0]), observe, action_space=spaces.Box(-9, 9, (1,))
    )
    actor = {"hidden_sizes": [4], "output_gain": 0.3, "learning_rate": 0.01}
    agent = Watched(env, actor, n_steps=8, initial_std=0.05, normalize_observations=scaled, seed=0)
    for seed in range(3):
        x, densities = env.reset(seed=seed)[0], []
        calls.assign(0)
        for _ in range(8):
            action, std = agent.decide(x), 9 * np.exp(agent.actor_net.layers[-1].log_std.numpy())
            densities.append(stats.norm(agent.actor_net(x[None]).numpy()[0], std).logpdf(action)[0])
            next_x, reward, done, *_ = env.step(action)
            agent.learn(x, action, reward, next_x, done)
            x = next_x
        np.testing.assert_allclose(np.exp(first - np.float32(densities)), 1, atol=1e-3)


@pytest.mark.parametrize("name", ["a2c", "ppo"])
@pytest.mark.parametrize("lam", [0.0, 0.5, 1.0])
def test_gae_lambda_weights_the_td_errors(name, lam):
    agent = small(name, Probe(), gamma=0.9, gae_lambda=lam, n_steps=3)
    steps = rollout([1.0, -2.0, 4.0], observations=[1.0, 2.0, 3.0])  # each leads back to itself
    v = agent.critic_net(np.float32([[1], [2], [3]])).numpy().ravel()
    returns = [0.0, 0.0, 4 + 0.9 * v[2]]
    for t, reward in (1, -2.0), (0, 1.0):
        returns[t] = reward + 0.9 * ((1 - lam) * v[t] + lam * returns[t + 1])
    loss = float(agent.update(steps)["critic_loss"])
    assert loss == pytest.approx(np.mean((returns - v) ** 2), rel=1e-5)


@each_policy
def test_the_fisher_vector_product_matches_the_explicit_matrix(kind):
    agent, r = agent_and_rollout("npg", kind, 6)
    samples, _ = agent.samples(r)
    fisher = explicit_fisher(agent, r)
    for v in np.random.default_rng(1).normal(size=(3, len(fisher))).astype(np.float32):
        got = fisher_vector_product(
            lambda: samples.kl(agent.policy(samples.x)), agent.actor_net.trainable_variables, v
        )
        np.testing.assert_allclose(got, fisher @ v, atol=1e-5)


@given(st.integers(0, 2**32), st.integers(1, 6))
def test_conjugate_gradients_solve_the_system(seed, n):
    rng = np.random.default_rng(seed)
    root, b = rng.normal(size=(n, n)), rng.normal(size=n)
    matrix = root @ root.T + np.eye(n)
    x = conjugate_gradients(lambda v: tf.linalg.matvec(matrix, v), tf.constant(b), n)
    np.testing.assert_allclose(x, np.linalg.solve(matrix, b), atol=1e-4)


@each_policy
def test_npg_takes_the_natural_step(kind):
    agent, r = agent_and_rollout("npg", kind, 6, normalize_advantages=False, cg_iterations=30)
    g, fisher = policy_gradient(agent, r), explicit_fisher(agent, r)
    x = np.linalg.solve(fisher + 0.1 * np.eye(len(g)), g)
    before = actor_weights(agent)
    agent.update(r)
    np.testing.assert_allclose(
        actor_weights(agent) - before, np.sqrt(0.02 / (x @ g)) * x, atol=1e-4
    )


def test_every_step_that_trpo_accepts_keeps_its_bound():
    env = gym.make("CartPole-v1")
    agent = small("trpo", env, n_steps=32, max_kl=0.3, damping=1e-3, backtracks=3)
    fractions, x = [], env.reset(seed=0)[0]
    for _ in range(40):
        old_model, states = agent.actor_net.get_weights(), []
        for _ in range(32):
            states.append(x)
            action = agent.decide(x)
            next_x, reward, done, truncated, _ = env.step(action)
            if len(states) == 32:
                old = agent.actor_net(np.array(states)).numpy()
            diagnostics = agent.learn(x, action, reward, next_x, done, truncated)
            x = env.reset()[0] if done or truncated else next_x
        kl = stats.entropy(old, agent.actor_net(np.array(states)).numpy(), axis=1).mean()
        assert kl <= 0.3 + 1e-5
        assert diagnostics["kl"] == pytest.approx(kl, abs=1e-4)
        fractions.append(diagnostics["step_fraction"])
        unchanged = all(map(np.array_equal, old_model, agent.actor_net.get_weights()))
        assert unchanged == (fractions[-1] == 0)
    assert any(0 < fraction < 1 for fraction in fractions), "the line search was never needed"


def test_trpo_refuses_a_step_that_makes_things_worse():
    agent, r = agent_and_rollout("trpo", "discrete", normalize_advantages=False)
    before, downhill = actor_weights(agent), -0.1 * policy_gradient(agent, r).astype(np.float32)
    assert agent.take_step(agent.samples(r)[0], downhill, 1.0)["step_fraction"] == 0
    np.testing.assert_array_equal(actor_weights(agent), before)


@pytest.mark.slow
@each_policy
@pytest.mark.parametrize("name", ["npg", "trpo"])
def test_zero_advantages_leave_the_policy_unchanged(name, kind):
    env = Probe(8, lambda env, action: 0.0, action_space=ACTIONS[kind])
    agent = small(name, env)
    agent.critic_net.set_weights([0 * w for w in agent.critic_net.get_weights()])
    before = actor_weights(agent)
    play_qlearning(env, agent, train=True)
    assert agent.updates == 2
    np.testing.assert_array_equal(actor_weights(agent), before)
