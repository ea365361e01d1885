"""The agents, and the parts that an agent of your own is made of. This imports TensorFlow."""

from coach.agents.actor_critic import ActorCriticAgent
from coach.agents.agent import Agent
from coach.agents.policy_optimization import PolicyOptimizationAgent
from coach.exploration import Exploration
from coach.networks.heads import Head

__all__ = ["ActorCriticAgent", "Agent", "Exploration", "Head", "PolicyOptimizationAgent"]
