"""`check_agent`: train a reader's own class on each probe, and read its fault from its choices."""

import inspect
from collections.abc import Callable
from typing import Any

from agents.errors import InputError
from pglab.course import probes
from pglab.course.probes import EchoEnv, Probe, ProbeEnv, every_share
from pglab.course.verdict import Verdict, describe
from pglab.seeding import seeded_globals
from play import play_qlearning

STEPS = 20_000
_VISITS = 60  # to each choice, between two looks at the agent
_LEARNED = 0.7  # the share of right choices. It leaves room for an agent that goes on exploring.
_WARM_UP = 5000  # steps for which an agent may be wrong, since it may not have begun to learn

SIGN = (
    "The sign looks flipped: it learns to take the action that pays less. An optimiser lowers "
    "a loss, so the actor's should be -advantage * log pi, where the advantage is target - V."
)
NO_LEARNING = (
    "It does not learn a task of one step, in which one action pays 1 and the other -1. Check that "
    "the update is applied, that a gradient reaches the policy, that the policy sees the "
    "observation, and that no arrays broadcast by accident. Or its step size is far off."
)
WRONG_STEP = (
    "Credit seems to go to the wrong step: an action's own reward does not reach it. Check that "
    "observations, actions and returns line up, with nothing shifted by one or left reversed, "
    "and that an episode is not its own baseline."
)
NO_BOOTSTRAP = (
    "There seems to be no bootstrap: it takes a small reward now over a large one a step later. "
    "The target needs gamma * V(next observation), or the rewards that follow. If it has that, "
    "check that the critic learns a separate value for each state."
)
THROUGH_AN_ENDING = (
    "It seems to bootstrap through an ending: it counts on a reward that comes only after `done`. "
    "When an episode is done, the target is the reward alone."
)
DONE_INVERTED = (
    "`done` seems to be inverted: it bootstraps through an ending, and not within an episode."
)
NO_DISCOUNT = "It does not seem to discount: it waits for a reward that gamma makes too small."

Shares = dict[str, list[float]]


class Bench:
    """Trains new agents of one class."""

    def __init__(self, cls: Callable[..., Any], one_hot: bool, steps: int) -> None:
        self._cls, self._one_hot, self._steps = cls, one_hot, steps
        self.episodes = 0

    def fault(self) -> str | None:
        shares = self.trained(probes.bandit(), may_recover=False)
        if _is_unlearned(shares["now"]):
            return SIGN
        if not _is_learned(shares["now"]):
            echo = self.trained(probes.bandit(), may_recover=False, kind=EchoEnv)
            return WRONG_STEP if _is_learned(echo["now"]) else NO_LEARNING
        if not _is_learned(self.trained(probes.sequence())["own"]):
            return WRONG_STEP
        shares = self.trained(probes.delay())
        if not _is_learned(shares["later"]):
            return DONE_INVERTED if _is_unlearned(shares["ending"]) else NO_BOOTSTRAP
        if not _is_learned(shares["ending"]):
            return THROUGH_AN_ENDING
        shares = self.trained(probes.discount())
        if not _is_learned(shares["later"]):
            return NO_BOOTSTRAP
        return None if _is_learned(shares["sooner"]) else NO_DISCOUNT

    def trained(self, probe: Probe, may_recover: bool = True, kind: Any = ProbeEnv) -> Shares:
        """How an agent chose in the end. One that fails may be unlucky, so a second gets a try.

        Where rewards come late, a sound agent may be sure and wrong for long, and still recover.
        There, the second try has all of its steps.
        """
        for seed in 0, 1:
            with seeded_globals(seed):
                env = kind(probe, self._one_hot, seed)
                agent = self._cls(env, gamma=probe.gamma)
                shares = self._train(env, agent, stop_if_stuck=seed == 0 or not may_recover)
            if _is_learned(every_share(shares)):
                break
        return shares

    def _train(self, env: ProbeEnv, agent: Any, stop_if_stuck: bool) -> Shares:
        """Train until the agent has been right at two looks running, or its steps are spent."""
        right = sure = looks = 0  # the first two count looks in a row
        while True:
            looks += 1
            while min(map(len, env.choices.values())) < looks * _VISITS:
                play_qlearning(env, agent, train=True)
                self.episodes += 1
            shares = env.shares(_VISITS)
            right = right + 1 if _is_learned(every_share(shares)) else 0
            sure = sure + 1 if all(abs(s - 0.5) > 0.4 for s in every_share(shares)) else 0
            is_stuck = stop_if_stuck and sure >= 5 and env.steps >= _WARM_UP
            if right == 2 or is_stuck or (env.steps >= self._steps and not right):
                return shares


def _is_learned(shares: list[float]) -> bool:
    return min(shares) >= _LEARNED


def _is_unlearned(shares: list[float]) -> bool:
    return max(shares) <= 1 - _LEARNED


def check_agent(cls: Callable[..., Any], steps: int = STEPS) -> Verdict:
    """Train a class of your own on tiny tasks with known answers, and name its likely fault.

    `cls(env, gamma=...)` needs `decide(observation)` and `learn(observation, action, reward,
    next_observation, done)`, in any framework. There are two actions. Observations are one-hot
    vectors or, for a class that cannot take those, the numbers of a Discrete space. Each task is
    given up after `steps` steps, so raise that for an agent that learns slowly.
    """
    if not callable(cls):
        raise InputError(f"check_agent takes a class, not an agent or a {type(cls).__name__}")
    errors = []
    for one_hot in True, False:
        bench = Bench(cls, one_hot, steps)
        try:
            fault = bench.fault()
        except NotImplementedError:
            return Verdict("not attempted", "When you are ready, write its methods and run again.")
        except Exception as error:
            errors.append((bench.episodes, describe(error, *methods_of(cls))))
        else:
            return Verdict("not yet", fault) if fault else Verdict("correct")
    (with_vectors, on_vectors), (with_numbers, on_numbers) = errors
    if with_vectors == with_numbers and on_vectors != on_numbers:
        return Verdict(
            "not yet",
            f"Given vectors, your agent {on_vectors}\nGiven numbers, it {on_numbers}",
        )
    return Verdict("not yet", f"Your agent {max(errors)[1]}")


def methods_of(cls: Any) -> list[Any]:
    return [method for _, method in inspect.getmembers(cls, inspect.isfunction)]
