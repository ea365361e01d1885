"""The embedded town: a small driving simulator that needs only NumPy and OpenCV."""

from .env import TownEnv

__all__ = ["TownEnv"]
