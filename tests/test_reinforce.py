"""Each estimator's expectation, over every trajectory of a small MDP, against an exact gradient."""

from itertools import product

import numpy as np
import pytest
from gymnasium import spaces

from agents import ReinforceAgent
from agents.experience.buffer import side_by_side
from agents.experience.spaces import Spaces
from agents.xla.compiling import Compiled
from play import play_qlearning
from tests.probes import Probe

# Two states and two actions. An episode may end after any step, and does after three.
HORIZON = 3
START = np.array([0.6, 0.4])
REWARDS = np.array([[1.0, -2.0], [0.5, 3.0]])
MOVES = np.array([[[0.5, 0.3], [0.1, 0.4]], [[0.2, 0.7], [0.6, 0.1]]])  # the rest is an ending
LOGITS = np.array([[0.3, -0.4], [-0.2, 0.6]])


def policy(logits):
    return np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)


def backward_induction(logits, gamma):
    """Q at each step, and the expected return."""
    q, v = [], np.zeros(2)
    for _ in range(HORIZON):
        q.insert(0, REWARDS + gamma * MOVES @ v)
        v = (policy(logits) * q[0]).sum(axis=1)
    return q, START @ v


def differentiate(function):
    steps = 1e-6 * np.eye(4).reshape(4, 2, 2)
    return np.reshape([(function(LOGITS + h) - function(LOGITS - h)) / 2e-6 for h in steps], (2, 2))


def exact_gradient(gamma, reward_to_go):
    if gamma == 1 or not reward_to_go:
        return differentiate(lambda logits: backward_induction(logits, gamma)[1])
    # The notes' discounted reward-to-go has no gamma ** t, so it weights every step alike.
    q, visits = backward_induction(LOGITS, gamma)[0], [START]
    for _ in range(HORIZON - 1):
        visits.append(np.einsum("s,sa,san->n", visits[-1], policy(LOGITS), MOVES))
    return differentiate(lambda logits: np.einsum("ts,sa,tsa->", visits, policy(logits), q))


def trajectories():
    """Every (probability, [(state, action), ...])."""
    for length in range(1, HORIZON + 1):
        for path in product(product(range(2), range(2)), repeat=length):
            p = START[path[0][0]] * np.prod([policy(LOGITS)[step] for step in path])
            p *= np.prod([MOVES[(*path[t], path[t + 1][0])] for t in range(length - 1)])
            yield p * (1 if length == HORIZON else 1 - MOVES[path[-1]].sum()), path


def estimator(**settings):
    """A function from some paths to the gradient that one update on them ascends."""
    linear = {"hidden_sizes": [], "learning_rate": 0.0}
    mdp = Spaces(spaces.Discrete(2), spaces.Discrete(2))
    has_critic = settings.get("baseline", "value") == "value"
    agent = ReinforceAgent(mdp, linear, linear if has_critic else None, seed=0, **settings)
    agent.actor_net.set_weights([LOGITS, np.zeros(2)])
    if has_critic:
        agent.critic_net.set_weights([np.array([[2.0], [3.0]]), np.zeros(1)])
    applied = []
    agent.actor_net.optimizer.apply = lambda gradients, _: applied.append(gradients[0])

    def update(table):
        agent.variables["past_average"].assign(2.5)
        agent.update(agent.layout.unpack(table))
        return -applied[-1]

    compiled, x = Compiled(update), np.eye(2)

    def rows(path):
        last = len(path) - 1
        return [
            agent.layout.row(x[s], a, x[path[min(t + 1, last)][0]], REWARDS[s, a], t == last, False)
            for t, (s, a) in enumerate(path)
        ]

    return lambda *paths: compiled(side_by_side([rows(path) for path in paths])).numpy()


@pytest.mark.parametrize("baseline", ["none", "constant", "value", -1.5])
@pytest.mark.parametrize("gamma", [1.0, 0.6])
@pytest.mark.parametrize("reward_to_go", [False, True])
def test_the_expectation_is_the_exact_gradient(reward_to_go, gamma, baseline):
    gradient = estimator(reward_to_go=reward_to_go, gamma=gamma, baseline=baseline)
    assert sum(p for p, _ in trajectories()) == pytest.approx(1)
    expectation = sum(p * gradient(path) for p, path in trajectories())
    np.testing.assert_allclose(expectation, exact_gradient(gamma, reward_to_go), atol=1e-5)


def test_each_of_the_notes_steps_lowers_the_variance():
    def mean_square(**settings):
        gradient = estimator(gamma=1.0, **settings)
        return sum(p * np.square(gradient(path)).sum() for p, path in trajectories())

    whole = mean_square(reward_to_go=False, baseline="none")
    assert whole > mean_square(baseline="none") > mean_square(baseline=1.5)


def test_n_episodes_give_the_mean_of_their_gradients_whatever_their_lengths():
    short, long = [(0, 1)], [(1, 1), (0, 0), (1, 0)]
    one, two = estimator(), estimator(episodes_per_update=2)
    np.testing.assert_allclose(two(short, long), (one(short) + one(long)) / 2, atol=1e-6)


def test_the_constant_baseline_is_the_average_of_earlier_updates():
    rewards = iter([2.0, 4.0, 9.0])
    env = Probe(pay=lambda env, action: next(rewards), observe=lambda env: np.zeros(1, np.float32))
    agent = ReinforceAgent(env, {"learning_rate": 0.0}, baseline="constant")
    for advantage in 2 - 0, 4 - 2, 9 - 3:
        play_qlearning(env, agent, train=True)
        assert agent.diagnostics["actor_loss"] == pytest.approx(advantage * np.log(2))


def test_an_unfinished_episode_is_dropped():
    env = Probe(length=2, observe=lambda env: np.zeros(1, np.float32))
    agent = ReinforceAgent(env, baseline="none", gamma=1.0)
    agent.learn([0.0], 0, 100.0, [0.0], False)
    play_qlearning(env, agent, train=True)
    assert agent.diagnostics["actor_loss"] == pytest.approx((2 + 1) * np.log(2))
