"""Keyboard control of an environment. Nothing here imports TensorFlow."""

from coach.human.human_agent import HumanAgent

__all__ = ["HumanAgent"]
