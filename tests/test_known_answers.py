"""Small cases with a right answer, for every agent and on each loop that takes any environment."""

import numpy as np
import pytest
from gymnasium import spaces

import pglab
from agents import DivergedError, InputError
from play import play_qlearning
from tests.helpers import NAMES, slow, small, small_settings, snapshot, value, weights
from tests.probes import Probe, coin, endless_reward

each_agent = pytest.mark.parametrize(
    "name", [name if name in ("reinforce", "a2c", "ppo") else slow(name) for name in NAMES]
)


def trained(name, env, episodes, **settings):
    agent = small(name, env, **settings)
    for episode in range(episodes):
        play_qlearning(env, agent, train=True, seed=episode)
    return agent


@each_agent
def test_a_time_limit_is_no_ending(name):
    agent = trained(name, endless_reward(), 400, gamma=0.9, rate=0.05, decay_steps=2000)
    assert value(agent, 1) == pytest.approx(10, abs=0.1)
    if name == "ac":
        pair = [1.0, *np.eye(2)[agent.decide([1.0], greedy=True)]]  # SARSA learns what is taken
        assert float(agent.q_net(np.array([pair]))[0, 0]) == pytest.approx(10, abs=0.2)


def test_the_notes_preset_takes_a_time_limit_for_an_ending():
    settings = {"gamma": 0.9, "rate": 0.01, "n_steps": 1, "decay_steps": 4000}
    run = pglab.train(
        "a2c", endless_reward, preset="notes", steps=4000, **small_settings("a2c", **settings)
    )
    assert value(run.load_agent(), 1) == pytest.approx(3.57, abs=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["reinforce", "a2c", "a3c", "ppo"])
def test_values_keep_their_units_under_the_default_preset(name):
    batch = {} if name in ("reinforce", "a3c") else {"envs": 2}
    settings = small_settings(name, gamma=0.9, rate=0.03, **batch)
    agent = pglab.train(name, endless_reward, steps=6000, progress=False, **settings).load_agent()
    assert agent.settings.normalize_rewards
    assert value(agent, 1) == pytest.approx(10, abs=0.2)


@each_agent
def test_terminated_and_truncated_together_is_an_ending(name):
    agent = trained(name, Probe(truncates=True), 400, rate=0.03, decay_steps=400)
    assert value(agent, 1) == pytest.approx(1, abs=0.02)


@each_agent
def test_values_are_not_broadcast_against_targets(name):
    batch = {"episodes_per_update": 4} if name == "reinforce" else {}
    agent = trained(name, coin(), 500, rate=0.03, decay_steps=500, **batch)
    assert (value(agent, 1), value(agent, -1)) == pytest.approx((1, -1), abs=0.05)


def goes_wrong(what, bad, at=3):
    def observe(env):
        return np.array([bad if what == "observation" and env.t == at else 1.0], np.float32)

    return Probe(9, lambda env, _: bad if what == "reward" and env.t == at else 1.0, observe)


@each_agent
def test_a_number_that_is_not_finite_is_named_and_does_no_harm(name):
    agent = small(name, Probe())
    before = weights(agent)
    for what in "observation", "reward":
        for bad, word in (np.nan, "NaN"), (-np.inf, "infinite"):
            env = goes_wrong(what, bad)
            with pytest.raises(InputError, match=f"{what}.* is {word}"):
                play_qlearning(env, agent, train=True)
            assert len(env.actions) == 3
            agent.buffer.rows.clear()
    np.testing.assert_array_equal(weights(agent), before)


@pytest.mark.slow
@pytest.mark.parametrize("what", ["observation", "reward"])
@pytest.mark.parametrize(("name", "loop"), [("a2c", "play"), ("ppo", "vector"), ("a3c", "play")])
def test_a_nan_leaves_the_last_checkpoint_intact(name, loop, what, tmp_path):
    batch = {"workers": 2} if name == "a3c" else {"envs": 1}
    settings = small_settings(name, **batch)
    pglab.train(name, Probe, steps=8, loop=loop, out=tmp_path, progress=False, **settings)
    before = snapshot(tmp_path)[tmp_path / "checkpoint.agent"]
    with pytest.raises(InputError, match=f"{what}.* is NaN"):
        pglab.resume(tmp_path, lambda: goes_wrong(what, np.nan), steps=100, progress=False)
    assert (tmp_path / "checkpoint.agent").read_bytes() == before


@each_agent
def test_huge_rewards_leave_the_weights_finite(name):
    env = Probe(
        pay=lambda env, action: 1e4 if action[0] > 0 else -1e4, action_space=spaces.Box(-1, 1, (1,))
    )
    agent = trained(name, env, 200)
    assert np.isfinite(weights(agent)).all()
    assert agent.decide([1.0], greedy=True)[0] > 0


def test_divergence_is_an_error_on_every_loop(tmp_path):
    settings = {"critic_kwargs": {"learning_rate": 1e30}, "preset": "notes", "progress": False}
    for loop in "play", "vector", "compiled":
        with pytest.raises(DivergedError, match="training diverged"):
            pglab.train("a2c", "CartPole-v1", loop=loop, out=tmp_path / loop, **settings)
        assert not (tmp_path / loop / "checkpoint.agent").exists()


@pytest.mark.parametrize("space", [spaces.Discrete(2), spaces.Box(-1, 1, (1,))], ids=str)
def test_broken_weights_give_no_action_and_no_file(space, tmp_path):
    agent = small("a2c", Probe(action_space=space))
    agent.actor_net.set_weights([np.nan * w for w in agent.actor_net.get_weights()])
    with pytest.raises(DivergedError):
        agent.decide([1.0])
    with pytest.raises(DivergedError):
        agent.save(tmp_path / "agent")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
@each_agent
def test_discrete_actions_may_start_anywhere(name):
    env = Probe(pay=lambda env, a: float(a == -1), action_space=spaces.Discrete(3, start=-1))
    agent = trained(name, env, 300)
    assert set(env.actions) == {-1, 0, 1}
    assert agent.decide([1.0], greedy=True) == -1


@each_agent
def test_a_narrow_box_gets_actions_in_range_and_learns_inside_it(name):
    env = Probe(
        pay=lambda env, action: -100 * float(action[0] - 0.05) ** 2,
        action_space=spaces.Box(-0.1, 0.1, (1,)),
    )
    batch = {"episodes_per_update": 8} if name == "reinforce" else {"n_steps": 16}
    # The actor is the slower, or it would reach the flat ground past a bound before Q had a peak.
    actor = {"hidden_sizes": []} | ({} if name in ("npg", "trpo") else {"learning_rate": 0.004})
    agent = trained(name, env, 2000, rate=0.03, actor_kwargs=actor, initial_std=0.4, **batch)
    assert np.abs(env.actions).max() == np.float32(0.1)
    assert agent.decide([1.0], greedy=True)[0] == pytest.approx(0.05, abs=0.025)


@pytest.mark.slow
@each_agent
def test_episodes_of_every_length_compile_nothing_new(name):
    env = Probe()
    agent = small(name, env)
    for env.length in range(1, 51):
        play_qlearning(env, agent, train=True)
    assert agent.updates >= 50
    assert (agent.programs.packed_acting.traces, agent.programs.training.traces) == (1, 1)
    expected = {"actor_loss", "critic_loss", "entropy", "explained_variance"}
    assert set(agent.diagnostics) >= expected | ({"kl"} if name in NAMES[4:] else set())


@each_agent
def test_an_entropy_bonus_spreads_the_policy(name):
    env = Probe(pay=lambda env, action: 0.0, observe=lambda env: np.zeros(1, np.float32))
    agent = small(name, env, entropy_bonus=1.0)
    agent.actor_net.trainable_variables[-1].assign([2.0, 0.0])
    for _ in range(40):
        play_qlearning(env, agent, train=True)
    assert 0.3 < agent.actor_net(np.zeros((1, 1)))[0, 0] < 0.87  # from 0.88


def test_step_sizes_fall_in_a_line_and_never_stop_learning():
    agent, rates = small("a2c", Probe(), rate=0.1, decay_steps=16), []
    for _ in range(6):
        play_qlearning(Probe(length=4), agent, train=True)
        rates.append(float(agent.critic_net.optimizer.learning_rate))
    assert rates == pytest.approx([0.1, 0.075, 0.05, 0.025, 0.01, 0.01])


def test_q_learns_the_value_of_following_the_policy():
    # Only action 1 pays, and the policy stays at even odds: V = 0.5 / (1 - 0.5).
    env = endless_reward(pay=lambda env, action: float(action))
    settings = {"gamma": 0.5, "n_steps": 50, "critic_epochs": 10, "decay_steps": 5000}
    agent = small("ac", env, actor_kwargs={"learning_rate": 0.0, "output_gain": 1e-6}, **settings)
    for _ in range(1000):
        play_qlearning(env, agent, train=True)
    q = agent.q_net(np.array([[1.0, 1, 0], [1.0, 0, 1]])).numpy().ravel()
    np.testing.assert_allclose([*q, value(agent, 1)], [0.5, 1.5, 1.0], atol=0.1)
