"""Every agent's hyper-parameters, with their defaults and valid ranges.

They are kept apart from the agents so that commands can list and check them without TensorFlow.
"""

from agents.settings.checked import Checked, Count, Fraction, Natural, NonNegative, Positive
from agents.settings.common import (
    NO_NETWORKS,
    Critic,
    EpsilonSettings,
    Network,
    Settings,
    Sizes,
    StepSettings,
)
from agents.settings.off_policy import DDPGSettings, DQNSettings, ReplaySettings, SACSettings
from agents.settings.policy_gradients import (
    A2CSettings,
    A3CSettings,
    ActorCriticSettings,
    NaturalSettings,
    PPOSettings,
    ReinforceSettings,
    SurrogateSettings,
    TRPOSettings,
)
from agents.settings.tabular import DynaSettings, QTableSettings, TableSettings

__all__ = [
    "NO_NETWORKS",
    "A2CSettings",
    "A3CSettings",
    "ActorCriticSettings",
    "Checked",
    "Count",
    "Critic",
    "DDPGSettings",
    "DQNSettings",
    "DynaSettings",
    "EpsilonSettings",
    "Fraction",
    "Natural",
    "NaturalSettings",
    "Network",
    "NonNegative",
    "PPOSettings",
    "Positive",
    "QTableSettings",
    "ReinforceSettings",
    "ReplaySettings",
    "SACSettings",
    "Settings",
    "Sizes",
    "StepSettings",
    "SurrogateSettings",
    "TRPOSettings",
    "TableSettings",
]
