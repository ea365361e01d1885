"""The embedded town: a small driving simulator that needs only NumPy and OpenCV."""

from .env import TownEnv
from .make import make_town
from .town import check_town

__all__ = ["TownEnv", "check_town", "make_town"]
