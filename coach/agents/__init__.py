"""The agents, and the parts that an agent of your own is made of. This imports TensorFlow."""

from coach.agents.actor_critic import A2CAgent, ActorCriticAgent
from coach.agents.agent import Agent
from coach.agents.ddpg import DDPGAgent, TD3Agent
from coach.agents.dfp import DFPAgent
from coach.agents.distributional import (
    CategoricalDQNAgent,
    QuantileRegressionDQNAgent,
    RainbowAgent,
)
from coach.agents.dqn import BootstrappedDQNAgent, DDQNAgent, DQNAgent
from coach.agents.imitation import BCAgent, ImitationAgent
from coach.agents.monte_carlo import MixedMonteCarloAgent, PALAgent
from coach.agents.n_step_q import NStepQAgent
from coach.agents.naf import NAFAgent
from coach.agents.nec import NECAgent
from coach.agents.policy_gradients import PolicyGradientsAgent
from coach.agents.policy_optimization import PolicyOptimizationAgent
from coach.agents.ppg import PPGAgent
from coach.agents.ppo import ClippedPPOAgent, PPOAgent
from coach.agents.sac import SACAgent
from coach.agents.value_optimization import ValueOptimizationAgent
from coach.exploration import Exploration
from coach.human import HumanAgent
from coach.networks.heads import Head

__all__ = [
    "A2CAgent",
    "ActorCriticAgent",
    "Agent",
    "BCAgent",
    "BootstrappedDQNAgent",
    "CategoricalDQNAgent",
    "ClippedPPOAgent",
    "DDPGAgent",
    "DDQNAgent",
    "DFPAgent",
    "DQNAgent",
    "Exploration",
    "Head",
    "HumanAgent",
    "ImitationAgent",
    "MixedMonteCarloAgent",
    "NAFAgent",
    "NECAgent",
    "NStepQAgent",
    "PALAgent",
    "PPGAgent",
    "PPOAgent",
    "PolicyGradientsAgent",
    "PolicyOptimizationAgent",
    "QuantileRegressionDQNAgent",
    "RainbowAgent",
    "SACAgent",
    "TD3Agent",
    "ValueOptimizationAgent",
]
