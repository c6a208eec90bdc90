"""Policy-gradient agents in Keras, and those that the notes set beside them. One to a file.

Classes load on first use, so `agents.settings` and `agents.errors` cost no TensorFlow import.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from agents.errors import DivergedError, InputError

if TYPE_CHECKING:
    from agents.a2c import AdvantageActorCriticAgent
    from agents.a3c import A3CAgent
    from agents.actor_critic import ActorCriticAgent
    from agents.base import Agent
    from agents.npg import NaturalPolicyGradientAgent
    from agents.off_policy.ddpg import DDPGAgent
    from agents.off_policy.dqn import DQNAgent
    from agents.off_policy.sac import SACAgent
    from agents.ppo import PPOAgent
    from agents.reinforce import ReinforceAgent
    from agents.storage.loading import load
    from agents.tabular.dyna import DynaQAgent
    from agents.tabular.q_learning import QLearningAgent
    from agents.tabular.sarsa import SarsaAgent
    from agents.tabular.td import TDAgent
    from agents.trpo import TRPOAgent

_MODULES = {
    "ReinforceAgent": "reinforce",
    "ActorCriticAgent": "actor_critic",
    "AdvantageActorCriticAgent": "a2c",
    "A3CAgent": "a3c",
    "PPOAgent": "ppo",
    "NaturalPolicyGradientAgent": "npg",
    "TRPOAgent": "trpo",
    "DQNAgent": "off_policy.dqn",
    "DDPGAgent": "off_policy.ddpg",
    "SACAgent": "off_policy.sac",
    "TDAgent": "tabular.td",
    "SarsaAgent": "tabular.sarsa",
    "QLearningAgent": "tabular.q_learning",
    "DynaQAgent": "tabular.dyna",
    "Agent": "base",
    "load": "storage.loading",
}

__all__ = [
    "A3CAgent",
    "ActorCriticAgent",
    "AdvantageActorCriticAgent",
    "Agent",
    "DDPGAgent",
    "DQNAgent",
    "DivergedError",
    "DynaQAgent",
    "InputError",
    "NaturalPolicyGradientAgent",
    "PPOAgent",
    "QLearningAgent",
    "ReinforceAgent",
    "SACAgent",
    "SarsaAgent",
    "TDAgent",
    "TRPOAgent",
    "load",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'agents' has no attribute {name!r}")
    return getattr(import_module(f"agents.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
