"""A CARLA server as the simulator of the task of routes."""

import gymnasium
import numpy as np

from ..driving import Controls, Settings
from ..driving.geometry import Pose
from ..driving.task import Image
from ..driving.world import CarSpec, Conditions, Level, WorldState
from .link import ServerLink
from .servers import LaunchedServers, RunningServers


class CarlaWorld:
    """The `World` of server number `index` of `servers`, with CARLA's own lights and traffic.

    It connects at the first `load`. When the server fails, it closes and raises `RunError`; a
    `load` after that connects, or starts a server, anew.
    """

    car: CarSpec

    def __init__(
        self, settings: Settings, servers: RunningServers | LaunchedServers, index: int = 0
    ) -> None:
        self._link = ServerLink(servers, index, settings)

    def load(self, level: str) -> Level:
        with self._link.session() as session:
            loaded = session.load(level)
            return Level(loaded.graph, loaded.lights.stop_lines)

    def begin(
        self,
        start: Pose,
        conditions: Conditions,
        vehicle_random: np.random.Generator,
        pedestrian_random: np.random.Generator,
    ) -> WorldState:
        with self._link.session() as session:
            session.level.lights.restart()
            session.traffic.let_pedestrians_cross()
            starts = [session.level.above_road(start)]
            session.begin_episode(starts, conditions, vehicle_random, pedestrian_random)
            self.car = session.ego.spec()
            return session.scene()

    def step(self, controls: Controls) -> WorldState:
        if not self._link.is_open:
            raise gymnasium.error.ResetNeeded("Call reset() first: there is no server yet.")
        with self._link.session() as session:
            session.ego.drive(controls)
            return session.scene()

    def look(self) -> dict[str, Image]:
        with self._link.session() as session:
            return session.ego.images()

    def close(self) -> None:
        self._link.close()
