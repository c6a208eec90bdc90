"""Solutions to notebook 12. Each agent's one change has a comment."""

import numpy as np

from pglab.mdp import softmax


class Linear:
    """A softmax policy and a value, each linear in the observation."""

    def __init__(self, env, gamma):
        size, self.action_n = env.observation_space.shape[0], env.action_space.n
        self.theta, self.omega = np.zeros((size, self.action_n)), np.zeros((size, 1))
        self.gamma, self.steps = gamma, []

    def decide(self, observation):
        return np.random.choice(self.action_n, p=softmax(observation @ self.theta))

    def take_steps(self):
        """The steps so far, as five arrays. It then forgets them."""
        steps, self.steps = self.steps, []
        return map(np.array, zip(*steps, strict=True))

    def reinforce(self, s, a, weights):
        scores = np.eye(self.action_n)[a] - softmax(s @ self.theta)
        self.theta += 0.1 * s.T @ (np.reshape(weights, (-1, 1)) * scores)


class FirstSuspect(Linear):
    def learn(self, observation, action, reward, next_observation, done):
        self.steps.append((observation, action, reward, next_observation, done))
        if done:
            s, a, r, _, _ = self.take_steps()
            returns, later = [], 0.0
            for t in reversed(range(len(r))):
                later = r[t] + self.gamma * later
                returns.insert(0, later)  # appending them left the last step's first
            self.reinforce(s, a, returns)


class SecondSuspect(Linear):
    def learn(self, observation, action, reward, next_observation, done):
        self.steps.append((observation, action, reward, next_observation, done))
        if len(self.steps) == 8:
            s, a, r, next_s, ended = self.take_steps()
            u, later = np.zeros(8), (1 - ended[-1]) * next_s[-1] @ self.omega[:, 0]
            for t in reversed(range(8)):
                # An episode may end anywhere in the batch, and not only at its last step.
                u[t] = later = r[t] + (1 - ended[t]) * self.gamma * later
            errors = u - s @ self.omega[:, 0]
            self.reinforce(s, a, errors)
            self.omega[:, 0] += 0.1 * errors @ s


class ThirdSuspect(Linear):
    def learn(self, observation, action, reward, next_observation, done):
        self.steps.append((observation, action, reward, next_observation, done))
        if len(self.steps) == 8:
            s, a, r, next_s, ended = self.take_steps()
            u = r + (1 - ended) * self.gamma * (next_s @ self.omega)[:, 0]
            self.reinforce(s, a, u - (s @ self.omega)[:, 0])
            # u is [8] and V is [8, 1], so u - V was [8, 8]: each V was fitted to every target.
            errors = u[:, np.newaxis] - s @ self.omega
            self.omega += 0.1 * s.T @ errors.mean(axis=1, keepdims=True)
