"""Agents that train on the state of a whole game, and act on one agent's observation."""
