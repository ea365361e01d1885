"""The parameter classes, `Preset` and their validation. They need only the standard library."""

from coach.parameters.agents import AgentParameters
from coach.parameters.base import Parameters
from coach.parameters.dagger import DAgger
from coach.parameters.driving import Carla
from coach.parameters.enums import (
    EmbedderComplexity,
    Frameworks,
    InputTypes,
    MiddlewareTypes,
    OutputTypes,
)
from coach.parameters.environments import EnvironmentParameters, GymVectorObservation, NoEnvironment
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
from coach.parameters.general import GeneralParameters
from coach.parameters.off_policy import (
    BC,
    DDDPG,
    DDPG,
    DDQN,
    DFP,
    DQN,
    MMC,
    NAF,
    NEC,
    PAL,
    SAC,
    TD3,
    TQC,
    BootstrappedDQN,
    CategoricalDQN,
    CrossQ,
    DuelingDQN,
    Human,
    NStepQ,
    QuantileRegressionDQN,
    Rainbow,
)
from coach.parameters.offline import CQL, IQL, TD3BC
from coach.parameters.on_policy import A2C, PPG, PPO, TRPO, ActorCritic, ClippedPPO, PolicyGradient
from coach.parameters.preset import Preset
from coach.parameters.q_learning import IQN, PQN
from coach.parameters.teams import QMIX, VDN
from coach.parameters.visualization import VisualizationParameters

__all__ = [
    "A2C",
    "BC",
    "CQL",
    "DDDPG",
    "DDPG",
    "DDQN",
    "DFP",
    "DQN",
    "IQL",
    "IQN",
    "MMC",
    "NAF",
    "NEC",
    "PAL",
    "PPG",
    "PPO",
    "PQN",
    "QMIX",
    "SAC",
    "TD3",
    "TD3BC",
    "TQC",
    "TRPO",
    "VDN",
    "ActorCritic",
    "AdditiveNoiseExploration",
    "AgentParameters",
    "Atari",
    "BootstrappedDQN",
    "BootstrappedDQNExploration",
    "Carla",
    "CategoricalDQN",
    "CategoricalExploration",
    "ClippedPPO",
    "CrossQ",
    "DAgger",
    "Doom",
    "DuelingDQN",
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
    "NStepQ",
    "NoEnvironment",
    "OUExploration",
    "OutputTypes",
    "Parameters",
    "PolicyGradient",
    "Preset",
    "Procgen",
    "QuantileRegressionDQN",
    "Rainbow",
    "VisualizationParameters",
]
