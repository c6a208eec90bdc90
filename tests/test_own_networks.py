"""Any Keras model works as a network, and means what it means in Keras."""

import gymnasium as gym
import keras
import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces
from keras import layers

import agents
from agents import InputError
from play import play_qlearning
from tests.helpers import class_of, rollout, slow, small, small_settings, task_for, weights
from tests.probes import Probe, Sign

A2C = agents.AdvantageActorCriticAgent
IMAGE = spaces.Box(0, 255, (4, 4, 2), np.uint8)


def sampling(space, length=8, **kwargs):
    space.seed(0)
    return Probe(length, observe=lambda env: space.sample(), observation_space=space, **kwargs)


def played(agent, env, seeds=(0,)):
    for seed in seeds:
        play_qlearning(env, agent, train=True, seed=seed)
    return agent


def with_model(make, parent=A2C):
    class Own(parent):
        def build_network(self, output_size, input_size, **_):
            return make(input_size, output_size)

    return Own


def with_body(name, env, body, **settings):
    settings = small_settings(name, **settings)
    for group in settings.keys() & {"actor_kwargs", "critic_kwargs"}:
        settings[group] = {**settings[group], "body": body}
    return class_of(name)(env, seed=0, **settings)


def functional(size, outputs):
    x = keras.Input((size,))
    model = keras.Model(x, layers.Dense(outputs)(layers.Dense(size, "tanh")(x) + x))
    model.compile(keras.optimizers.RMSprop(0.01), "mse")
    return model


def convolution(size, outputs):  # with no input shape, and not compiled
    return keras.Sequential([layers.Conv2D(2, 2), layers.Flatten(), layers.Dense(outputs)])


def reshaping(size, outputs):
    first = [keras.Input((size,)), layers.Reshape(IMAGE.shape), layers.Conv2D(2, 2)]
    last = layers.Dense(outputs, "softmax" if outputs > 1 else None)
    model = keras.Sequential([*first, layers.Flatten(), last])
    schedule = keras.optimizers.schedules.CosineDecay(0.01, 50)
    model.compile(keras.optimizers.SGD(schedule, momentum=0.5), keras.losses.Huber())
    return model


def own_shape(size, outputs):
    x = keras.Input(IMAGE.shape)
    return keras.Model(x, layers.Dense(outputs)(layers.GlobalAveragePooling2D()(x)))


class Subclassed(keras.Model):
    def __init__(self, size, outputs):
        super().__init__()
        self.hidden, self.drop, self.last = (
            layers.Dense(4),
            layers.Dropout(0.5),
            layers.Dense(outputs),
        )

    def call(self, x):
        return self.last(self.drop(self.hidden(x)))


@pytest.mark.slow
@pytest.mark.parametrize("make", [functional, convolution, reshaping, own_shape, Subclassed])
def test_any_model_trains_with_its_seed_scale_and_clip_and_goes_on_after_saving(make, tmp_path):
    cls = with_model(make)
    settings = {"n_steps": 4, "normalize_observations": True, "max_grad_norm": 0.5}
    agent, same, other = (cls(sampling(IMAGE), seed=seed, **settings) for seed in (0, 0, 1))
    first = [w.numpy() for w in agent.actor_net.trainable_weights]
    np.testing.assert_array_equal(weights(agent), weights(same))
    assert not np.allclose(weights(agent), weights(other))

    played(agent, sampling(IMAGE))
    assert all(
        (w.numpy() != f).any()
        for w, f in zip(agent.actor_net.trainable_weights, first, strict=True)
    )
    assert agent.observation_scale.layer.mean.numpy().mean() == pytest.approx(127, abs=30)
    assert agent.critic_net.optimizer.global_clipnorm == 0.5
    assert agent.actor_net(IMAGE.sample()[None]).numpy().sum() == pytest.approx(1)

    agent.save(tmp_path / "agent")
    loaded = played(agents.load(tmp_path / "agent"), sampling(IMAGE))
    np.testing.assert_array_equal(weights(loaded), weights(played(agent, sampling(IMAGE))))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda size, outputs: functional(size, 7), r"should give 2 numbers .* \(None, 7\)"),
        (lambda size, outputs: functional(9, outputs), "does not take inputs of size 1"),
        (lambda size, outputs: layers.Dense(outputs), "should return a Keras model"),
    ],
)
def test_a_model_that_does_not_fit_is_refused(make, message):
    with pytest.raises(InputError, match=message):
        with_model(make)(Probe())


def test_weights_that_the_user_chose_are_not_shrunk_and_random_ones_are():
    def make(size, outputs):
        model = keras.Sequential([keras.Input((size,)), layers.Dense(outputs)])
        if chosen:
            model.set_weights([np.ones((size, outputs)), np.zeros(outputs)])
        return model

    for chosen in True, False:
        kernel = with_model(make, agents.PPOAgent)(Probe()).actor_net.get_weights()[0]
        assert (kernel == 1).all() if chosen else 0 < np.abs(kernel).max() < 0.02


def test_a_body_gets_scaled_inputs_in_the_observations_own_shape():
    def trunk(inputs):
        shapes.append(keras.tree.map_structure(lambda x: str(x.shape), inputs))
        return layers.Concatenate()([layers.Flatten()(inputs["picture"]), inputs["mode"]])

    shapes, space = [], spaces.Dict(picture=IMAGE, mode=spaces.Discrete(3))
    agent = with_body("a2c", sampling(space), trunk, normalize_observations=True)
    assert shapes == [{"mode": "(None, 3)", "picture": "(None, 4, 4, 2)"}] * 2
    played(agent, sampling(space, 40))
    x = agent.observations.encode_all([space.sample() for _ in range(200)])
    scale, body = agent.actor_net.layers[:2]
    assert body(scale(x)).numpy().std() == pytest.approx(1, abs=0.2)
    assert agent.actor_net.layers[2].kernel.shape == (35, 8)


def dense(x, **kwargs):
    return layers.Dense(4, "tanh", **kwargs)(x)


def plain(x):
    return dense(x)


SPECIAL = {
    "dropout": lambda x: layers.Dropout(0.5)(dense(x)),
    "kernel penalty": lambda x: dense(x, kernel_regularizer=keras.regularizers.L2(1.0)),
    "activity penalty": lambda x: dense(x, activity_regularizer=keras.regularizers.L1(1.0)),
}
TAKE_ANY_LAYER = ["a2c", "reinforce", "dqn", *map(slow, ["ac", "a3c", "ddpg", "sac", "fvi", "gps"])]


@pytest.mark.parametrize("name", TAKE_ANY_LAYER)
def test_every_layer_does_its_work(name):
    def everything(x):
        penalised = layers.Dense(
            4,
            kernel_constraint=keras.constraints.NonNeg(),
            bias_initializer="ones",
            bias_regularizer=keras.regularizers.L2(1e4),
            name="penalised",
        )
        return layers.Dropout(0.5, name="drop")(
            layers.BatchNormalization(name="norm")(penalised(x))
        )

    env = task_for(name, max_episode_steps=12)
    agent = with_body(name, env, everything)
    bodies = [agent.networks[name].layers[0] for name in agent.optimizations]
    seeds = [body.get_layer("drop").variables[0].numpy() for body in bodies]
    played(agent.worker(0) if name == "a3c" else agent, env, range(2))
    for body, seed in zip(bodies, seeds, strict=True):
        assert body.get_layer("penalised").kernel.numpy().min() >= 0
        assert body.get_layer("penalised").bias.numpy().max() < 0.99
        assert body.get_layer("norm").moving_mean.numpy().any()
        assert name == "a3c" or (body.get_layer("drop").variables[0].numpy() != seed).any()
    x = env.observation_space.sample()
    assert len({str(agent.decide(x, greedy=True)) for _ in range(5)}) == 1  # no dropout in acting


@pytest.mark.parametrize("kind", ["kernel penalty", "activity penalty"])
def test_the_critics_step_is_the_one_that_fit_takes(kind):
    agent, twin = (with_body("a2c", Probe(), SPECIAL[kind]) for _ in range(2))
    x, targets = np.float32([[0.5], [-1], [2]]), np.float32([1, 2, 3])
    for one in agent, twin:
        one.critic_net.compile(keras.optimizers.SGD(0.1), "mse")
    agent.fit_critic(x, targets)
    twin.critic_net.fit(x, targets, verbose=0)
    np.testing.assert_allclose(weights(agent), weights(twin), atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ppo", "trpo"])
def test_the_ratios_agents_refuse_a_random_actor_and_take_the_rest(name):
    for layer in layers.Dropout, layers.BatchNormalization:

        def body(x, layer=layer):
            return layer(*[0.5] * (layer is layers.Dropout))(dense(x))

        with pytest.raises(InputError, match=f"actor's {layer.__name__}"):
            small(name, Sign(), actor_kwargs={"body": body})

    def actor(x):
        return dense(x, kernel_regularizer="l2", bias_constraint=keras.constraints.NonNeg())

    networks = {"actor_kwargs": {"body": actor}, "critic_kwargs": {"body": SPECIAL["dropout"]}}
    env = Probe(16, pay=lambda *_: 0.0, observe=lambda env: np.zeros(1, np.float32))
    agent = small(name, env, **networks)
    kernel, bias = agent.actor_net.trainable_weights[:2]
    before = np.abs(kernel.numpy()).sum()
    played(agent, env)
    assert np.abs(kernel.numpy()).sum() < before  # its input is 0, so only the penalty moves it
    assert bias.numpy().min() >= 0


def test_an_update_that_would_ignore_a_layer_is_refused():
    class Bare(agents.Agent):
        settings_class = agents.PPOAgent.settings_class

        def update(self, rollout):
            with tf.GradientTape() as tape:
                loss = -tf.reduce_mean(self.policy(rollout.observations).log_prob(rollout.actions))
            weights = self.actor_net.trainable_variables
            self.actor_net.optimizer.apply(tape.gradient(loss, weights), weights)
            return {"actor_loss": loss}

    for kind, word in ("dropout", "Dropout"), ("activity penalty", "a regulariser"):
        with pytest.raises(
            InputError, match=f"the actor has {word}, which this update would ignore"
        ):
            played(Bare(Sign(), {"body": SPECIAL[kind]}, n_steps=4), Sign())


def test_reinforces_padding_stays_out_of_batch_statistics():
    env = Probe(3, observe=lambda env: np.full(1, 5, np.float32))
    agent = with_body("reinforce", env, lambda x: layers.BatchNormalization(momentum=0.0)(x))
    played(agent, env)
    assert agent.actor_net.layers[0].layers[1].moving_mean.numpy() == 5


@pytest.mark.parametrize("name", ["a2c", "a3c", "ppo"])
def test_a_shared_body_takes_one_step_on_the_summed_loss(name):
    def trunk(x):
        return dense(x, kernel_regularizer=keras.regularizers.L2(0.1))

    extra = (
        {"epochs": 1, "minibatch_size": 4, "normalize_advantages": False} if name == "ppo" else {}
    )
    networks = {"actor_kwargs": {"hidden_sizes": [3], "output_gain": 1.0}, "gamma": 1.0}
    agent = small(name, Probe(), shared_body=trunk, **networks, **extra)
    assert agent.actor_net.layers[0] is agent.critic_net.layers[0]
    for network in agent.actor_net, agent.critic_net:
        network.compile(keras.optimizers.SGD(1.0), network.loss)
    x, actions, rewards = (
        np.float32([[1], [2], [-1], [0.5]]),
        [0, 1, 1, 0],
        np.float32([1, 0, 2, 3]),
    )
    kernel = agent.actor_net.trainable_weights[0]
    with tf.GradientTape() as tape:
        errors = rewards - agent.critic_net(x)[:, 0]
        log_pi = tf.math.log(tf.gather(agent.actor_net(x), actions, batch_dims=1))
        loss = tf.reduce_mean(errors**2 - tf.stop_gradient(errors) * log_pi)
        loss += 0.1 * tf.reduce_sum(tf.square(kernel))
    expected = kernel.numpy() - tape.gradient(loss, kernel)
    agent.update(rollout(rewards, terminated=1, observations=x[:, 0], actions=actions))
    np.testing.assert_allclose(kernel.numpy(), expected, atol=1e-5)


@pytest.mark.parametrize("name", ["reinforce", "ac", "npg", "trpo", "dqn", "ddpg", "sac"])
def test_the_other_agents_refuse_a_shared_body(name):
    with pytest.raises(InputError, match="shared_body does not apply"):
        small(name, task_for(name), shared_body=plain)


def test_layers_that_are_shared_by_hand_are_refused_there_too():
    common = layers.Dense(3)

    def make(size, outputs):
        return keras.Sequential([keras.Input((size,)), common, layers.Dense(outputs)])

    with pytest.raises(InputError, match="cannot share layers"):
        with_model(make, agents.TRPOAgent)(Probe())


def test_two_bodies_from_one_factory_stay_apart_and_a_model_is_no_body():
    def of_width(width):
        return lambda x: layers.Dense(width)(x)

    agent = A2C(Probe(), {"body": of_width(3)}, {"body": of_width(5)})
    agent.reset(1)
    assert [net.get_weights()[0].shape for net in agent.networks.values()] == [(1, 3), (1, 5)]
    with pytest.raises(InputError, match="a body is a function"):
        A2C(Probe(), {"body": keras.Sequential([layers.Dense(3)])})


@pytest.mark.parametrize(
    ("space", "left", "right"),
    [
        (spaces.Discrete(3, start=-1), -1, 1),
        (spaces.MultiDiscrete([[2, 3]], start=[[4, -1]]), [[4, 1]], [[5, -1]]),
        (spaces.Box(0, 100, (2, 1)), [[20], [90]], [[70], [10]]),
    ],
    ids=["Discrete", "MultiDiscrete", "Box"],
)
@pytest.mark.filterwarnings("error::UserWarning")
def test_fit_imitates_a_teacher(space, left, right):
    env = Probe(observation_space=spaces.Box(0, 2000, (1, 1)), action_space=space)
    agent = small("ppo", env, rate=0.05, normalize_observations=True)
    x = np.float32([[[999]], [[1001]]] * 16)
    agent.actor_net.fit(x, np.array([left, right] * 16), epochs=50, batch_size=16, verbose=0)
    for observation, taught in zip(x, [left, right], strict=False):
        np.testing.assert_allclose(agent.decide(observation, greedy=True), taught, rtol=0.05)


def test_fit_still_takes_one_hot_actions():
    agent = small("a2c", gym.make("FrozenLake-v1"), rate=0.1)
    agent.actor_net.fit(np.arange(16), np.eye(4)[np.arange(16) % 4], epochs=40, verbose=0)
    assert [agent.decide(state, greedy=True) for state in range(16)] == [0, 1, 2, 3] * 4


def test_max_grad_norm_bounds_each_networks_step():
    def step_lengths(**settings):
        agent = small("a2c", Probe(), **settings)
        before = [
            np.concatenate([w.ravel() for w in n.get_weights()]) for n in agent.networks.values()
        ]
        for network in agent.networks.values():
            network.compile(keras.optimizers.SGD(1.0), network.loss)
        played(agent, Probe(4, pay=lambda env, action: 100.0 * action))
        after = [
            np.concatenate([w.ravel() for w in n.get_weights()]) for n in agent.networks.values()
        ]
        return [np.linalg.norm(a - b) for a, b in zip(after, before, strict=True)]

    assert min(step_lengths()) > 5
    assert step_lengths(max_grad_norm=0.25) == pytest.approx([0.25, 0.25], rel=1e-4)
