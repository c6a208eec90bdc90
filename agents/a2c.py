"""Advantage actor-critic (A2C), the chapter's worked example. At each step:

    u        = r + gamma V(s')                                 the TD target
    td_error = u - V(s)                                        the advantage, estimated
    actor:     minimise  -I td_error log pi(a | s)
    critic:    minimise  (u - V(s)) ** 2
    I       <- gamma I, or 1 when the episode ends             the discount accumulator

With `n_steps` or `envs` above 1, u is the n-step return and the losses are means over the batch.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from agents.base import Agent
from agents.experience.rollout import PerEnv, Rollout
from agents.formulas import discounts, explained_variance, lambda_returns
from agents.networks.learner import Diagnostics
from agents.settings import A2CSettings


class AdvantageActorCriticAgent(Agent):
    """The chapter's agent. Any of its methods can be replaced by one of your own."""

    settings_class = A2CSettings
    settings: A2CSettings

    def __init__(
        self,
        env: Any,
        actor_kwargs: Mapping[str, Any] | None = None,
        critic_kwargs: Mapping[str, Any] | None = None,
        gamma: float = 0.99,
        **settings: Any,
    ) -> None:
        self.set_up(env, actor_kwargs, critic_kwargs, gamma, **settings)  # spaces, gamma and seed
        self.action_n = self.actions.output_size
        self.discount = 1.0

        # The actor's model gives logits. `actor_net` is that model, and then their softmax.
        actor, critic = self.settings.actor_kwargs, self.settings.critic_kwargs
        self.actor_net = self.build_network(output_size=self.action_n, **actor)
        self.critic_net = self.build_network(output_size=1, **critic)
        self.finish_building()  # whatever a subclass adds

    def build_network(
        self,
        hidden_sizes: Sequence[int],
        output_size: int,
        input_size: int | None = None,
        activation: Any = "relu",
        output_activation: Any = None,
        loss: Any = "mse",
        learning_rate: float = 0.01,
    ) -> keras.Model:
        layers = [keras.Input((input_size or self.observations.flat_size,))]
        for hidden_size in hidden_sizes:
            layers.append(self.seeded_dense(hidden_size, activation))
        layers.append(self.seeded_dense(output_size, output_activation))
        model = keras.Sequential(layers)
        model.compile(optimizer=keras.optimizers.Adam(learning_rate), loss=loss)
        return model

    def decide(self, observation: Any, greedy: bool = False, mask: Any = None) -> Any:
        """Sample an action from pi(. | observation) or, if `greedy`, take the likeliest."""
        x = self.perceive(observation, mask)
        sample = self.choose(x[np.newaxis], None if greedy else self.rng)
        return self.action_for(x, sample)

    def learn(
        self,
        observation: Any,
        action: Any,
        reward: float,
        next_observation: Any,
        done: bool,
        truncated: bool = False,
        next_mask: Any = None,
    ) -> dict[str, float] | None:
        """Remember a step, and update when a batch is whole. The chapter's batch is one step."""
        step = observation, action, reward, next_observation, done, truncated
        batch = self.remember_step(*step, next_mask)
        if batch is None:
            return None
        return self.learn_from(batch)  # this runs `update`

    def update(self, rollout: Rollout) -> Diagnostics:
        x = rollout.observations
        # For a single step this is u = reward + (1 - done) * gamma * V(next_observation).
        next_values = self.value(rollout.next_observations)
        u = lambda_returns(rollout, next_values, self.gamma, self.settings.gae_lambda)
        values = self.value(x)
        td_error = u - values  # computed outside the tape, so no gradient flows through it

        discount = 1.0
        if self.settings.accumulate_discount:  # I at each step, and I for the step after these
            discount, following = discounts(self._discount.read(rollout), rollout.ended, self.gamma)
            self._discount.write(following)

        with tf.GradientTape() as tape, self.training_mode(self.actor_net, self.critic_net):
            pi = self.policy(x)
            actor_loss = -tf.reduce_mean(discount * td_error * pi.log_prob(rollout.actions))
            entropy = tf.reduce_mean(pi.entropy())
            if self.settings.entropy_bonus:
                actor_loss -= self.settings.entropy_bonus * entropy
            critic_loss = self.critic_loss(u, self.value(x))
        self.descend(tape, actor_loss, critic_loss)  # one step of each network's optimiser

        diagnostics = {
            "actor_loss": actor_loss,
            "critic_loss": critic_loss,
            "td_error": tf.reduce_mean(td_error),
            "entropy": entropy,
        }
        if u.shape.num_elements() > 1:
            diagnostics["explained_variance"] = explained_variance(u, values)
        return diagnostics

    @property
    def discount(self) -> float:
        """The accumulator I, as the next update will find it (in the first environment)."""
        return float(self._discount.variable[0])

    @discount.setter
    def discount(self, value: float) -> None:
        self._discount.write(tf.constant([value], tf.float32))

    @property
    def _discount(self) -> PerEnv:
        """Each environment has an accumulator of its own."""
        return self.per_env.get("discount") or self.add_per_env("discount", 1.0)
