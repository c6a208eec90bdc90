"""`check_agent` passes sound agents and names each planted fault; the assignments can be done."""

import runpy
from functools import partial

import numpy as np
import pytest

import agents
from pglab.course import agent_check as said
from pglab.course import check, check_agent
from pglab.course.assignments import Assignment, Goal
from tests.helpers import ROOT, slow
from tests.students import ActorCritic, QLearning, Reinforce


def solution(notebook, name):
    return runpy.run_path(str(ROOT / f"notebooks/solutions/solutions_{notebook}.py"))[name]


@pytest.mark.parametrize(
    ("cls", "options"),
    [
        (QLearning, {}),
        (QLearning, {"rate": 1.0, "epsilon": 0.4}),
        (QLearning, {"rate": 0.01, "epsilon": 0.05}),
        (ActorCritic, {}),
        (ActorCritic, {"actor": 1.0, "critic": 0.5}),
        (ActorCritic, {"actor": 0.3, "critic": 0.02}),
        (ActorCritic, {"actor": 0.01, "critic": 0.01}),
        (Reinforce, {}),
        (Reinforce, {"rate": 0.002, "batch": 10}),
        slow(agents.AdvantageActorCriticAgent, {"seed": 0}),
        slow(agents.PPOAgent, {"seed": 0}),
        slow(agents.DQNAgent, {"seed": 0}),
    ],
    ids=lambda value: getattr(value, "__name__", str(value)),
)
def test_a_sound_agent_passes(cls, options):
    assert repr(check_agent(partial(cls, **options))) == "Correct."


@pytest.mark.parametrize(
    ("cls", "fault", "advice"),
    [
        (ActorCritic, "sign", said.SIGN),
        (ActorCritic, "no bootstrap", said.NO_BOOTSTRAP),
        (ActorCritic, "through", said.THROUGH_AN_ENDING),
        (ActorCritic, "next observation", said.WRONG_STEP),
        slow(ActorCritic, "previous action", said.WRONG_STEP),
        slow(ActorCritic, "frozen", said.NO_LEARNING),
        slow(ActorCritic, "inverted", said.DONE_INVERTED),
        slow(ActorCritic, "no discount", said.NO_DISCOUNT),
        slow(QLearning, "no bootstrap", said.NO_BOOTSTRAP),
        slow(QLearning, "through", said.THROUGH_AN_ENDING),
        slow(Reinforce, "sign", said.SIGN),
        slow(Reinforce, "no bootstrap", said.NO_BOOTSTRAP),
        slow(Reinforce, "shifted", said.WRONG_STEP),
        slow(Reinforce, "reversed", said.WRONG_STEP),
        slow(Reinforce, "own baseline", said.WRONG_STEP),
        slow(partial(Reinforce, batch=10), "through", said.THROUGH_AN_ENDING),
    ],
    ids=lambda value: getattr(value, "__name__", str(value)[:16]),
)
def test_a_planted_fault_is_named(cls, fault, advice):
    verdict = check_agent(partial(cls, fault=fault), steps=6000)
    assert (verdict.outcome, verdict.advice) == ("not yet", advice)


def test_an_error_or_a_bad_action_is_reported_and_numpys_seed_is_left_alone():
    class Broken(ActorCritic):
        def learn(self, observation, action, reward, next_observation, done):
            return observation[99]

    class Wild(ActorCritic):
        def decide(self, observation):
            return -1

    np.random.seed(5)
    assert "IndexError, at `return observation[99]`" in check_agent(Broken).advice
    assert "should return 0 or 1" in check_agent(Wild).advice
    assert np.random.rand() == np.random.RandomState(5).rand()


def test_a_sound_agent_that_misses_the_score_is_told_so():
    class Myopic(Reinforce):
        def learn(self, observation, *rest):
            if len(observation) != 4:  # it learns the probes, and not CartPole
                super().learn(observation, *rest)

    verdict = Assignment(Goal("CartPole-v1", 200, 150, 20)).check(Myopic)
    assert verdict.outcome == "not yet"
    assert "passes the probes" in verdict.advice


@pytest.mark.parametrize(
    ("notebook", "name"),
    [
        *((12, f"{which}Suspect") for which in ("First", "Second", "Third")),
        *(slow(11, name) for name in ("MyReinforce", "MyA2C", "MyPPO")),
    ],
)
def test_each_assignments_solution_passes(notebook, name):
    verdict = check(solution(notebook, name))
    assert verdict.outcome == "correct", verdict.advice
