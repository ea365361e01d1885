"""Agents that learn from their newest steps, once."""
