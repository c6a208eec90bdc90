"""`Doors` raises if it is ever sent a forbidden action, so each run here checks that too."""

from functools import partial
from itertools import product

import gymnasium as gym
import keras
import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import agents
import pglab
from agents import InputError
from agents.experience.buffer import side_by_side
from agents.experience.spaces import Spaces
from agents.policies import Categorical
from play import play_qlearning
from tests.helpers import NAMES, ROOT, slow, small, small_settings, weights
from tests.probes import Doors, Probe

WAYS = ["info", "method", "observation"]


@given(st.integers(0, 2**16))
def test_a_masked_policy_is_the_softmax_of_the_allowed_logits(seed):
    rng = np.random.default_rng(seed)
    (logits, others), mask = rng.normal(0, 30, (2, 5)).astype(np.float32), rng.random(5) < 0.5
    mask[[rng.integers(3), 3 + rng.integers(2)]] = True
    pi, other = (
        Categorical.from_logits(tf.constant([z]), [3, 2], [mask]) for z in (logits, others)
    )
    parts = [np.flatnonzero(mask[:3]), 3 + np.flatnonzero(mask[3:])]
    p, q = ([special.softmax(np.float64(z[part])) for part in parts] for z in (logits, others))
    assert float(pi.entropy()[0]) == pytest.approx(sum(map(stats.entropy, p)), abs=1e-4)
    assert float(pi.kl(other)[0]) == pytest.approx(
        sum(map(stats.entropy, p, q)), rel=1e-4, abs=1e-4
    )
    action = pi.sample(tf.constant(rng.random((1, 6)).round(), tf.float32)).numpy()[0]
    assert mask[action.astype(int) + np.array([0, 3])].all()


def test_the_masked_gradient_is_exact():
    """Two steps in a two-state MDP: the estimator's expectation, against finite differences."""
    masks, rewards = np.array([[1, 1, 0], [1, 0, 1]]), np.array([[1, -2, 50], [0.5, 70, 3]])
    logits, moves = np.array([[0.3, -0.4, 2.0], [-0.2, 1.0, 0.6]]), [[0, 1, 0], [0, 0, 1]]

    def paths(logits):
        pi = masks * np.exp(logits) / (masks * np.exp(logits)).sum(axis=1, keepdims=True)
        for a, b in product(range(3), repeat=2):
            if p := pi[0, a] * pi[moves[0][a], b]:
                yield p, [(0, a), (moves[0][a], b)]

    def expected_return(logits):
        return sum(p * sum(rewards[step] for step in path) for p, path in paths(logits))

    nudges = 1e-6 * np.eye(6).reshape(6, 2, 3)
    exact = [(expected_return(logits + h) - expected_return(logits - h)) / 2e-6 for h in nudges]

    mdp = Spaces(spaces.Discrete(2), spaces.Discrete(3))
    agent = agents.ReinforceAgent(mdp, {"hidden_sizes": []}, gamma=1, baseline="none", seed=0)
    agent.actor_net.set_weights([logits, np.zeros(3)])
    agent.make_room_for_masks()
    x, estimate = np.hstack([np.eye(2), masks]), 0
    for p, path in paths(logits):
        rows = [
            agent.layout.row(x[s], a, x[s], rewards[s, a], t, 0) for t, (s, a) in enumerate(path)
        ]
        rollout = agent.layout.unpack(tf.constant(side_by_side([rows])))
        estimate -= p * agent.gradients(rollout)[0][0].numpy()
    np.testing.assert_allclose(estimate.ravel(), exact, atol=1e-5)


CASES = [("a2c", way) for way in WAYS]
CASES += [slow(name, "info") for name in [*NAMES, "dqn", "sac"] if name != "a2c"]


@pytest.mark.parametrize(("name", "way"), CASES)
def test_nothing_forbidden_is_sent_in_training_or_tests(name, way):
    make = partial(Doors, way, parts=0 if name in ("dqn", "sac") or way == "info" else 2)
    run = pglab.train(name, make, steps=200, progress=False, **small_settings(name))
    agent = run.load_agent()
    assert agent.x_layout.mask_size
    for greedy in True, False:
        assert len(pglab.evaluate(run, make, episodes=20, greedy=greedy).returns) == 20
    updates = agent.updates
    for seed in range(40):
        play_qlearning(make(), agent, train=True, seed=seed)
    assert agent.updates > updates


def test_decide_takes_a_mask_in_any_form_and_on_any_task():
    agent = small("a2c", Probe(action_space=spaces.MultiDiscrete([3, 2], start=[-1, 5])))
    for mask in [0, 0, 1, 1, 0], np.array([0, 0, 1, 1, 0], bool), (np.int8([0, 0, 1]), [1, 0]):
        assert agent.decide([1.0], mask=mask).tolist() == [1, 5]
    assert len({tuple(agent.decide([1.0])) for _ in range(200)}) == 6
    for mask, cause in (
        ([1, 1], "5 values"),
        ([1, 1, 1, 0, 0], "nothing for part 1"),
        ("a", "5 values"),
    ):
        with pytest.raises(InputError, match=cause):
            agent.decide([1.0], mask=mask)
    with pytest.raises(InputError, match="continuous"):
        small("a2c", Probe(action_space=spaces.Box(0, 1, (1,)))).decide([1.0], mask=[1])


class Stuck(Doors):
    def observe(self):
        observation, info = super().observe()
        self.mask *= self.t != 2
        return observation, info


@pytest.mark.parametrize("loop", ["play", "vector"])
def test_a_state_that_allows_nothing_is_an_error(loop):
    with pytest.raises(InputError, match="allows nothing, and the episode has not ended"):
        pglab.train("a2c", Stuck, loop=loop, steps=100, progress=False)


class Tempting(gym.Env):
    """State 0 leads to state 1, whose second action is forbidden."""

    observation_space = action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.state = 0
        return 0, {}  # so the first mask comes in the middle of a rollout

    def step(self, action):
        assert not (self.state and action)
        over, self.state = bool(self.state), 1
        return 1, float(over), over, False, {"action_mask": [1, 0]}


@pytest.mark.parametrize("name", ["dqn", "q-learning", slow("sarsa"), slow("dyna-q")])
def test_the_bootstrap_is_over_allowed_actions(name):
    linear = {"hidden": (), "rate": 0.03} if name == "dqn" else {"masks": True, "step_size": 0.5}
    agent = small(name, Tempting(), gamma=0.5, **linear)
    kernel, *bias = agent.critic_net.get_weights()
    kernel[1, 1] = 100.0  # a value that nothing will ever correct
    agent.critic_net.set_weights([kernel, *bias])
    for _ in range(300):
        play_qlearning(Tempting(), agent, train=True)
    q = agent.critic_net(np.eye(2)).numpy()
    assert q[1, 1] > 90
    np.testing.assert_allclose([q[0].max(), q[1, 0]], [0.5, 1.0], atol=0.05)


def test_a_first_mask_may_come_in_the_middle_of_a_rollout():
    run = pglab.train("a2c", Tempting, steps=64, envs=2, n_steps=4, progress=False)
    assert run.load_agent().x_layout.mask_size == 2


def test_your_own_loop_must_tell_dqn_of_the_next_mask():
    agent = small("dqn", Tempting())
    step = 1, agent.decide(1, mask=[1, 0]), 0.0, 1, False
    with pytest.raises(InputError, match="next_mask"):
        agent.learn(*step)
    agent.decide(1, mask=[1, 0])
    agent.learn(*step, next_mask=[1, 0])
    np.testing.assert_array_equal(agent.replay.rows[0, 2:9], [1, 0, 0, 0, 1, 1, 0])


def test_tables_old_agents_and_those_told_not_to_go_without():
    taxi = gym.make("Taxi-v4", max_episode_steps=30)
    for agent in small("q-learning", taxi), small("a2c", taxi, masks=False):
        assert play_qlearning(taxi, agent, seed=0) < -30  # an illegal pickup costs 10
    assert play_qlearning(taxi, small("a2c", taxi), seed=0) == -30
    old = agents.load(ROOT / "tests" / "format_1" / "a2c.agent")
    assert not old.wants_masks
    old.masks = True
    assert old.wants_masks == (not isinstance(old.action_space, spaces.Box))


class Polite(agents.AdvantageActorCriticAgent):
    def decide(self, observation):
        return super().decide(observation)

    def learn(self, observation, action, reward, next_observation, done):
        return super().learn(observation, action, reward, next_observation, done)


class OwnPolicy(agents.AdvantageActorCriticAgent):
    def policy(self, x, network=None):
        return Categorical.from_logits(self.raw_outputs(x, self.actor_net), [3])


class OwnAct(agents.AdvantageActorCriticAgent):
    def act(self, observations, noise=None):
        return tf.zeros([observations.shape[0], 1])


def test_overrides_that_know_nothing_of_masks_heed_them_or_are_named():
    def trained(cls):
        agent = cls(Doors(), seed=0)
        for seed in range(5):
            play_qlearning(Doors(), agent, train=True, seed=seed)
        return weights(agent)

    stock = trained(agents.AdvantageActorCriticAgent)
    np.testing.assert_allclose(trained(Polite), stock, atol=1e-6)
    np.testing.assert_allclose(trained(OwnPolicy), stock, atol=1e-6)
    with pytest.raises(InputError, match="OwnAct chose an action that the mask forbids"):
        trained(OwnAct)


@pytest.mark.parametrize(("name", "way"), [("a2c", "observation"), slow("dqn", "method")])
def test_an_export_keeps_to_the_mask(name, way, tmp_path):
    env = Doors(way)
    agent = small(name, env)
    model = keras.saving.load_model(pglab.export(agent, tmp_path / "out") / "policy.keras")
    for seed in range(12):
        observation, _ = env.reset(seed=seed)
        x = np.float32([spaces.flatten(env.observation_space, observation)])
        found = model(x if way == "observation" else {"observations": x, "mask": env.mask[None]})
        assert found["action"][0] == agent.decide(observation, greedy=True, mask=env.mask)
        np.testing.assert_array_equal(found["probabilities"][0] > 0, env.mask)


def test_multibinary_actions_are_learnt():
    wanted = np.array([[1, 0], [0, 1]])
    make = partial(
        Probe, pay=lambda _, a: (a == wanted).sum(), action_space=spaces.MultiBinary([2, 2])
    )
    agent = pglab.train("a2c", make, steps=8000, progress=False).load_agent()
    np.testing.assert_array_equal(agent.decide([1.0], greedy=True), wanted)
