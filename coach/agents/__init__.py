"""The agents, and the parts that an agent of your own is made of. This imports TensorFlow."""

from coach.agents.actor_critic import A2CAgent, ActorCriticAgent
from coach.agents.agent import Agent
from coach.agents.policy_gradients import PolicyGradientsAgent
from coach.agents.policy_optimization import PolicyOptimizationAgent
from coach.agents.ppg import PPGAgent
from coach.agents.ppo import ClippedPPOAgent, PPOAgent
from coach.exploration import Exploration
from coach.networks.heads import Head

__all__ = [
    "A2CAgent",
    "ActorCriticAgent",
    "Agent",
    "ClippedPPOAgent",
    "Exploration",
    "Head",
    "PPGAgent",
    "PPOAgent",
    "PolicyGradientsAgent",
    "PolicyOptimizationAgent",
]
