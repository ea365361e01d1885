"""A map that a server has loaded: its lanes, the places to start, and its traffic lights."""

import cmath
import functools
import math
from typing import Any

import carla
import numpy as np

from coach.errors import InputError

from ..driving.geometry import IndexArray, PlanePoints, Pose
from ..driving.lanes import LaneGraph
from ..driving.map_lanes import read_lanes, to_heading, to_plane
from ..driving.task import RUN_UP_ROOM
from ..driving.world import Light, StopLines

LONGEST_REACH = 6.0
"""The most metres from the centre of any vehicle to a corner."""
DROP = 0.5
"""Metres above the road at which the car is put down, so that it does not stick in it."""
HEIGHT_SPACING = 2.0
"""Metres between the points at which the road's height is known."""
HEADING_COST = 2.0
"""In finding the lane under a pose, the metres of distance that a radian of error is worth."""
STRIDE = 0.5
FARTHEST_JUNCTION = 20.0
"""The most metres by which a stop line is moved on, to the edge of its junction."""

_COLOURS = {carla.TrafficLightState.Red: Light.RED, carla.TrafficLightState.Yellow: Light.YELLOW}


class ServerLevel:
    """The current map of a `carla.World`. Each part is read when a task first asks for it."""

    def __init__(self, name: str, world: Any) -> None:
        self.name = name
        self._world = world
        self._map = world.get_map()
        self.spawn_points: list[Any] = self._map.get_spawn_points()
        lanes = read_lanes(self._map)
        if not lanes or not self.spawn_points:
            raise InputError(f"The map {self._map.name} has no lane to start on. Choose another.")
        self.graph = LaneGraph(lanes, LONGEST_REACH)

    @functools.cached_property
    def run_up_starts(self) -> list[Any]:
        """The spawn points with enough straight lane ahead for a run-up, or all if none has."""
        straights = self.graph.points[self.graph.straights(RUN_UP_ROOM)]
        with_room = [
            point
            for point in self.spawn_points
            if (np.abs(straights - to_plane(point.location)) < 1).any()
        ]
        return with_room or self.spawn_points

    @functools.cached_property
    def lights(self) -> "ServerLights":
        return ServerLights(self._world)

    def above_road(self, pose: Pose) -> Any:
        """The `carla.Transform` from which a car lands at `pose`, at the road's height there."""
        transforms, positions, headings = self._road_surface
        costs = np.abs(positions - pose.position) + HEADING_COST * np.abs(headings - pose.heading)
        road = transforms[costs.argmin()]
        return carla.Transform(
            carla.Location(pose.position.real, -pose.position.imag, road.location.z + DROP),
            carla.Rotation(road.rotation.pitch, -math.degrees(cmath.phase(pose.heading))),
        )

    @functools.cached_property
    def _road_surface(self) -> tuple[list[Any], PlanePoints, PlanePoints]:
        """Transforms along all lanes, and their positions and headings in the plane.

        The map's own search is in three dimensions, so it would need the height that is sought.
        """
        transforms = [each.transform for each in self._map.generate_waypoints(HEIGHT_SPACING)]
        return transforms, *_in_the_plane(transforms)


class ServerLights:
    """The server's own traffic lights, with a stop line on each lane that one governs."""

    def __init__(self, world: Any) -> None:
        self._world = world
        self._lights = sorted(
            world.get_actors().filter("traffic.traffic_light*"), key=lambda light: light.id
        )
        owners = []
        transforms = []
        for index, light in enumerate(self._lights):
            for waypoint in light.get_stop_waypoints():
                owners.append(index)
                transforms.append(_edge_of_junction(waypoint).transform)
        self._light_of_line = np.array(owners, np.intp)
        self.stop_lines = StopLines(*_in_the_plane(transforms))

    def restart(self) -> None:
        """Put every light at the start of its cycle."""
        self._world.reset_all_traffic_lights()

    def colours(self) -> IndexArray:
        """The `Light` at each stop line, at the last tick."""
        colours = [_COLOURS.get(light.get_state(), Light.GREEN) for light in self._lights]
        return np.array(colours, np.intp)[self._light_of_line]


def _edge_of_junction(waypoint: Any) -> Any:
    """The last waypoint before the junction ahead, where the Leaderboard draws the stop line.

    A light's own waypoint lies in the middle of the area in which cars wait for it.
    """
    edge = waypoint
    for _ in range(round(FARTHEST_JUNCTION / STRIDE)):
        ahead = edge.next(STRIDE)
        if not ahead or ahead[0].is_junction:
            return edge
        edge = ahead[0]
    return waypoint


def _in_the_plane(transforms: list[Any]) -> tuple[PlanePoints, PlanePoints]:
    positions = np.array([to_plane(each.location) for each in transforms], complex)
    return positions, np.array([to_heading(each.rotation) for each in transforms], complex)
