"""The driving task, defined once for every simulator that can serve it."""

from .env import DrivingEnv
from .settings import Settings
from .task import Controls, Telemetry

__all__ = ["Controls", "DrivingEnv", "Settings", "Telemetry"]
