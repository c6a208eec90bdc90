"""The chapter's agent against its update worked out by hand, in NumPy."""

import gymnasium as gym
import keras
import numpy as np
import pytest
import tensorflow as tf

import agents
from agents import AdvantageActorCriticAgent, InputError
from play import play_qlearning
from tests.helpers import rollout, weights
from tests.probes import Probe, counter


class HandNetwork:
    """One ReLU layer, with its gradient and Keras's Adam written out, in float64."""

    def __init__(self, model, rate):
        self.weights = [w.astype(np.float64) for w in model.get_weights()]
        self.m, self.v = ([np.zeros_like(w) for w in self.weights] for _ in range(2))
        self.rate, self.t = rate, 0

    def __call__(self, x):
        w1, b1, w2, b2 = self.weights
        return np.maximum(x @ w1 + b1, 0) @ w2 + b2

    def descend(self, x, loss_by_output):
        w1, b1, w2, _ = self.weights
        hidden = np.maximum(x @ w1 + b1, 0)
        by_hidden = (w2 @ loss_by_output) * (hidden > 0)
        gradients = [np.outer(x, by_hidden), by_hidden, np.outer(hidden, loss_by_output)]
        self.t += 1
        size = self.rate * np.sqrt(1 - 0.999**self.t) / (1 - 0.9**self.t)
        for i, g in enumerate([*gradients, loss_by_output]):
            self.m[i] = 0.9 * self.m[i] + 0.1 * g
            self.v[i] = 0.999 * self.v[i] + 0.001 * g * g
            self.weights[i] = self.weights[i] - size * self.m[i] / (np.sqrt(self.v[i]) + 1e-7)


class HandAgent:
    def __init__(self, agent):
        self.actor = HandNetwork(agent.actor_net, 1e-4)
        self.critic = HandNetwork(agent.critic_net, 2e-4)
        self.discount = 1.0

    def learn(self, x, action, reward, next_x, bootstrap, ended):
        td_error = reward + bootstrap * 0.99 * self.critic(next_x) - self.critic(x)
        pi = np.exp(self.actor(x)) / np.exp(self.actor(x)).sum()
        self.actor.descend(x, -self.discount * td_error * (np.eye(3)[action] - pi))
        self.critic.descend(x, -2 * td_error)
        self.discount = 1.0 if ended else 0.99 * self.discount


@pytest.mark.parametrize("bootstrap_time_limit", [False, True])
def test_learn_matches_the_listing_worked_by_hand(bootstrap_time_limit):
    env = gym.make("Acrobot-v1", max_episode_steps=70)
    agent = AdvantageActorCriticAgent(env, seed=1, bootstrap_time_limit=bootstrap_time_limit)
    hand, before = HandAgent(agent), weights(agent)
    x, _ = env.reset(seed=1)
    endings = set()
    for step in range(1, 501):
        action = agent.decide(x)
        next_x, reward, done, truncated, _ = env.step(action)
        done = done or step % 110 == 0  # a young agent never reaches the goal by itself
        agent.learn(x, action, reward, next_x, done, truncated)
        bootstrap = not done and (bootstrap_time_limit or not truncated)
        hand.learn(x, action, reward, next_x, bootstrap, done or truncated)
        assert agent.discount == pytest.approx(hand.discount, rel=1e-5)
        endings.add((done, truncated))
        x = env.reset()[0] if done or truncated else next_x

    assert endings == {(False, False), (True, False), (False, True)}
    expected = np.concatenate([w.ravel() for w in hand.actor.weights + hand.critic.weights])
    assert np.abs(expected - before).max() > 0.02
    np.testing.assert_allclose(weights(agent), expected, atol=1e-5)


def test_the_defaults_are_the_chapters():
    agent = AdvantageActorCriticAgent(gym.make("Acrobot-v1"))
    assert (agent.gamma, agent.discount) == (0.99, 1.0)
    for network, rate, outputs in (agent.actor_net, 1e-4, 3), (agent.critic_net, 2e-4, 1):
        assert isinstance(network, keras.Model)
        kernel, bias, last_kernel, _ = network.get_weights()
        assert (kernel.shape, last_kernel.shape) == ((6, 100), (100, outputs))
        assert float(network.optimizer.learning_rate) == pytest.approx(rate)
        # Glorot: uniform within sqrt(6 / (inputs + outputs)), and no bias.
        assert 0.97 < np.abs(kernel).max() / np.sqrt(6 / 106) <= 1
        assert not bias.any()
    probabilities = agent.actor_net(np.ones((2, 6), np.float32)).numpy()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-6)


def test_decide_samples_from_the_actors_probabilities():
    agent = AdvantageActorCriticAgent(gym.make("Acrobot-v1"), seed=2)
    x = np.array([1, 0, 1, 0, 4, -6], np.float32)
    probabilities = agent.actor_net(x[None]).numpy()[0]
    assert np.ptp(probabilities) > 0.2
    counts = np.bincount([agent.decide(x) for _ in range(3000)], minlength=3)
    np.testing.assert_allclose(counts / 3000, probabilities, atol=0.03)
    assert agent.decide(x, greedy=True) == probabilities.argmax()


def test_build_network_takes_the_listings_arguments_and_its_model_loads(tmp_path):
    agent = AdvantageActorCriticAgent(Probe(), {"hidden_sizes": [4], "activation": tf.nn.tanh})
    assert agent.settings.actor_kwargs.activation == "tanh"
    model = agent.build_network(
        [5, 4], 3, 2, tf.nn.relu, tf.nn.softmax, tf.losses.categorical_crossentropy, 0.5
    )
    assert float(model.optimizer.learning_rate) == 0.5
    for name, network, size in ("built", model, 2), ("actor", agent.actor_net, 1):
        network.save(tmp_path / f"{name}.keras")
        x = np.ones((1, size), np.float32)
        loaded = keras.saving.load_model(tmp_path / f"{name}.keras")
        np.testing.assert_array_equal(loaded(x), network(x))


def test_the_critics_loss_is_the_one_it_was_given():
    agent = AdvantageActorCriticAgent(Probe(), critic_kwargs={"loss": "mae"}, seed=0)
    diagnostics = agent.learn([0.0], 0, -3.0, [0.0], True)
    assert diagnostics["critic_loss"] == 3.0
    assert diagnostics["td_error"] == -3.0


def test_play_gives_the_same_run_as_calling_decide_and_learn():
    env = gym.make("Acrobot-v1", max_episode_steps=60)
    played, stepped = (AdvantageActorCriticAgent(env, seed=3) for _ in range(2))
    for seed in range(3):
        play_qlearning(env, played, train=True, seed=seed)
        x, _ = env.reset(seed=seed)
        for _ in range(60):
            action = stepped.decide(x)
            next_x, reward, done, truncated, _ = env.step(action)
            stepped.learn(x, action, reward, next_x, done, truncated)
            x = next_x
    np.testing.assert_allclose(weights(played), weights(stepped), atol=1e-6)
    assert played.rng.random() == stepped.rng.random()


def test_a_subclass_that_changes_the_weights_in_learn_acts_on_them():
    class Stubborn(AdvantageActorCriticAgent):
        def learn(self, observation, action, reward, next_observation, done):
            super().learn(observation, action, reward, next_observation, done)
            self.actor_net.trainable_variables[-1].assign([50.0, 0.0] if action else [0.0, 50.0])

    env = Probe(length=12)
    play_qlearning(env, Stubborn(env, seed=0), train=True)
    assert all(a != b for a, b in zip(env.actions, env.actions[1:], strict=False))


def test_each_environment_has_its_own_accumulator():
    agent = AdvantageActorCriticAgent(Probe(), gamma=0.5, n_steps=3, envs=2, seed=0)
    agent.update(rollout(np.zeros((3, 2)), terminated=[[0, 0], [0, 1], [0, 0]]))
    np.testing.assert_array_equal(agent.variables["discount"], [0.125, 0.5])


@pytest.mark.parametrize(("accumulate", "weights_of_steps"), [(True, [1, 0.5]), (False, [1, 1])])
def test_n_step_losses(accumulate, weights_of_steps):
    # At x = 0 a new network gives V = 0 and equal probabilities.
    agent = AdvantageActorCriticAgent(Probe(), gamma=0.5, n_steps=2, accumulate_discount=accumulate)
    diagnostics = agent.update(rollout([1.0, 4.0]))
    returns = np.array([3.0, 4.0])
    expected = np.mean(returns * weights_of_steps) * np.log(2)
    assert float(diagnostics["actor_loss"]) == pytest.approx(expected)
    assert float(diagnostics["critic_loss"]) == pytest.approx(np.mean(returns**2))


def test_an_interrupted_episode_does_not_leak_into_the_next():
    env = counter(length=3)
    interrupted, fresh = (AdvantageActorCriticAgent(env, seed=0) for _ in range(2))
    interrupted.discount = 0.001
    for agent in interrupted, fresh:
        play_qlearning(env, agent, train=True)
    np.testing.assert_array_equal(weights(interrupted), weights(fresh))


def test_update_can_be_stepped_through_eagerly():
    seen = []

    class Watched(AdvantageActorCriticAgent):
        def update(self, rollout):
            seen.append(rollout.rewards.numpy().item())  # only an eager tensor has a value
            return super().update(rollout)

    env = Probe(length=2)
    tf.config.run_functions_eagerly(True)
    try:
        play_qlearning(env, Watched(env), train=True)
    finally:
        tf.config.run_functions_eagerly(False)
    assert seen == [1.0, 1.0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"gamma": 1.5}, "gamma should be less than or equal to 1"),
        ({"gamma": float("nan")}, "gamma should be a finite number"),
        ({"n_steps": -1}, "n_steps should be greater than or equal to 1"),
        ({"n_step": 5}, "did you mean 'n_steps'"),
        ({"seed": -1}, "seed should be"),
        ({"actor_kwargs": {"hidden_sizes": [0]}}, "actor_kwargs.hidden_sizes"),
        ({"actor_kwargs": {"activation": "rellu"}}, "did you mean 'relu'"),
        ({"actor_kwargs": {"activation": lambda x: x}}, "no name to be saved under"),
        ({"critic_kwargs": {"input_size": 7}}, "input_size is 7"),
        ({"critic_kwargs": {"hidden_sizes": [10**6] * 2}}, "GB of memory"),
        ({"n_steps": 10**12}, "GB of memory"),
    ],
)
def test_bad_settings_are_refused_by_name(arguments, message):
    with pytest.raises(InputError, match=message):
        AdvantageActorCriticAgent(Probe(), **arguments)


def test_numpy_numbers_are_good_settings():
    agent = agents.AdvantageActorCriticAgent(
        Probe(), {"hidden_sizes": np.array([3, 2])}, gamma=np.float32(0.5), seed=np.int64(4)
    )
    assert (agent.settings.actor_kwargs.hidden_sizes, agent.gamma, agent.seed) == ([3, 2], 0.5, 4)
