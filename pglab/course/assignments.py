"""The assignments: whole agents, which must pass `check_agent` and may have a score to reach."""

from dataclasses import dataclass
from statistics import fmean
from typing import Any

import gymnasium as gym

from pglab.course.agent_check import check_agent, methods_of
from pglab.course.verdict import Verdict, describe
from pglab.seeding import seeded_globals
from play import play_qlearning

_LATEST = 20  # episodes
_TRIES = 2


@dataclass(frozen=True)
class Goal:
    """A mean return over the latest episodes of training, with sampled actions."""

    env: str
    time_limit: int
    score: float
    episodes: int

    def reached_by(self, cls: Any, seed: int) -> tuple[float, int]:
        """The score and the episodes that it took. Training stops as soon as the goal is met."""
        env, returns = gym.make(self.env, max_episode_steps=self.time_limit), []
        with seeded_globals(seed):
            agent = cls(env, gamma=0.99)
            env.reset(seed=seed)
            for _ in range(self.episodes):
                returns.append(play_qlearning(env, agent, train=True))
                if len(returns) >= _LATEST and fmean(returns[-_LATEST:]) >= self.score:
                    break
        return fmean(returns[-_LATEST:]), len(returns)


@dataclass(frozen=True)
class Assignment:
    goal: Goal | None = None

    def check(self, cls: Any) -> Verdict:
        verdict, goal = check_agent(cls), self.goal
        if verdict.outcome != "correct" or goal is None:
            return verdict
        scores = []
        for seed in range(_TRIES):
            try:
                score, episodes = goal.reached_by(cls, seed)
            except Exception as error:
                fault = describe(error, *methods_of(cls))
                return Verdict("not yet", f"On {goal.env}, your agent {fault}")
            if score >= goal.score:
                reached = f"{goal.score:g} on {goal.env} after {episodes} episodes"
                return Verdict("correct", f"It reached {reached}, on try {seed + 1}.")
            scores.append(f"{score:.0f}")
        return Verdict(
            "not yet",
            f"It passes the probes. But after {goal.episodes} episodes of {goal.env}, its tries "
            f"scored {' and '.join(scores)}, where the goal is {goal.score:g}. "
            "Try other step sizes.",
        )


ASSIGNMENTS = {
    # Notebook 11
    "MyReinforce": Assignment(Goal("CartPole-v1", 200, 150, 600)),
    "MyA2C": Assignment(Goal("Acrobot-v1", 500, -150, 100)),
    "MyPPO": Assignment(Goal("CartPole-v1", 500, 400, 400)),
    # Notebook 12
    "FirstSuspect": Assignment(),
    "SecondSuspect": Assignment(),
    "ThirdSuspect": Assignment(),
}
