"""Agents as students write them, in NumPy. Each is sound unless it is given a fault."""

from collections import defaultdict

import numpy as np

from pglab.mdp import softmax


class QLearning:
    """It takes only numbered states."""

    def __init__(self, env, gamma, rate=0.1, epsilon=0.1, fault=None):
        self.q = np.zeros((env.observation_space.n, env.action_space.n))
        self.env, self.gamma, self.rate, self.epsilon, self.fault = env, gamma, rate, epsilon, fault

    def decide(self, observation):
        if np.random.rand() < self.epsilon:
            return self.env.action_space.sample()
        return self.q[observation].argmax()

    def learn(self, observation, action, reward, next_observation, done):
        goes_on = {"through": 1, "no bootstrap": 0, "inverted": done}.get(self.fault, not done)
        gamma = 1 if self.fault == "no discount" else self.gamma
        target = reward + goes_on * gamma * self.q[next_observation].max()
        self.q[observation, action] += self.rate * (target - self.q[observation, action])


class ActorCritic:
    """A table that is keyed by the observation's numbers."""

    def __init__(self, env, gamma, actor=0.1, critic=0.1, fault=None):
        self.logits, self.v = defaultdict(lambda: np.zeros(env.action_space.n)), defaultdict(float)
        self.gamma, self.rates, self.fault, self.before = gamma, (actor, critic), fault, 0

    def decide(self, observation):
        return int(np.random.rand() < softmax(self.logits[tuple(observation)])[1])

    def learn(self, observation, action, reward, next_observation, done):
        s, following = tuple(observation), tuple(next_observation)
        goes_on = {"through": 1, "no bootstrap": 0, "inverted": done}.get(self.fault, not done)
        gamma = 1 if self.fault == "no discount" else self.gamma
        error = reward + goes_on * gamma * self.v[following] - self.v[s]
        self.v[s] += self.rates[1] * error
        if self.fault == "next observation":
            s = following
        if self.fault == "previous action":
            action, self.before = self.before, action
        sign = {"sign": -1, "frozen": 0}.get(self.fault, 1)
        self.logits[s] += (
            sign * self.rates[0] * error * (np.eye(2)[action] - softmax(self.logits[s]))
        )


class Reinforce:
    """One hidden layer, with no baseline. It learns after each `batch` of episodes."""

    def __init__(self, env, gamma, rate=0.02, batch=1, fault=None):
        size = env.observation_space.shape[0]
        self.first, self.last = np.random.normal(0, 0.5, (size, 32)), np.zeros((32, 2))
        self.gamma, self.rate, self.batch, self.fault, self.steps = gamma, rate, batch, fault, []

    def decide(self, observation):
        return np.random.choice(2, p=softmax(np.tanh(observation @ self.first) @ self.last))

    def learn(self, observation, action, reward, next_observation, done):
        self.steps.append((observation, action, reward, done))
        if not done or sum(step[3] for step in self.steps) < self.batch:
            return
        (s, a, r, ended), self.steps = map(np.array, zip(*self.steps, strict=True)), []
        returns = np.zeros(len(r) + 1)
        for t in reversed(range(len(r))):
            goes_on = {"through": 1, "no bootstrap": 0}.get(self.fault, not ended[t])
            returns[t] = r[t] + goes_on * self.gamma * returns[t + 1]
        mistaken = {"shifted": returns[1:], "reversed": returns[-2::-1], "sign": -returns[:-1]}
        mistaken["own baseline"] = returns[:-1] - returns[:-1].mean()
        hidden = np.tanh(s @ self.first)
        pull = mistaken.get(self.fault, returns[:-1])[:, None] * (
            np.eye(2)[a] - softmax(hidden @ self.last)
        )
        self.first += self.rate * s.T @ (pull @ self.last.T * (1 - hidden**2))
        self.last += self.rate * hidden.T @ pull
