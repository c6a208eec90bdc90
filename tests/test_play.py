import gymnasium as gym
import numpy as np
import pytest

from play import play_qlearning
from tests.helpers import small
from tests.probes import Probe, counter, endless_reward


class Reader:
    """A class with only the notes' two methods."""

    def __init__(self):
        self.seen = []

    def decide(self, observation):
        return 0

    def learn(self, observation, action, reward, next_observation, done):
        self.seen.append((observation[0], action, reward, next_observation[0], done))


def test_it_returns_the_sum_of_rewards_and_learns_only_when_asked():
    agent = Reader()
    assert play_qlearning(counter(3), agent) == 3.0
    assert agent.seen == []
    play_qlearning(counter(2), agent, train=True)
    assert agent.seen == [(0, 0, 1.0, 1, False), (1, 0, 1.0, 2, True)]


def test_a_five_argument_learn_is_told_of_a_time_limit_as_done():
    agent = Reader()
    play_qlearning(endless_reward(), agent, train=True)
    assert [step[-1] for step in agent.seen] == [False] * 4 + [True]


def test_a_six_argument_learn_gets_the_two_endings_apart():
    class Careful(Reader):
        def learn(self, observation, action, reward, next_observation, done, truncated=False):
            self.seen.append((done, truncated))

    agent = Careful()
    play_qlearning(endless_reward(), agent, train=True)
    assert agent.seen[-1] == (False, True)


def test_the_seed_goes_to_reset():
    env, agents = gym.make("CartPole-v1"), [Reader() for _ in range(3)]
    for agent, seed in zip(agents, [5, 5, 6], strict=True):
        play_qlearning(env, agent, train=True, seed=seed)
    assert agents[0].seen == agents[1].seen != agents[2].seen


def test_an_environment_may_overwrite_its_observation():
    shared = np.zeros(1, np.float32)

    def observe(env):
        shared[0] = env.t
        return shared

    agent = Reader()
    play_qlearning(Probe(2, observe=observe), agent, train=True)
    assert [(step[0], step[3]) for step in agent.seen] == [(0, 1), (1, 2)]


def test_render_says_how_to_make_an_environment_that_can():
    with pytest.raises(ValueError, match=r'gym.make\("Acrobot-v1", render_mode="human"\)'):
        play_qlearning(gym.make("Acrobot-v1"), Reader(), render=True)


def test_render_draws_each_step_once(monkeypatch):
    env = gym.make(
        "CartPole-v1", render_mode="human", max_episode_steps=3, disable_env_checker=True
    )
    frames, draw = [], env.unwrapped.render
    monkeypatch.setattr(env.unwrapped, "render", lambda: frames.append(draw()))
    play_qlearning(env, Reader(), render=True)
    env.close()
    assert len(frames) == 4  # the start, and three steps


def test_render_prints_a_text_environment(capsys):
    env = gym.make("FrozenLake-v1", render_mode="ansi", max_episode_steps=2)
    play_qlearning(env, Reader(), render=True, seed=0)
    assert capsys.readouterr().out.count("HFFG") == 3


def test_a_nan_reward_is_an_error_in_testing_too():
    with pytest.raises(ValueError, match="reward is NaN"):
        play_qlearning(Probe(pay=lambda env, action: np.nan), Reader())


def test_an_observation_that_is_changed_in_place_is_read_afresh():
    agent = small("a2c", gym.make("CartPole-v1"))
    observation = np.zeros(4)
    agent.perceive(observation)[:] = 9  # nor may a caller's change to x come back
    assert agent.perceive(observation).tolist() == [0, 0, 0, 0]
    observation[2] = 1
    assert agent.perceive(observation).tolist() == [0, 0, 1, 0]
