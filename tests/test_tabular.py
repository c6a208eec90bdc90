"""The tabular agents, against the exact solution of each environment's own transition table."""

import gymnasium as gym
import numpy as np
import pytest

import agents
import pglab
from agents import InputError
from pglab.mdp import MDP, greedy
from play import play_qlearning
from tests.helpers import small
from tests.probes import Probe

LAKE, CLIFF, TAXI = "FrozenLake-v1", "CliffWalking-v1", "Taxi-v4"


def played(agent, env, steps):
    play_qlearning(env, agent, train=True, seed=agent.seed)
    while agent.updates * agent.settings.n_steps < steps:
        play_qlearning(env, agent, train=True)
    return agent.table.numpy()


def shortfall(mdp, q):
    """How much less than the optimum the greedy policy of `q` earns from the start."""
    return mdp.objective(greedy(mdp.optimal_q())) - mdp.objective(greedy(q))


@pytest.mark.parametrize(("name", "future"), [("q-learning", 7.0), ("sarsa", 7.0), ("td", 3.0)])
def test_one_step_by_hand(name, future):
    # With no exploring left, SARSA's next action is the best one.
    certain = {} if name == "td" else {"final_epsilon": 0.0, "exploration_steps": 1}
    agent = small(name, gym.make(LAKE), n_steps=1, step_size=0.5, gamma=0.9, **certain)
    agent.learn(15, 0, 0.0, 15, True)
    table = np.zeros(agent.table.shape, np.float32)
    table[1], table[2] = 1.0, [3.0, 7.0, 5.0, 0.0][: table.shape[1]]
    agent.table.assign(table)
    error = agent.learn(1, 2, 10.0, 2, False, truncated=True)["td_error"]
    assert error == pytest.approx(10 + 0.9 * future - 1)
    table[1, 0 if name == "td" else 2] += 0.5 * error
    np.testing.assert_allclose(agent.table, table)
    assert agent.learn(3, 0, 10.0, 2, True, truncated=True)["td_error"] == 10


@pytest.mark.slow
def test_td_finds_the_values_of_the_policy_that_it_follows():
    env = gym.make(LAKE)
    mdp = MDP.from_env(env, 0.9)
    policy = 0.8 * greedy(mdp.optimal_q()) + 0.05
    agent = agents.TDAgent(env, gamma=0.9, seed=0, n_steps=20, step_size=0.05, decay_steps=30_000)
    agent.follow(policy)
    np.testing.assert_allclose(played(agent, env, 30_000)[:, 0], mdp.v(policy), atol=0.05)
    assert np.abs(mdp.v(policy) - mdp.v(mdp.uniform)).max() > 0.1
    with pytest.raises(InputError, match="sum to 1"):
        agent.follow(2 * policy)


@pytest.mark.slow
def test_q_learning_walks_the_cliffs_edge_and_sarsa_keeps_away_from_it():
    env = gym.make(CLIFF)
    mdp = MDP.from_env(env, 0.99)
    settings = {"n_steps": 5, "exploration_steps": 1, "decay_steps": 25_000}
    bold = played(small("q-learning", env, step_size=1.0, **settings), env, 25_000)
    careful = played(small("sarsa", env, step_size=0.4, **settings), env, 25_000)
    assert shortfall(mdp, bold) == pytest.approx(0, abs=1e-9)
    assert bold[36].max() == pytest.approx(mdp.optimal_q()[36].max(), abs=1e-3)
    on_policy = [mdp.objective(0.9 * greedy(q) + 0.025) for q in (careful, bold)]
    assert on_policy[0] > on_policy[1] + 10


def test_dyna_needs_fewer_steps_than_q_learning():
    env = gym.make(CLIFF, max_episode_steps=100)
    mdp = MDP.from_env(env, 0.99)
    settings = {"step_size": 0.5, "exploration_steps": 1}
    plain = played(small("q-learning", env, **settings), env, 1500)
    planned = played(small("dyna-q", env, planning_steps=50, **settings), env, 1500)
    assert shortfall(mdp, planned) == pytest.approx(0, abs=1e-9)
    assert shortfall(mdp, plain) > 10


def test_dynas_model_has_the_chances_of_a_slippery_step():
    agent = small("dyna-q", gym.make(LAKE), n_steps=1, outcomes=4, planning_steps=0)
    for next_state in 9, 1, 1, 1, 4:  # the first is forgotten
        agent.learn(0, 2, 0.0, next_state, False)
    agent.learn(14, 1, 1.0, 15, True)
    steps, counts = np.unique(np.transpose(agent.imagine(8000)), axis=0, return_counts=True)
    assert steps.tolist() == [[0, 2, 1, 0, 0], [0, 2, 4, 0, 0], [14, 1, 15, 1, 1]]
    np.testing.assert_allclose(counts, [3000, 1000, 4000], rtol=0.1)


@pytest.mark.slow
@pytest.mark.parametrize(  # `python -m benchmarks tables` has every agent on every task
    ("name", "task"), [("td", CLIFF), ("sarsa", CLIFF), ("q-learning", TAXI), ("dyna-q", LAKE)]
)
def test_each_preset_comes_near_the_exact_solution(name, task):
    agent = pglab.train(name, task, seed=7, progress=False).load_agent()
    mdp, table = MDP.from_env(gym.make(task), agent.gamma), agent.table.numpy()
    if name == "td":
        visits, exact = mdp.visits(mdp.uniform), mdp.v(mdp.uniform)
        assert visits @ np.abs(table[:, 0] - exact) < 0.15 * (visits @ np.abs(exact))
    else:
        # SARSA's best is the safe way round the cliff, which is four steps longer.
        allowed = {LAKE: 0.03, CLIFF: 3.5 if name == "sarsa" else 1e-6, TAXI: 0.3}
        assert shortfall(mdp, table) < allowed[task]


@pytest.mark.slow
def test_taxi_is_solved_through_play_qlearning_too():
    agent = pglab.train("dyna-q", TAXI, loop="play", seed=7, progress=False).load_agent()
    assert shortfall(MDP.from_env(gym.make(TAXI), agent.gamma), agent.table.numpy()) < 0.3


def test_a_steps_size_does_not_depend_on_the_tables():
    def learnt(states):
        space = gym.spaces.Discrete(states, start=-3)
        env = Probe(
            10, lambda env, a: float(a), lambda env: env.t % 10 - 3, observation_space=space
        )
        agent = small("q-learning", env, n_steps=1)
        return agent.layout.width, played(agent, env, 50)

    (width, table), (other_width, large) = learnt(500), learnt(200_000)
    assert width == other_width == 7
    assert table[:10].any(axis=1).sum() > 5
    np.testing.assert_array_equal(large[:500], table)
