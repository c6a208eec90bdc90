import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from agents.experience.rollout import PerEnv
from agents.formulas import discounts, explained_variance, lambda_returns, standardized, td_targets
from agents.networks.running import ObservationScale, RewardScale
from agents.policies import GREEDY, Categorical, Gaussian
from tests.helpers import rollout

seeds = st.integers(0, 2**32)
fractions = st.floats(0, 1, width=32)


def tensor(values):
    return tf.constant(values, tf.float32)


def test_the_chapters_reward_to_go():
    returns = lambda_returns(rollout([-5, 0, -2], terminated=[0, 0, 1]), tf.zeros((3, 1)), 1.0)
    assert returns.numpy().ravel().tolist() == [-7, -2, -2]


def test_a_return_stops_at_a_truncation():
    returns = lambda_returns(rollout([1, 1, 100], truncated=[0, 1, 0]), tf.zeros((3, 1)), 1.0, 1.0)
    assert returns.numpy().ravel().tolist() == [2, 1, 100]


@given(seeds, st.integers(1, 12), fractions, fractions)
def test_lambda_returns_are_values_plus_discounted_td_errors(seed, time, gamma, lam):
    rng = np.random.default_rng(seed)
    rewards, values = rng.normal(size=(2, time, 3))
    terminated, truncated = rng.random((2, time, 3)) < 0.2
    ended = terminated | truncated
    ended[-1] = True
    next_values = np.where(ended, rng.normal(size=(time, 3)), np.roll(values, -1, axis=0))
    errors = rewards + gamma * ~terminated * next_values - values
    expected = values.copy()
    for t, e in np.ndindex(time, 3):
        last = t + ended[t:, e].argmax()
        expected[t, e] += sum((gamma * lam) ** (k - t) * errors[k, e] for k in range(t, last + 1))

    r = rollout(rewards, terminated, truncated)
    got = lambda_returns(r, tensor(next_values), gamma, lam)
    np.testing.assert_allclose(got, expected, atol=1e-4)
    np.testing.assert_allclose(
        td_targets(r, tensor(next_values), gamma), values + errors, atol=1e-5
    )


def test_no_gradient_flows_through_a_target():
    values = tf.Variable([[1.0], [2.0]])
    with tf.GradientTape() as tape:
        returns = lambda_returns(rollout([1, 1]), values, 0.9, 0.5)
    assert tape.gradient(returns, values) is None


@given(st.lists(st.booleans(), min_size=1, max_size=12))
def test_the_accumulator_is_gamma_to_the_step_of_the_episode(ended):
    steps = [3]
    for end in ended:
        steps.append(0 if end else steps[-1] + 1)
    during, after = discounts(tensor([0.5**3]), tensor(ended)[:, None], 0.5)
    np.testing.assert_array_equal([*during[:, 0], after[0]], 0.5 ** np.array(steps))


def test_explained_variance():
    targets = tensor([1, 2, 3, 6])
    assert explained_variance(targets, targets + 5) == 1
    assert explained_variance(targets, tf.zeros(4)) == 0
    assert explained_variance(targets, targets / 2) == 0.75
    assert explained_variance(targets, tensor([1, 2, 3, 99]), tensor([1, 1, 1, 0])) == 1
    assert explained_variance(tf.ones(4), targets) == 0


def test_standardizing_makes_no_signal_from_nothing():
    np.testing.assert_allclose(standardized(tensor([1, 3])), [-1, 1])
    assert not standardized(tf.fill([7], 0.1)).numpy().any()
    assert standardized(tensor([-4])) == -4


@given(seeds, st.lists(st.integers(1, 4), min_size=1, max_size=3))
def test_categorical_against_scipy(seed, counts):
    rng = np.random.default_rng(seed)
    logits = rng.normal(size=(2, sum(counts)))
    p, q = ([special.softmax(x) for x in np.split(row, np.cumsum(counts)[:-1])] for row in logits)
    pi, other = (Categorical.from_logits(tensor(row[None]), counts) for row in logits)
    action = rng.integers(counts)
    log_prob = sum(np.log(part[a]) for part, a in zip(p, action, strict=True))
    assert float(pi.log_prob(tensor([action]))[0]) == pytest.approx(log_prob, abs=1e-5)
    assert float(pi.entropy()[0]) == pytest.approx(sum(map(stats.entropy, p)), abs=1e-5)
    assert float(pi.kl(other)[0]) == pytest.approx(sum(map(stats.entropy, p, q)), abs=1e-5)
    greedy = pi.sample(tf.fill([1, len(counts) * max(counts)], GREEDY))
    assert greedy[0].numpy().tolist() == [part.argmax() for part in p]


def test_categorical_samples_each_part_independently():
    logits = np.log([0.2, 0.8, 0.1, 0.3, 0.6])
    pi = Categorical.from_logits(tensor(np.tile(logits, (20_000, 1))), [2, 3])
    samples = pi.sample(tensor(np.random.default_rng(0).random((20_000, 6)))).numpy()
    counts = np.bincount((3 * samples[:, 0] + samples[:, 1]).astype(int))
    assert stats.chisquare(counts, 20_000 * np.outer([0.2, 0.8], [0.1, 0.3, 0.6]).ravel())[1] > 0.01


def test_a_very_unlikely_action_keeps_its_gradient():
    logits = tf.Variable([[-30.0, 0.0]])
    with tf.GradientTape() as tape:
        log_prob = Categorical.from_logits(logits, [2]).log_prob(tensor([[0]]))
    np.testing.assert_allclose(tape.gradient(log_prob, logits), [[1, -1]])


def test_gaussian_against_scipy():
    p, q = stats.norm([1.0, -2.0], [0.5, 2.0]), stats.norm([0.0, 1.0], [1.5, 1.0])
    pi, other = (Gaussian(tensor([d.mean()]), tensor([np.log(d.std())])) for d in (p, q))
    assert float(pi.log_prob(tensor([[0.3, 4]]))[0]) == pytest.approx(p.logpdf([0.3, 4]).sum())
    assert float(pi.entropy()[0]) == pytest.approx(p.entropy().sum())
    grid = np.linspace(-20, 20, 4001)[:, None]
    kl = np.sum(p.pdf(grid) * (p.logpdf(grid) - q.logpdf(grid))) * 0.01
    assert float(pi.kl(other)[0]) == pytest.approx(kl, rel=1e-5)
    np.testing.assert_allclose(pi.sample(tensor([[0.1, 0.7]]))[0], p.ppf([0.1, 0.7]), rtol=1e-5)
    np.testing.assert_array_equal(pi.sample(tf.fill([1, 2], GREEDY)), pi.mean)
    assert np.isfinite(pi.sample(tensor([[0, 1]]))).all()


@given(seeds)
def test_running_statistics_are_those_of_all_valid_samples(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal([1000, 0], [0.1, 5], (3, 4, 5, 2)).astype(np.float32)
    valid = rng.random((3, 4, 5)) < 0.8
    scale = ObservationScale(2)
    for part, mask in zip(x, valid, strict=True):
        scale.observe(tensor(part), tensor(mask))
    scale.move(scale.goal())
    seen = x[valid].astype(np.float64)
    np.testing.assert_allclose(scale.layer(x[valid]), stats.zscore(seen), atol=1e-3)


def test_rewards_are_scaled_by_the_size_of_the_running_return():
    scale = RewardScale(PerEnv(1, 0.0))
    for steps in rollout([4, 2], truncated=[1, 0]), rollout([2]):
        scale.observe(steps, steps.valid, 0.5)
    assert float(scale.scaled(2.0)) == pytest.approx(2 / np.sqrt(np.mean(np.square([4, 2, 3]))))
