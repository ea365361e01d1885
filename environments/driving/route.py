"""A route: a line from a start to a goal, with a command at each point, and a car's place on it."""

import cmath
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from .geometry import IndexArray, PlanePoints, Pose, directions, length_along, resample
from .lanes import SPACING, LaneGraph
from .world import StopLines

MOST_POINTS_A_STEP = 5
"""Points that a car can pass in one step. More would let it skip a loop of the route."""
ON_THE_LINE = 1.7
"""Metres to either side of a stop line's middle within which a route crosses that line."""


class Command(IntEnum):
    """What to do at the next junction. On a street, left and right mean a change of lane."""

    FOLLOW = 0
    LEFT = 1
    RIGHT = 2
    STRAIGHT = 3


class Stop(NamedTuple):
    """A stop line that a route crosses."""

    along: float
    """Metres from the route's start."""
    line: int
    """Its index in the level's `StopLines`."""


class Route:
    """Points in equal steps of at most a metre, from the start to the goal.

    Args:
        graph: the lanes that it follows.
        line: the points to pass, at any spacing.
        waypoints: the waypoint of `graph` that each of those belongs to.
        commands: the `Command` from each of those on.
        turns: the number of junctions at which it goes left or right.
    """

    def __init__(
        self,
        graph: LaneGraph,
        line: PlanePoints,
        waypoints: IndexArray,
        commands: IndexArray,
        turns: int,
    ) -> None:
        given = length_along(line)
        self.length = float(given[-1])
        self.points = resample(line, SPACING)
        self.directions = directions(self.points)
        self.spacing = self.length / (len(self.points) - 1)
        stations = np.arange(len(self.points)) * self.spacing
        sources = np.searchsorted(given, stations, side="right") - 1
        self.commands: IndexArray = commands[sources]
        self.in_junction = graph.in_junction[waypoints[sources]]
        self.half_widths = graph.half_widths[waypoints[sources]]
        self.turns = turns

    def pose_at(self, along: float) -> Pose:
        """The pose that many metres from the start. Beyond either end, it runs straight on."""
        index = min(max(int(along / self.spacing), 0), len(self.points) - 1)
        direction = complex(self.directions[index])
        beyond = along - index * self.spacing
        return Pose(complex(self.points[index]) + beyond * direction, direction)

    def stops(self, stop_lines: StopLines) -> list[Stop]:
        """The stop lines that the route crosses, in the order in which it does."""
        stops = []
        for line, (position, heading) in enumerate(zip(*stop_lines, strict=True)):
            seen = (self.points - position) / heading
            crosses = (seen.real[:-1] <= 0) & (seen.real[1:] > 0)
            crosses &= np.abs(seen.imag[:-1]) < ON_THE_LINE
            crosses &= (self.directions[:-1] / heading).real > 0.7
            for index in np.flatnonzero(crosses).tolist():
                stops.append(Stop(index * self.spacing - float(seen.real[index]), line))
        return sorted(stops)


class RouteProgress:
    """Follows a car along a route, by the points that it has passed, as the Leaderboard does."""

    def __init__(self, route: Route) -> None:
        self.route = route
        self.index = 0
        """Of the last point that the car has passed."""
        self.along = 0.0
        """Metres from the start to the car's centre."""
        self.completed = 0.0
        """The most metres of the route that the car has ever had behind it."""
        self.offset = 0.0
        """Metres to the left of the route."""
        self.heading_error = 0.0
        """Radians to the left of the route's direction."""
        self.distance = 0.0
        """Metres from the part of the route that the car has reached."""
        self._points: list[complex] = route.points.tolist()
        self._directions: list[complex] = route.directions.tolist()

    @property
    def command(self) -> int:
        return int(self.route.commands[self.index])

    def update(self, car: Pose) -> float:
        """Move to where the car is now, and return the metres that it has newly completed."""
        last = min(self.index + MOST_POINTS_A_STEP, len(self._points) - 1)
        while self.index < last and self._seen_from(self.index + 1, car).real >= 0:
            self.index += 1
        seen = self._seen_from(self.index, car)
        spacing = self.route.spacing
        beyond = min(max(seen.real, 0.0), spacing)
        self.along = min(self.index * spacing + beyond, self.route.length)
        self.offset = seen.imag
        self.heading_error = cmath.phase(car.heading / self._directions[self.index])
        self.distance = abs(seen - beyond)
        gained = max(self.along - self.completed, 0.0)
        self.completed += gained
        return gained

    def _seen_from(self, index: int, car: Pose) -> complex:
        return (car.position - self._points[index]) / self._directions[index]
