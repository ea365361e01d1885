"""The agents, and the parts that an agent of your own is made of. This imports TensorFlow."""

from coach.agents.agent import Agent
from coach.agents.off_policy.crossq import CrossQAgent
from coach.agents.off_policy.ddpg import DDPGAgent
from coach.agents.off_policy.dfp import DFPAgent
from coach.agents.off_policy.discrete_sac import DiscreteSACAgent
from coach.agents.off_policy.distributional import CategoricalDQNAgent, QuantileRegressionDQNAgent
from coach.agents.off_policy.dqn import DDQNAgent, DQNAgent
from coach.agents.off_policy.iqn import IQNAgent
from coach.agents.off_policy.monte_carlo import MixedMonteCarloAgent, PALAgent
from coach.agents.off_policy.naf import NAFAgent
from coach.agents.off_policy.nec import NECAgent
from coach.agents.off_policy.sac import SACAgent
from coach.agents.off_policy.td3 import TD3Agent
from coach.agents.off_policy.tqc import TQCAgent
from coach.agents.offline.cql import CQLAgent
from coach.agents.offline.dagger import DAggerAgent
from coach.agents.offline.imitation import BCAgent, ImitationAgent
from coach.agents.offline.iql import IQLAgent
from coach.agents.offline.td3_bc import TD3BCAgent
from coach.agents.on_policy.actor_critic import A2CAgent, ActorCriticAgent
from coach.agents.on_policy.n_step_q import NStepQAgent
from coach.agents.on_policy.policy_optimization import PolicyOptimizationAgent
from coach.agents.on_policy.ppg import PPGAgent
from coach.agents.on_policy.ppo import PPOAgent
from coach.agents.on_policy.pqn import PQNAgent
from coach.agents.on_policy.reinforce import PolicyGradientsAgent
from coach.agents.on_policy.trpo import TRPOAgent
from coach.agents.parts.action_transforms import ActionTransform
from coach.agents.teams.mappo import MAPPOAgent
from coach.agents.teams.qmix import QMIXAgent
from coach.agents.teams.vdn import VDNAgent
from coach.agents.value_optimization import ValueOptimizationAgent
from coach.exploration import Exploration
from coach.human import HumanAgent
from coach.learning.learner import Learner
from coach.learning.optimizer import Optimizer
from coach.learning.target_network import TargetNetwork
from coach.networks.heads import Head

# These are an algorithm with some of its options turned on, which their parameter classes do.
BootstrappedDQNAgent = DQNAgent
ClippedPPOAgent = PPOAgent
RainbowAgent = CategoricalDQNAgent

__all__ = [
    "A2CAgent",
    "ActionTransform",
    "ActorCriticAgent",
    "Agent",
    "BCAgent",
    "BootstrappedDQNAgent",
    "CQLAgent",
    "CategoricalDQNAgent",
    "ClippedPPOAgent",
    "CrossQAgent",
    "DAggerAgent",
    "DDPGAgent",
    "DDQNAgent",
    "DFPAgent",
    "DQNAgent",
    "DiscreteSACAgent",
    "Exploration",
    "Head",
    "HumanAgent",
    "IQLAgent",
    "IQNAgent",
    "ImitationAgent",
    "Learner",
    "MAPPOAgent",
    "MixedMonteCarloAgent",
    "NAFAgent",
    "NECAgent",
    "NStepQAgent",
    "Optimizer",
    "PALAgent",
    "PPGAgent",
    "PPOAgent",
    "PQNAgent",
    "PolicyGradientsAgent",
    "PolicyOptimizationAgent",
    "QMIXAgent",
    "QuantileRegressionDQNAgent",
    "RainbowAgent",
    "SACAgent",
    "TD3Agent",
    "TD3BCAgent",
    "TQCAgent",
    "TRPOAgent",
    "TargetNetwork",
    "VDNAgent",
    "ValueOptimizationAgent",
]
