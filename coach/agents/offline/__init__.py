"""Agents that learn from a dataset, without an environment."""
