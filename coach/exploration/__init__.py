"""Exploration policies: from a network's outputs to actions, in NumPy."""

from coach.exploration.policies import POLICIES, Exploration

__all__ = ["POLICIES", "Exploration"]
