"""The exercises of notebooks 8 to 10."""

from typing import Any

import numpy as np
from scipy import stats

from pglab.course.exercises.exercise import NO_DISCOUNT, PAST_THE_END, Draw, Exercise


def _middle_half(scores: Any) -> Any:
    return np.mean(np.split(scores, 4)[1:3])


def _wins(c: Any, tie: float = 0.5) -> Any:
    return np.mean([tie if a == b else a > b for a in c.first for b in c.second])


def _pucks(d: Draw) -> tuple[Any, ...]:
    limit = 10 * d.m
    steps = limit - np.array(d.indices(3, d.n))
    # None falls on its very last step, where either value of `truncated` would be right.
    return ((np.array(d.flags(d.n)) > 0) & (steps < limit)).tolist(), steps.tolist(), limit


def _q_targets(picks: Any, values: Any, c: Any) -> Any:
    best = np.take_along_axis(values, picks.argmax(axis=1, keepdims=True), axis=1)[:, 0]
    return np.where(c.terminated, c.rewards, c.rewards + c.gamma * best)


def _log_slope(c: Any) -> Any:
    return np.log(c.c / np.cosh(c.u) ** 2)


def _posterior(prior: Any, c: Any) -> Any:
    joint = prior[:, np.newaxis] * c.emissions
    return (joint / joint.sum(axis=0))[:, c.observation]


def _stacks(c: Any, resets: bool = True) -> Any:
    rows, start = [], 0
    for t in range(len(c.frames)):
        rows.append([c.frames[i] if i >= start else 0.0 for i in range(t + 1 - c.depth, t + 1)])
        start = t + 1 if resets and c.ended[t] else start
    return np.array(rows)


EXERCISES = {
    # Notebook 8
    "interquartile_mean": Exercise(
        {"scores": [-90.0, -500.0, -80.0, -70.0, -100.0, -82.0, -60.0, -104.0]},
        lambda d: (d.between(-200, -60, 4 * (d.n - 1)),),
        lambda c: stats.trim_mean(c.scores, 0.25),
        {
            "This is the plain mean, which the failed seed drags down.": lambda c: c.scores.mean(),
            "This is the median. Average the whole middle half.": lambda c: np.median(c.scores),
            "The scores are not sorted before their ends are cut off.": lambda c: _middle_half(
                c.scores
            ),
        },
    ),
    "chance_to_beat": Exercise(
        {"first": [3.0, 5.0, 9.0], "second": [5.0, 6.0, 2.0]},
        lambda d: tuple([*map(float, d.indices(8, size))] for size in (d.n, d.m)),
        _wins,
        {
            "A tie counts as a loss here. Count it as half.": lambda c: _wins(c, tie=0),
            "A tie counts as a win here. Count it as half.": lambda c: _wins(c, tie=1),
            "This is the chance that the second beats the first.": lambda c: 1 - _wins(c),
            "Runs are compared in pairs. Compare each with every one of the other's.": lambda c: (
                np.mean(np.sign(c.first - np.resize(c.second, len(c.first))) + 1) / 2
            ),
        },
    ),
    "endings": Exercise(
        {"fell": [False, True, False], "steps": [10, 20, 50], "limit": 50},
        _pucks,
        lambda c: [c.fell, c.steps == c.limit],
        {
            "The time limit is reported as terminated, which erases the future.": lambda c: [
                c.fell | (c.steps == c.limit),
                c.steps == c.limit,
            ],
            "The time limit comes a step late.": {"limit": -1},
            "The two are swapped: terminated comes first.": lambda c: [c.steps == c.limit, c.fell],
        },
    ),
    # Notebook 9
    "double_q_target": Exercise(
        {
            "rewards": [1.0, 2.0],
            "next_q": [[12.0, 2.0], [1.0, 3.0]],
            "next_target_q": [[4.0, 6.0], [10.0, 20.0]],
            "terminated": [0.0, 1.0],
            "gamma": 0.5,
        },
        lambda d: (
            d.numbers(d.n),
            (d.rng.permutation(d.n * d.m).reshape(d.n, d.m) - 9.5).tolist(),  # with no ties
            d.numbers(d.n, d.m),
            d.flags(d.n),
            d.fraction(),
        ),
        lambda c: _q_targets(c.next_q, c.next_target_q, c),
        {
            PAST_THE_END: {"terminated": 0},
            NO_DISCOUNT: {"gamma": 1},
            "This is plain DQN: the target network both picks and values.": lambda c: _q_targets(
                c.next_target_q, c.next_target_q, c
            ),
            "The network values its own pick. Ask the target network.": lambda c: _q_targets(
                c.next_q, c.next_q, c
            ),
        },
    ),
    "follow": Exercise(
        {"target": [0.0, 10.0], "network": [10.0, 30.0], "tau": 0.1},
        lambda d: (d.numbers(d.n), d.numbers(d.n), d.fraction()),
        lambda c: c.target + c.tau * (c.network - c.target),
        {
            "The shares are swapped: a small tau should move the target only a little.": lambda c: (
                c.network + c.tau * (c.target - c.network)
            ),
            "The target's own share is not lowered, so its weights grow for ever.": lambda c: (
                c.target + c.tau * c.network
            ),
        },
    ),
    "squashed_log_density": Exercise(
        {"u": [0.0, 1.0], "c": 2.0},
        lambda d: (d.between(-2, 2, d.n), d.between(0.5, 4)),
        lambda c: stats.norm.logpdf(c.u) - _log_slope(c),
        {
            "This is the density of u. The change of variable is missing.": lambda c: (
                stats.norm.logpdf(c.u)
            ),
            "The slope of tanh is there, but not the factor c.": {"c": 1},
            "The density is multiplied by the slope. Divide it.": lambda c: (
                stats.norm.logpdf(c.u) + _log_slope(c)
            ),
        },
    ),
    # Notebook 10
    "next_belief": Exercise(
        {
            "belief": [1.0, 0.0],
            "chain": [[0.8, 0.2], [0.4, 0.6]],
            "emissions": [[0.9, 0.1], [0.4, 0.6]],
            "observation": 1,
        },
        lambda d: (d.chances(d.n), d.chances(d.n, d.n), d.chances(d.n, d.m), d.indices(d.m)),
        lambda c: _posterior(c.chain.T @ c.belief, c),
        {
            "The state has moved before it is seen. Apply the chain first.": lambda c: _posterior(
                c.belief, c
            ),
            "The chain is transposed: chain[s] is where s leads.": lambda c: _posterior(
                c.chain @ c.belief, c
            ),
            "The observation is not used.": {"emissions": 1},
            "A belief is a distribution. Scale it to sum to 1.": lambda c: (
                c.belief @ c.chain * c.emissions[:, c.observation]
            ),
        },
    ),
    "stack_frames": Exercise(
        {"frames": [1.0, 2.0, 3.0, 4.0], "ended": [0, 1, 0, 0], "depth": 2},
        lambda d: (d.numbers(d.n + 3), [*map(int, d.flags(d.n + 3))], 2 + d.indices(3)),
        _stacks,
        {
            "One episode's frames reach the next. Start each from zeros.": lambda c: _stacks(
                c, resets=False
            ),
            "The newest frame should come last.": lambda c: _stacks(c)[:, ::-1],
        },
    ),
}
