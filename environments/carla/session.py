"""A client's hold on a server: its map, its clock, and the episode in progress."""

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
from .ego_vehicle import Episode
from .servers import Server
from .traffic import ServerTraffic
from .world import ServerWorld

VERSION = "0.9.16"
SECONDS_TO_LOAD = 180
SECONDS_TO_SUBSCRIBE = 0.1
SECONDS_TO_CLOSE = 3.0
"""For each call while closing, when the server may be dead."""
LONGEST_REACH = 6.0
"""The most metres from the centre of any vehicle to a corner."""


class Session:
    """Call `open`, then `begin_episode` as often as needed, and always `close`."""

    episode: Episode

    def __init__(self, server: Server, settings: Settings) -> None:
        self._server, self._settings, self._config = server, settings, settings.config
        self._client = carla.Client(*server.address, worker_threads=2)
        self._client.set_timeout(self._config.timeout)
        self._undo = ExitStack()
        """Steps that leave the server as it was found."""

    def open(self) -> None:
        self._check_version()
        world = self._load_level()
        self._take_over(world)
        self._stage = ServerWorld(self._client, world, self._server, self._config.timeout)
        self._undo.callback(self._stage.clear)
        # Undone first: as it ends, the traffic manager aborts the process if its cars are gone.
        self._traffic = ServerTraffic(self._stage, self._config, self._undo)

        road_map = world.get_map()
        self._spawn_points = road_map.get_spawn_points()
        self._graph = LaneGraph(self._driving_lanes(road_map), LONGEST_REACH)
        self._starts = self._with_room_ahead(self._spawn_points) or self._spawn_points
        self._server.say("ready")

    def begin_episode(
        self,
        random: np.random.Generator,
        vehicles: np.random.Generator,
        pedestrians: np.random.Generator,
    ) -> None:
        """Replace all actors, and return when the car stands still and its cameras are on."""
        self._traffic.halt()
        self._stage.clear()
        self._stage.tick()
        starts = [self._starts[index] for index in random.permutation(len(self._starts))]
        self.episode = episode = Episode(self._stage, self._graph, self._settings, starts)
        self._traffic.add_vehicles(self._spawn_points, episode.start, vehicles)
        self._traffic.add_pedestrians(pedestrians)
        episode.settle()

    def close(self) -> None:
        process = self._server.process
        patience = min(SECONDS_TO_CLOSE, self._config.timeout / 5)
        self._client.set_timeout(0.01 if process and process.has_ended else patience)
        with suppress(RuntimeError):  # a dead server has nothing left to restore
            self._undo.close()

    def _check_version(self) -> None:
        """Releases lay their messages out differently, and the client aborts on a wrong one."""
        client, server = self._client.get_client_version(), self._client.get_server_version()
        if client.partition("-")[0] != VERSION:
            raise InputError(f"The carla package is {client}. Run `pip install carla=={VERSION}`.")
        if server.partition("-")[0] != VERSION:
            raise InputError(
                f"The CARLA server at {self._server.address} is version {server}, and the client "
                f"is {VERSION}. They must be the same: run a {VERSION} server."
            )

    def _load_level(self) -> Any:
        level = self._settings.level
        self._client.set_timeout(max(SECONDS_TO_LOAD, self._config.timeout))
        # Loading subscribes to the old world's stream and at once drops it. The client crashes if
        # it drops a stream that is still connecting, so let that one connect first.
        self._client.get_world()
        time.sleep(SECONDS_TO_SUBSCRIBE)
        if is_opendrive(level):
            self._server.say(f"building {level}")
            world = self._client.generate_opendrive_world(read_opendrive(level).text)
        else:
            name = self._find_map(level)
            self._server.say(f"loading {name}")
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

    def _take_over(self, world: Any) -> None:
        """Make the server wait for our ticks. Left so, it would stand still for its next user."""
        self._undo.callback(world.apply_settings, world.get_settings())
        stepped = world.get_settings()
        stepped.synchronous_mode, stepped.fixed_delta_seconds = True, STEP_SECONDS
        stepped.no_rendering_mode = False
        world.apply_settings(stepped)
        if self._config.weather != "Default":
            self._undo.callback(world.set_weather, world.get_weather())
            world.set_weather(getattr(carla.WeatherParameters, self._config.weather))

    def _driving_lanes(self, road_map: Any) -> list[Lane]:
        if not (lanes := read_lanes(road_map)) or not self._spawn_points:
            raise InputError(f"The map {road_map.name} has no lane to start on. Choose another.")
        return lanes

    def _with_room_ahead(self, spawn_points: list[Any]) -> list[Any]:
        straights = self._graph.points[self._graph.straights(RUN_UP_ROOM)]
        return [
            point
            for point in spawn_points
            if (np.abs(straights - to_plane(point.location)) < 1).any()
        ]
