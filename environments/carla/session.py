"""A connection to a server: its map, its clock, the car and the traffic."""

import time
from contextlib import ExitStack, suppress
from typing import Any

import carla
import numpy as np

from coach.errors import InputError, did_you_mean

from ..driving.lanes import Lane, LaneGraph
from ..driving.map_lanes import read_lanes, to_plane
from ..driving.opendrive import is_opendrive, read_opendrive
from ..driving.settings import Settings, short_name
from ..driving.task import RUN_UP_ROOM, STEP_SECONDS
from .client import check_versions, connect
from .ego_vehicle import EgoVehicle
from .servers import Server
from .traffic import ServerTraffic
from .world import ServerWorld

SECONDS_TO_LOAD = 180
SECONDS_TO_SUBSCRIBE = 0.1
SECONDS_TO_CLOSE = 3.0
"""For each call while closing, when the server may be dead."""
LONGEST_REACH = 6.0
"""The most metres from the centre of any vehicle to a corner."""


class ServerSession:
    """Call `open`, then `begin_episode` as often as needed, and always `close`."""

    ego: EgoVehicle

    def __init__(self, server: Server, settings: Settings) -> None:
        self._server = server
        self._settings = settings
        self._config = settings.config
        self._client = connect(server.address, self._config.timeout)
        self._cleanup = ExitStack()
        """Steps that leave the server as it was found."""

    def open(self) -> None:
        """Load the level, make the server synchronous, and read its lanes and spawn points."""
        client = self._client
        address = self._server.address
        check_versions(client.get_client_version(), client.get_server_version(), address)
        world = self._load_level()
        self._apply_settings(world)

        road_map = world.get_map()
        self._spawn_points = road_map.get_spawn_points()
        self._graph = LaneGraph(self._driving_lanes(road_map), LONGEST_REACH)
        self._starts = self._with_room_ahead(self._spawn_points) or self._spawn_points

        self._world = ServerWorld(client, world, self._server, self._config.timeout)
        self.ego = EgoVehicle(self._world, self._graph, self._settings)
        self._cleanup.callback(self.ego.destroy)
        self._traffic = ServerTraffic(self._world, self._config, self._cleanup)
        self._server.log("ready")

    def begin_episode(
        self,
        start_random: np.random.Generator,
        vehicle_random: np.random.Generator,
        pedestrian_random: np.random.Generator,
    ) -> None:
        """Move the car to a start, replace the traffic, and wait until the car stands still."""
        self._traffic.destroy()
        self._world.tick()
        starts = [self._starts[index] for index in start_random.permutation(len(self._starts))]
        position = self.ego.place(starts)
        self._traffic.add_vehicles(self._spawn_points, position, vehicle_random)
        self._traffic.add_pedestrians(pedestrian_random)
        self.ego.settle()

    def close(self) -> None:
        """Remove all that was spawned, and restore the server's settings."""
        process = self._server.process
        if process and process.has_ended:
            self._client.set_timeout(0.01)
        else:
            self._client.set_timeout(min(SECONDS_TO_CLOSE, self._config.timeout / 5))
        with suppress(RuntimeError):  # a dead server has nothing left to restore
            self._cleanup.close()

    def _load_level(self) -> Any:
        level = self._settings.level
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
        """Set the weather, and make the server wait for ticks. Closing undoes both."""
        self._cleanup.callback(world.apply_settings, world.get_settings())
        settings = world.get_settings()
        settings.synchronous_mode = True
        settings.fixed_delta_seconds = STEP_SECONDS
        settings.no_rendering_mode = False
        world.apply_settings(settings)
        if self._config.weather != "Default":
            self._cleanup.callback(world.set_weather, world.get_weather())
            world.set_weather(getattr(carla.WeatherParameters, self._config.weather))

    def _driving_lanes(self, road_map: Any) -> list[Lane]:
        lanes = read_lanes(road_map)
        if not lanes or not self._spawn_points:
            raise InputError(f"The map {road_map.name} has no lane to start on. Choose another.")
        return lanes

    def _with_room_ahead(self, spawn_points: list[Any]) -> list[Any]:
        """The spawn points with enough straight lane ahead for the run-up."""
        straights = self._graph.points[self._graph.straights(RUN_UP_ROOM)]
        return [
            point
            for point in spawn_points
            if (np.abs(straights - to_plane(point.location)) < 1).any()
        ]
