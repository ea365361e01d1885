"""The driving task on a CARLA 0.9.16 server. The `carla` package loads at the first reset."""

from .env import CarlaEnv
from .servers import find_servers

__all__ = ["CarlaEnv", "find_servers"]
