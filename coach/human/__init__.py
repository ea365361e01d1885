"""A person at the keyboard, in place of an agent. No TensorFlow."""

from coach.human.human_agent import HumanAgent

__all__ = ["HumanAgent"]
