"""Parameters are plain data, and this package needs only the standard library."""

from coach.parameters.agents import AgentParameters
from coach.parameters.algorithms import (
    A2C,
    BC,
    DDPG,
    PPG,
    PPO,
    ActorCritic,
    ClippedPPO,
    Human,
    PolicyGradient,
)
from coach.parameters.base import Parameters
from coach.parameters.driving import Carla
from coach.parameters.enums import (
    EmbedderComplexity,
    Frameworks,
    InputTypes,
    MiddlewareTypes,
    OutputTypes,
)
from coach.parameters.environments import EnvironmentParameters, GymVectorObservation
from coach.parameters.exploration import (
    AdditiveNoiseExploration,
    BootstrappedDQNExploration,
    CategoricalExploration,
    EGreedyExploration,
    EntropyExploration,
    ExplorationParameters,
    OUExploration,
)
from coach.parameters.games import Atari, Doom, Procgen
from coach.parameters.general import GeneralParameters, VisualizationParameters
from coach.parameters.preset import Preset

__all__ = [
    "A2C",
    "BC",
    "DDPG",
    "PPG",
    "PPO",
    "ActorCritic",
    "AdditiveNoiseExploration",
    "AgentParameters",
    "Atari",
    "BootstrappedDQNExploration",
    "Carla",
    "CategoricalExploration",
    "ClippedPPO",
    "Doom",
    "EGreedyExploration",
    "EmbedderComplexity",
    "EntropyExploration",
    "EnvironmentParameters",
    "ExplorationParameters",
    "Frameworks",
    "GeneralParameters",
    "GymVectorObservation",
    "Human",
    "InputTypes",
    "MiddlewareTypes",
    "OUExploration",
    "OutputTypes",
    "Parameters",
    "PolicyGradient",
    "Preset",
    "Procgen",
    "VisualizationParameters",
]
