"""A connection to a server: its map, its clock, the car and the traffic."""

import time
from contextlib import ExitStack, suppress
from typing import Any

import carla
import numpy as np

from coach.errors import InputError, did_you_mean

from ..driving.opendrive import is_opendrive, read_opendrive
from ..driving.settings import Settings, short_name
from ..driving.task import STEP_SECONDS
from ..driving.world import Conditions, WorldState
from .client import check_versions, connect
from .ego_vehicle import EgoVehicle
from .level import ServerLevel
from .servers import Server
from .traffic import ServerTraffic
from .world import ServerWorld

SECONDS_TO_LOAD = 180
SECONDS_TO_SUBSCRIBE = 0.1
SECONDS_TO_CLOSE = 3.0
"""For each call while closing, when the server may be dead."""


class ServerSession:
    """Call `check_versions`, then `load` and `begin_episode` for each episode, then `close`."""

    level: ServerLevel
    ego: EgoVehicle
    traffic: ServerTraffic

    def __init__(self, server: Server, settings: Settings) -> None:
        self._server = server
        self._settings = settings
        self._config = settings.config
        self._client = connect(server.address, self._config.timeout)
        self._has_level = False
        self._cleanup = ExitStack()
        """Steps that leave the server as it was found."""

    def check_versions(self) -> None:
        """Refuse a server of another release, before anything else is asked of it."""
        client = self._client
        address = self._server.address
        check_versions(client.get_client_version(), client.get_server_version(), address)

    def load(self, name: str) -> ServerLevel:
        """Load a level and make the server synchronous, unless that level is the current one."""
        if self._has_level and self.level.name == name:
            return self.level
        self._has_level = False
        self._cleanup.close()
        world = self._load_level(name)
        self._apply_settings(world)
        self.level = ServerLevel(name, world)
        self._world = ServerWorld(self._client, world, self._server, self._config.timeout)
        self._weather = "Default"
        self._weather_of_map = None
        self.ego = EgoVehicle(self._world, self.level.graph, self._settings)
        self._cleanup.callback(self.ego.destroy)
        self.traffic = ServerTraffic(self._world, self._cleanup)
        self._has_level = True
        self._server.log("ready")
        return self.level

    def begin_episode(
        self,
        starts: list[Any],
        conditions: Conditions,
        vehicle_random: np.random.Generator,
        pedestrian_random: np.random.Generator,
    ) -> None:
        """Move the car to a start, replace the traffic, and wait until the car stands still.

        Args:
            starts: transforms, of which the first free one is taken.
        """
        self._set_weather(conditions.weather)
        self.traffic.destroy()
        self._world.tick()
        position = self.ego.place(starts)
        spawn_points = self.level.spawn_points
        self.traffic.add_vehicles(conditions.vehicles, spawn_points, position, vehicle_random)
        self.traffic.add_pedestrians(conditions.pedestrians, pedestrian_random)
        self.ego.settle()

    def scene(self) -> WorldState:
        """The state at the last tick, and the collisions since the last call."""
        pose, speed = self.ego.motion()
        vehicles, pedestrians = self.traffic.actors_near(self.ego.height())
        colours = self.level.lights.colours()
        return WorldState(pose, speed, vehicles, pedestrians, colours, self.ego.collisions())

    def close(self) -> None:
        """Remove all that was spawned, and restore the server's settings."""
        process = self._server.process
        if process and process.has_ended:
            self._client.set_timeout(0.01)
        else:
            self._client.set_timeout(min(SECONDS_TO_CLOSE, self._config.timeout / 5))
        with suppress(RuntimeError):  # a dead server has nothing left to restore
            self._cleanup.close()

    def _load_level(self, level: str) -> Any:
        self._client.set_timeout(max(SECONDS_TO_LOAD, self._config.timeout))
        # Loading subscribes to the old world's stream and at once drops it. The client crashes if
        # it drops a stream that is still connecting, so let that one connect first.
        world = self._client.get_world()
        time.sleep(SECONDS_TO_SUBSCRIBE)
        if is_opendrive(level):
            self._server.log(f"building {level}")
            world = self._client.generate_opendrive_world(read_opendrive(level).text)
        else:
            name = self._find_map(level)
            # A new server is empty, so it need not load its own map again, which can crash it.
            if not (self._server.process and world.get_map().name.rpartition("/")[2] == name):
                self._server.log(f"loading {name}")
                world = self._client.load_world(name)
        self._client.set_timeout(self._config.timeout)
        return world

    def _find_map(self, level: str) -> str:
        names = sorted(path.rpartition("/")[2] for path in self._client.get_available_maps())
        for name in names:
            if short_name(name).lower() == level.lower():
                return str(name)
        raise InputError(
            f"The CARLA server at {self._server.address} has no map {level!r}."
            f"{did_you_mean(level, names)} It has {', '.join(names)}."
        )

    def _apply_settings(self, world: Any) -> None:
        """Make the server wait for ticks, and render only for cameras. Closing undoes both."""
        self._cleanup.callback(world.apply_settings, world.get_settings())
        settings = world.get_settings()
        settings.synchronous_mode = True
        settings.fixed_delta_seconds = STEP_SECONDS
        settings.no_rendering_mode = not self._settings.cameras
        world.apply_settings(settings)

    def _set_weather(self, name: str) -> None:
        """Set a named weather, or the map's own for `Default`. Closing undoes it."""
        if name == self._weather:
            return
        world = self._world.carla_world
        if self._weather_of_map is None:
            self._weather_of_map = world.get_weather()
            self._cleanup.callback(world.set_weather, self._weather_of_map)
        if name == "Default":
            world.set_weather(self._weather_of_map)
        else:
            world.set_weather(getattr(carla.WeatherParameters, name))
        self._weather = name
