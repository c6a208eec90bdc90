"""The exercises of notebooks 1 to 4. Most answers are found another way than the solutions'."""

from typing import Any

import numpy as np
from numpy.linalg import matrix_power, norm, solve

from pglab.course.exercises.exercise import NO_DISCOUNT, SUMMED, Draw, Exercise


def _settled(c: Any) -> Any:
    return matrix_power(c.chain, 2**14)[0]


def _values(chain: Any, c: Any) -> Any:
    v = c.rewards
    for _ in range(400):
        v = c.rewards + c.gamma * chain @ v
    return v


def _mean_q(c: Any) -> Any:
    return np.einsum("sa,sa->s", c.policy, c.q)


def _one_hot(c: Any) -> Any:
    return 1.0 * (np.arange(len(c.probabilities)) == c.action)


def _episodes(d: Draw) -> tuple[Any, ...]:
    valid = np.arange(d.n)[:, np.newaxis] <= d.indices(d.n, d.m)
    return d.between(-3, 0, d.n, d.m), d.numbers(d.m), (1.0 * valid).tolist()


def _losses(c: Any) -> Any:
    """Each episode's."""
    return -c.returns * np.sum(c.valid * c.log_probs, axis=0)


def _z(c: Any) -> Any:
    return (c.action - c.mean) / c.std


def _lags(c: Any) -> Any:
    """[t, t']: t' - t."""
    steps = np.arange(len(c.rewards))
    return steps - steps[:, np.newaxis]


def _to_go(c: Any) -> Any:
    return np.triu(c.gamma ** _lags(c)) @ c.rewards


def _others(c: Any) -> Any:
    return np.array([np.delete(c.returns, i).mean() for i in range(len(c.returns))])


def _ratio(c: Any) -> Any:
    return np.exp(c.log_probs - c.old_log_probs)


def _clipped(ratio: Any, c: Any, floor: bool = True, ceiling: bool = True) -> Any:
    # A good action's ratio has a ceiling, and a bad one's has a floor.
    low, high = 1 - c.clip if floor else 0, 1 + c.clip if ceiling else np.inf
    held = np.where(c.advantages > 0, np.minimum(ratio, high), np.maximum(ratio, low))
    return np.mean(held * c.advantages)


def _curved(d: Draw) -> tuple[Any, ...]:
    root = np.round(d.rng.uniform(-2, 2, (d.n, d.n)))
    return (root @ root.T + np.eye(d.n)).tolist(), d.numbers(d.n), d.fraction()


def _sized(x: Any, c: Any) -> Any:
    return x * np.sqrt(c.delta / (x @ c.fisher @ x / 2))


def _natural(c: Any) -> Any:
    return _sized(solve(c.fisher, c.gradient), c)


EXERCISES = {
    # Notebook 1
    "stationary_distribution": Exercise(
        {"chain": [[0.9, 0.1], [0.3, 0.7]]},
        lambda d: (d.chances(d.n, d.n),),
        _settled,
        {
            "This is the right eigenvector, which is constant. Transpose the chain.": lambda c: (
                np.full(len(c.chain), 1 / len(c.chain))
            ),
            "The eigenvector has length 1. Scale it to sum to 1.": lambda c: (
                _settled(c) / norm(_settled(c))
            ),
        },
    ),
    "state_values": Exercise(
        {"chain": [[0.0, 1.0], [0.0, 0.5]], "rewards": [1.0, 3.0], "gamma": 0.5},
        lambda d: (np.array(d.chances(d.n, d.n + 1))[:, 1:].tolist(), d.numbers(d.n), d.fraction()),
        lambda c: _values(c.chain, c),
        {
            NO_DISCOUNT: lambda c: solve(np.eye(len(c.chain)) - c.chain, c.rewards),
            "The chain is transposed: chain[s] is where s leads.": lambda c: _values(c.chain.T, c),
            "This looks only one step ahead. V stands on both sides of the equation.": lambda c: (
                c.rewards + c.gamma * c.chain @ c.rewards
            ),
        },
    ),
    "advantages": Exercise(
        {"q": [[1.0, 5.0], [4.0, 2.0]], "policy": [[0.75, 0.25], [0.9, 0.1]]},
        lambda d: (d.numbers(d.n, d.m), d.chances(d.n, d.m)),
        lambda c: (c.q.T - _mean_q(c)).T,
        {
            "V is a plain mean here. Weight each action by the policy.": lambda c: (
                c.q - c.q.mean(axis=1, keepdims=True)
            ),
            "V is the best action's value here, not the policy's average.": lambda c: (
                c.q - c.q.max(axis=1, keepdims=True)
            ),
            "V is broadcast along the wrong axis. Make it a column.": lambda c: (
                c.q - np.resize(_mean_q(c), c.q.shape[1])
            ),
        },
    ),
    # Notebook 2
    "softmax_score": Exercise(
        {"probabilities": [0.2, 0.5, 0.3], "action": 2},
        lambda d: (d.chances(d.n), d.indices(d.n)),
        lambda c: _one_hot(c) - c.probabilities,
        {
            "This is the gradient of pi. The log is missing.": lambda c: (
                c.probabilities[c.action] * (_one_hot(c) - c.probabilities)
            ),
            "The other logits matter too, through the softmax's denominator.": lambda c: (
                _one_hot(c) * (1 - c.probabilities)
            ),
            "The softmax's denominator is missing.": _one_hot,
        },
    ),
    "reinforce_loss": Exercise(
        {
            "log_probs": [[-1.0, -2.0], [-0.5, -3.0], [-1.5, -1.0]],
            "returns": [2.0, 5.0],
            "valid": [[1.0, 1.0], [1.0, 0.0], [1.0, 0.0]],
        },
        _episodes,
        lambda c: _losses(c).mean(),
        {
            "This divides by the number of steps. Divide by the number of episodes.": lambda c: (
                _losses(c).sum() / c.valid.sum()
            ),
            "This is a mean over the padded table. Divide by the number of episodes.": lambda c: (
                _losses(c).sum() / c.valid.size
            ),
            "Each episode is divided by its own length, which biases the gradient.": lambda c: (
                np.mean(_losses(c) / c.valid.sum(axis=0))
            ),
            "The padding after an episode's end is counted. Multiply by `valid`.": {"valid": 1},
            SUMMED: lambda c: _losses(c).sum(),
        },
        varied=("log_probs",),
    ),
    "gaussian_score": Exercise(
        {"action": 4.0, "mean": 1.0, "std": 2.0},
        lambda d: (d.numbers(), d.numbers(), d.between(0.3, 3)),
        lambda c: [_z(c) / c.std, _z(c) ** 2 - 1],
        {
            "The mean's part is divided by std, where it needs the variance.": lambda c: [
                _z(c),
                _z(c) ** 2 - 1,
            ],
            "The density's normalising term, -log std, is missing.": lambda c: [
                _z(c) / c.std,
                _z(c) ** 2,
            ],
            "The second part is the derivative in std, not in log std.": lambda c: [
                _z(c) / c.std,
                (_z(c) ** 2 - 1) / c.std,
            ],
        },
    ),
    # Notebook 3
    "reward_to_go": Exercise(
        {"rewards": [-5.0, 0.0, -2.0], "gamma": 0.5},
        lambda d: (d.numbers(d.n), d.fraction()),
        _to_go,
        {
            NO_DISCOUNT: {"gamma": 1},
            "Every step gets the whole return, with what came before it.": lambda c: np.full(
                len(c.rewards), _to_go(c)[0]
            ),
            "The discount counts from the episode's start. Count it from t.": lambda c: (
                c.gamma ** _lags(c)[0] * _to_go(c)
            ),
            "The sum runs forwards, so each step is credited with its past.": lambda c: (
                np.tril(c.gamma ** -_lags(c)) @ c.rewards
            ),
            "The steps come out in reverse order.": lambda c: _to_go(c)[::-1],
        },
    ),
    "leave_one_out": Exercise(
        {"returns": [2.0, 4.0, 12.0]},
        lambda d: (d.numbers(d.n),),
        lambda c: c.returns - _others(c),
        {
            "The baseline includes the episode itself, which shrinks the gradient.": lambda c: (
                c.returns - c.returns.mean()
            ),
            "The others' sum is divided by N, but there are N - 1.": lambda c: (
                c.returns - _others(c) * (1 - 1 / len(c.returns))
            ),
            "These are the baselines. Subtract them from the returns.": _others,
        },
    ),
    # Notebook 4
    "importance_estimate": Exercise(
        {"f": [1.0, 2.0, 4.0], "p": [0.2, 0.3, 0.4], "q": [0.4, 0.1, 0.2]},
        lambda d: (d.numbers(d.n), d.between(0.05, 1, d.n), d.between(0.05, 1, d.n)),
        lambda c: c.f @ (c.p / c.q) / len(c.f),
        {
            "The ratio is upside down. The sampling distribution, q, goes below.": lambda c: (
                np.mean(c.f * c.q / c.p)
            ),
            "The weights are missing, so this estimates the mean under q.": {"p": 1, "q": 1},
            "This divides by the weights' sum, not by N: a useful but biased variant.": lambda c: (
                np.average(c.f, weights=c.p / c.q)
            ),
            SUMMED: lambda c: c.f @ (c.p / c.q),
        },
    ),
    "clipped_objective": Exercise(
        {
            "log_probs": [-0.5, -0.5, -2.0, -2.0, -1.0],
            "old_log_probs": [-1.0, -1.0, -1.0, -1.0, -1.0],
            "advantages": [2.0, -1.0, 3.0, -2.0, 1.0],
            "clip": 0.2,
        },
        lambda d: (
            d.between(-1.5, -0.2, d.n),
            d.between(-1.5, -0.2, d.n),
            d.numbers(d.n),
            d.between(0.1, 0.4),
        ),
        lambda c: _clipped(_ratio(c), c),
        {
            "The minimum is missing, so a step the wrong way is never undone.": lambda c: np.mean(
                np.clip(_ratio(c), 1 - c.clip, 1 + c.clip) * c.advantages
            ),
            "Nothing is clipped.": {"clip": np.inf},
            "The lower clip is missing, so a bad action is pushed down without limit.": lambda c: (
                _clipped(_ratio(c), c, floor=False)
            ),
            "The upper clip is missing, so a good action is pushed up without limit.": lambda c: (
                _clipped(_ratio(c), c, ceiling=False)
            ),
            "The minimum is of the ratios. Multiply by A first: its sign matters.": lambda c: (
                np.mean(np.minimum(_ratio(c), 1 + c.clip) * c.advantages)
            ),
            "This is a ratio of logs. The ratio is exp of their difference.": lambda c: _clipped(
                c.log_probs / c.old_log_probs, c
            ),
        },
        varied=("log_probs",),
        held=("old_log_probs",),
    ),
    "natural_step": Exercise(
        {"fisher": [[4.0, 0.0], [0.0, 1.0]], "gradient": [6.0, 4.0], "delta": 0.02},
        _curved,
        _natural,
        {
            "The direction is right. Now scale it so that its KL is delta.": lambda c: solve(
                c.fisher, c.gradient
            ),
            "A 2 is missing: KL is half of step' F step.": lambda c: _natural(c) / np.sqrt(2),
            "The step is the same whatever delta is.": {"delta": 0.5},
            "This is the plain gradient's direction. Solve F x = g.": lambda c: _sized(
                c.gradient, c
            ),
        },
    ),
}
