"""A driver that keeps its lane at 30 km/h: straight on where it can, otherwise right."""

import math

import numpy as np
from numpy.typing import NDArray

from ..driving.autopilot import pursue
from ..driving.geometry import FloatArray, IndexArray, PlanePoints
from ..driving.lanes import SPACING, STRAIGHT, LaneGraph
from ..driving.task import KMH
from .car import ACCELERATION, DRAG, GRIP, STEERING_LOCK, WHEELBASE, Car, resistance

CRUISE = 30 / KMH
LOOK_AHEAD = 5
"""Waypoints from the one nearest the car to the one it steers for."""
HEADING_COST = 5.0
"""In choosing a lane, the metres of distance that a radian of misalignment is worth."""
HORIZON = 45
"""Waypoints that it looks ahead for tight turns and for other cars."""
CORNERING = 6.0
"""The sideways acceleration that it plans for."""
KEEP_BACK = 5.0
"""Metres from its centre to a blocked waypoint, when it has stopped."""
IN_THE_WAY = 2.2


class TownAutopilot:
    """Steers by pure pursuit. It has no memory, so it can label any state, however reached."""

    def __init__(self, graph: LaneGraph) -> None:
        goes_on = graph.avoids_dead_ends()
        following = np.arange(1, len(graph.points) + 1)  # the next waypoint from each
        for lane, last in enumerate(graph.last):
            chosen = choose_successor(graph, lane, goes_on)
            following[last] = last if chosen is None else graph.first[chosen] + 1

        # It drives on every street, but across a junction only by the ways that it chooses.
        used = ~graph.in_junction
        while not used[following[used]].all():
            used[following[used]] = True
        self._graph = graph
        self._following = following
        self._used = np.flatnonzero(used)
        self._points = graph.points[used]
        self._directions = graph.directions[used]
        self._limits = _speed_limits(graph, following)

    def act(self, car: Car, obstacles: PlanePoints | None = None) -> NDArray[np.float32]:
        """Throttle and steer. It coasts to slow down, and brakes only for `obstacles`."""
        costs = np.abs(self._points - car.position)
        costs += HEADING_COST * np.abs(self._directions - car.heading)
        here = self._used[costs.argmin()]
        target = (complex(self._path(here, LOOK_AHEAD)[-1]) - car.rear_axle) / car.heading
        curvature = pursue(target, math.tan(STEERING_LOCK) / WHEELBASE, LOOK_AHEAD + WHEELBASE)
        steer = -math.atan(curvature * WHEELBASE) / STEERING_LOCK
        # It slows down only for a turn that would take most of the grip, as in a recovery.
        speed = min(self._limits[here], math.sqrt(0.8 * GRIP / max(abs(curvature), 1e-6)))
        safe = math.inf if obstacles is None else self._safe_speed(here, obstacles)
        throttle = (resistance(car.speed) + 2 * (min(speed, safe) - car.speed)) / ACCELERATION
        least = -1 if car.speed > safe else 0
        return np.array([min(max(throttle, least), 1), min(max(steer, -1), 1)], np.float32)

    def _path(self, waypoint: int, count: int) -> PlanePoints:
        """The points that follow a waypoint."""
        path = []
        for _ in range(count):
            waypoint = self._following[waypoint]
            path.append(waypoint)
        return self._graph.points[path]

    def _safe_speed(self, here: int, obstacles: PlanePoints) -> float:
        """The speed from which it can coast to a stop before the first obstacle on its path."""
        blocked = np.abs(self._path(here, HORIZON)[:, None] - obstacles).min(axis=1) < IN_THE_WAY
        if not blocked.any():
            return math.inf
        return DRAG * max(int(blocked.argmax()) * SPACING - KEEP_BACK, 0)


def _speed_limits(graph: LaneGraph, following: IndexArray) -> FloatArray:
    """At each waypoint, the speed from which it can coast into every turn and dead end ahead."""
    later = following[following[following]]
    turns = np.abs(graph.directions[later] - graph.directions)
    radii = np.abs(graph.points[later] - graph.points) / np.maximum(turns, 1e-6)
    limits = np.minimum(CRUISE, np.sqrt(CORNERING * radii))
    for _ in range(HORIZON):
        limits = np.minimum(limits, limits[following] + DRAG * SPACING)
    return np.asarray(limits)


def choose_successor(graph: LaneGraph, lane: int, goes_on: list[bool]) -> int | None:
    """The next lane: straight on, or else furthest right, and into a dead end only if it must."""
    ways = sorted(graph.lanes[lane].successors, key=graph.turn)
    ways = [way for way in ways if goes_on[way]] or ways
    for way in ways:
        if abs(graph.turn(way)) < STRAIGHT:
            return way
    return ways[0] if ways else None
