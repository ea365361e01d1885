"""The driving tasks on a CARLA 0.9.16 server. The `carla` package loads at the first reset."""

from .env import CarlaEnv
from .routes import CarlaWorld
from .servers import find_servers

__all__ = ["CarlaEnv", "CarlaWorld", "find_servers"]
