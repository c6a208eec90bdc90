"""Solutions to notebook 11. `tf.function` only makes them quick: they work the same without it."""

import keras
import numpy as np
import tensorflow as tf


def network(env, hidden_sizes, activation, outputs, learning_rate):
    hidden = [keras.layers.Dense(size, activation) for size in hidden_sizes]
    inputs = keras.Input(env.observation_space.shape)
    model = keras.Sequential([inputs, *hidden, keras.layers.Dense(int(outputs))])
    model.compile(keras.optimizers.Adam(learning_rate))
    model.optimizer.build(model.trainable_variables)
    return model


def log_pi(actor, observations, actions):
    return tf.gather(tf.nn.log_softmax(actor(observations)), actions, batch_dims=1)


def descend(model, tape, loss):
    model.optimizer.apply(tape.gradient(loss, model.trainable_variables))


def sampler(actor):
    """`decide`, for an actor that gives logits."""
    probabilities = tf.function(lambda x: tf.nn.softmax(actor(x[tf.newaxis]))[0])

    def decide(observation):
        chances = probabilities(observation).numpy()
        return np.random.choice(len(chances), p=chances)

    return decide


def columns(steps):
    """(observations, actions, the rest): whole numbers for the actions, and float32 otherwise."""
    return [
        np.array(column, np.int32 if i == 1 else np.float32)
        for i, column in enumerate(zip(*steps, strict=True))
    ]


class MyReinforce:
    EPISODES = 4  # N

    def __init__(self, env, gamma):
        self.gamma, self.baseline = gamma, 0.0
        self.actor = network(env, [32], "tanh", env.action_space.n, 0.01)
        self.decide = sampler(self.actor)
        self.episode, self.batch, self.episodes = [], [], 0

    def learn(self, observation, action, reward, next_observation, done):
        self.episode.append((observation, action, reward))
        if not done:
            return
        to_go = 0.0
        while self.episode:  # from the last step to the first
            s, a, r = self.episode.pop()
            to_go = r + self.gamma * to_go
            self.batch.append((s, a, to_go))
        self.episodes += 1
        if self.episodes % self.EPISODES == 0:
            observations, actions, returns = columns(self.batch)
            self.update(observations, actions, returns - self.baseline)
            # Only afterwards, so that no episode is its own baseline.
            self.baseline += 0.5 * (float(returns.mean()) - self.baseline)
            self.batch = []

    @tf.function(reduce_retracing=True)
    def update(self, observations, actions, weights):
        with tf.GradientTape() as tape:
            total = tf.reduce_sum(weights * log_pi(self.actor, observations, actions))
            loss = -total / self.EPISODES
        descend(self.actor, tape, loss)


class MyA2C:
    def __init__(self, env, gamma):
        self.gamma, self.discount = gamma, 1.0
        self.actor = network(env, [100], "relu", env.action_space.n, 1e-4)
        self.critic = network(env, [100], "relu", 1, 2e-4)
        self.decide = sampler(self.actor)

    def learn(self, observation, action, reward, next_observation, done):
        step = observation, action, reward, next_observation, done, self.discount
        self.update(*columns([step]))
        self.discount = 1.0 if done else self.gamma * self.discount

    @tf.function(jit_compile=True)
    def update(self, s, a, r, next_s, done, discount):
        u = r + (1 - done) * self.gamma * self.critic(next_s)[:, 0]
        td_error = u - self.critic(s)[:, 0]  # outside the tapes, so both are held fixed
        with tf.GradientTape() as tape:
            loss = -discount * td_error * log_pi(self.actor, s, a)
        descend(self.actor, tape, loss)
        with tf.GradientTape() as tape:
            loss = tf.square(u - self.critic(s)[:, 0])
        descend(self.critic, tape, loss)


class MyPPO:
    STEPS, EPOCHS, MINIBATCHES, CLIP, LAMBDA = 512, 10, 4, 0.2, 0.95

    def __init__(self, env, gamma):
        self.gamma, self.steps = gamma, []
        self.actor = network(env, [64, 64], "tanh", env.action_space.n, 1e-3)
        self.critic = network(env, [64, 64], "relu", 1, 3e-3)
        self.decide = sampler(self.actor)

    def learn(self, observation, action, reward, next_observation, done):
        self.steps.append((observation, action, reward, next_observation, done))
        if len(self.steps) < self.STEPS:
            return
        (s, a, r, next_s, done), self.steps = columns(self.steps), []
        values, next_values = (self.critic(x).numpy()[:, 0] for x in (s, next_s))
        advantages = r + (1 - done) * self.gamma * next_values - values  # TD errors, so far
        for t in reversed(range(self.STEPS - 1)):
            advantages[t] += (1 - done[t]) * self.gamma * self.LAMBDA * advantages[t + 1]
        returns = values + advantages
        advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        samples = s, a, log_pi(self.actor, s, a).numpy(), advantages, returns
        for _ in range(self.EPOCHS):
            for part in np.split(np.random.permutation(self.STEPS), self.MINIBATCHES):
                self.update(*(field[part] for field in samples))

    @tf.function
    def update(self, s, a, old_log_pi, advantages, returns):
        with tf.GradientTape() as tape:
            ratio = tf.exp(log_pi(self.actor, s, a) - old_log_pi)
            clipped = tf.clip_by_value(ratio, 1 - self.CLIP, 1 + self.CLIP)
            loss = -tf.reduce_mean(tf.minimum(ratio * advantages, clipped * advantages))
        descend(self.actor, tape, loss)
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(returns - self.critic(s)[:, 0]))
        descend(self.critic, tape, loss)
