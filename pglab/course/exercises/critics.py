"""The exercises of notebooks 5 to 7."""

from typing import Any

import numpy as np

from pglab.course.exercises.exercise import NO_DISCOUNT, PAST_THE_END, SUMMED, Draw, Exercise


def _targets(c: Any) -> Any:
    return np.where(c.terminated, c.rewards, c.rewards + c.gamma * c.next_values)


def _squares(c: Any) -> Any:
    return (_targets(c) - c.values) ** 2


def _since(flags: Any) -> Any:
    """For each step, how many have passed since the last one before it that is flagged."""
    return np.array([[*flags[:t][::-1], 1].index(1) for t in range(len(flags))])


def _arm(d: Draw) -> tuple[Any, ...]:
    shoulder, elbow = d.between(-3.14, 3.14, 2)
    parts = [f(angle) for angle in (shoulder, elbow) for f in (np.cos, np.sin)]
    return ([*np.round(parts, 6).tolist(), *d.numbers(2)],)


def _height(c: Any, sign: int = 1) -> Any:
    shoulder, elbow = np.arctan2(c.observation[[1, 3]], c.observation[[0, 2]])
    return -np.cos(shoulder) - np.cos(shoulder + sign * elbow)


def _staleness(c: Any) -> Any:
    return np.array([_since(c.pushes == worker)[t] for t, worker in enumerate(c.pushes)])


def _n_step(c: Any, t: int) -> Any:
    if t == len(c.rewards):
        return c.last_value
    return c.rewards[t] + (0 if c.terminated[t] else c.gamma * _n_step(c, t + 1))


EXERCISES = {
    # Notebook 5
    "td_target": Exercise(
        {
            "rewards": [1.0, 2.0, 3.0],
            "next_values": [10.0, 20.0, 30.0],
            "terminated": [0.0, 1.0, 0.0],
            "truncated": [0.0, 0.0, 1.0],
            "gamma": 0.9,
        },
        lambda d: (d.numbers(d.n), d.numbers(d.n), d.flags(d.n), d.flags(d.n), d.fraction()),
        _targets,
        {
            PAST_THE_END: {"terminated": 0},
            "A time limit is taken for an ending. A truncated step has a future.": lambda c: (
                np.where(c.truncated, c.rewards, _targets(c))
            ),
            NO_DISCOUNT: {"gamma": 1},
            "The last step's own reward is dropped, along with its future.": lambda c: (
                (1 - c.terminated) * _targets(c)
            ),
        },
    ),
    "sarsa_target": Exercise(
        {"reward": 1.0, "next_q": [2.0, 8.0, 5.0], "next_action": 0, "gamma": 0.5},
        lambda d: (d.numbers(), d.numbers(d.n), d.indices(d.n), d.fraction()),
        lambda c: c.reward + c.gamma * c.next_q[c.next_action],
        {
            "This is Q-learning's target, which takes the best action, not the one drawn.": (
                lambda c: c.reward + c.gamma * c.next_q.max()
            ),
            NO_DISCOUNT: {"gamma": 1},
        },
    ),
    "critic_loss": Exercise(
        {
            "values": [1.0, 4.0],
            "next_values": [6.0, 10.0],
            "rewards": [1.0, 2.0],
            "terminated": [0.0, 1.0],
            "gamma": 0.5,
        },
        lambda d: (d.numbers(d.n), d.numbers(d.n), d.numbers(d.n), d.flags(d.n), d.fraction()),
        lambda c: _squares(c).mean(),
        {
            PAST_THE_END: {"terminated": 0},
            NO_DISCOUNT: {"gamma": 1},
            "This has a factor of 1/2, which the exercise leaves out.": lambda c: (
                _squares(c).mean() / 2
            ),
            SUMMED: lambda c: _squares(c).sum(),
        },
        varied=("values",),
        held=("next_values",),
    ),
    # Notebook 6
    "accumulator": Exercise(
        {"ended": [0, 0, 1, 0, 0], "gamma": 0.5},
        lambda d: ([*map(int, d.flags(d.n + d.m))], d.fraction()),
        lambda c: c.gamma ** _since(c.ended),
        {
            "I is never reset, so later episodes hardly count.": {"ended": 0},
            "I is updated before it is used. A first step has I = 1.": lambda c: (
                c.gamma ** _since([*c.ended, 0])[1:]
            ),
            "I is reset a step early, on the episode's last step.": lambda c: (
                c.gamma ** _since([*c.ended[1:], 0])
            ),
        },
    ),
    "actor_loss": Exercise(
        {"probability": 0.25, "td_error": 2.0, "discount": 0.8},
        lambda d: (d.fraction(), d.numbers(), d.fraction()),
        lambda c: c.discount * c.td_error * np.log(1 / c.probability),
        {
            "The accumulator is missing.": {"discount": 1},
            "The log is missing.": lambda c: -c.discount * c.td_error * c.probability,
        },
        varied=("probability",),
        held=("td_error",),
    ),
    "tip_height": Exercise(
        {"observation": [0.6, 0.8, -0.28, 0.96, 1.0, -2.0]},
        _arm,
        _height,
        {
            "The elbow's angle is taken from the vertical. It is from the first link.": lambda c: (
                -c.observation[0] - c.observation[2]
            ),
            "A sign is wrong in cos(a + b) = cos a cos b - sin a sin b.": lambda c: _height(c, -1),
        },
    ),
    # Notebook 7
    "staleness": Exercise(
        {"pushes": [0, 1, 1, 2, 0]},
        lambda d: (d.indices(d.m, d.n + 4),),
        _staleness,
        {
            "The push itself is counted. Count only the updates in between.": lambda c: (
                _staleness(c) + 1
            ),
            "The workers never copy again. Each does, straight after its push.": lambda c: (
                np.arange(len(c.pushes))
            ),
            "The copy is taken before the worker's own push has landed.": lambda c: np.minimum(
                _staleness(c) + 1, np.arange(len(c.pushes))
            ),
        },
    ),
    "n_step_returns": Exercise(
        {
            "rewards": [1.0, 2.0, 4.0, 8.0],
            "terminated": [0.0, 1.0, 0.0, 0.0],
            "last_value": 16.0,
            "gamma": 0.5,
        },
        lambda d: (d.numbers(d.n), d.flags(d.n), d.numbers(), d.fraction()),
        lambda c: [_n_step(c, t) for t in range(len(c.rewards))],
        {
            PAST_THE_END: {"terminated": 0},
            "The bootstrap is missing: the episode goes on after the last step.": {"last_value": 0},
            NO_DISCOUNT: {"gamma": 1},
        },
    ),
}
