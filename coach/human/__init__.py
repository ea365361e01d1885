"""A person at the keyboard, in place of an agent. No TensorFlow."""

from coach.human.agent import HumanAgent

__all__ = ["HumanAgent"]
