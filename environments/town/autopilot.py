"""A driver that keeps its lane at 30 km/h: straight on where it can, otherwise right."""

import math

import numpy as np
from numpy.typing import NDArray

from ..driving.task import KMH
from .car import ACCELERATION, GRIP, STEERING_LOCK, WHEELBASE, Car, resistance
from .lanes import LaneGraph

CRUISE = 30 / KMH
LOOK_AHEAD = 5
"""Waypoints from the one nearest the car to the one it steers for."""
HEADING_COST = 5.0
"""In choosing a lane, the metres of distance that a radian of misalignment is worth."""
STRAIGHT = math.radians(30)
"""A way across a junction that turns less than this goes straight on."""


class Autopilot:
    """It remembers nothing, so it can say what to do in any state, however the car got there."""

    def __init__(self, graph: LaneGraph) -> None:
        onward = [choose_successor(graph, lane) for lane in range(len(graph.lanes))]
        following = np.arange(1, len(graph.points) + 1)
        for lane, chosen in enumerate(onward):
            dead_end = chosen is None
            following[graph.last[lane]] = graph.last[lane] if dead_end else graph.first[chosen] + 1

        # It drives on every street, but across a junction only by the ways that it chooses.
        used = ~graph.in_junction
        while not used[following[used]].all():
            used[following[used]] = True
        targets = np.flatnonzero(used)
        for _ in range(LOOK_AHEAD):
            targets = following[targets]
        self._points, self._directions = graph.points[used], graph.directions[used]
        self._targets = graph.points[targets]

    def act(self, car: Car) -> NDArray[np.float32]:
        """Throttle and steer. The throttle is never negative, so it needs no brakes."""
        curvature = self._pursue(car)
        steer = -math.atan(curvature * WHEELBASE) / STEERING_LOCK
        # It slows down only for a turn that would take most of the grip, as in a recovery.
        speed = min(CRUISE, math.sqrt(0.8 * GRIP / max(abs(curvature), 1e-6)))
        throttle = (resistance(car.speed) + 2 * (speed - car.speed)) / ACCELERATION
        return np.array([min(max(throttle, 0), 1), min(max(steer, -1), 1)], np.float32)

    def _pursue(self, car: Car) -> float:
        """The curvature of the arc to a point ahead on the best lane (pure pursuit)."""
        costs = np.abs(self._points - car.position)
        costs += HEADING_COST * np.abs(self._directions - car.heading)
        target = (complex(self._targets[costs.argmin()]) - car.rear_axle) / car.heading
        if target.real <= 0:
            return math.copysign(math.tan(STEERING_LOCK) / WHEELBASE, target.imag)
        # From far off, the arc would be too lazy to clear what is in the way.
        return 2 * target.imag / abs(target) / min(abs(target), LOOK_AHEAD + WHEELBASE)


def choose_successor(graph: LaneGraph, lane: int) -> int | None:
    """The lane that goes straight on, or else the one furthest right."""
    ways = sorted(graph.lanes[lane].successors, key=graph.turn)
    straight = [way for way in ways if abs(graph.turn(way)) < STRAIGHT]
    return next(iter(straight or ways), None)
