"""A driver that follows a route, and stops at lights and for others, in any simulator."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .geometry import FloatArray, PlanePoints
from .route import Route, RouteProgress, Stop
from .world import Actors, CarSpec, Light, WorldState

CRUISE = 8.0
"""m/s, just within the speed limit."""
CORNERING = 3.0
"""The sideways acceleration that it plans for."""
SLOWING = 2.5
"""The deceleration that it plans for."""
HARD_BRAKING = 4.0
"""It drives on at a yellow light if stopping would take more than this."""
SPEED_GAIN = 3.0
"""The m/s² that it asks for each m/s by which it is too slow."""
CRAWL = 0.3
"""Where it may go no faster than this, it stands and holds the brake."""
HOLD = -0.3
HORIZON = 24
"""Points of the route on which it looks for others."""
BEFORE_LINE = 1.0
BEFORE_BLOCK = 0.5
"""Metres from its front to a stop line, and to a blocked point, once it has stopped."""
CLEAR_OF_VEHICLES = 0.35
CLEAR_OF_PEDESTRIANS = 0.7
"""Metres that it wants between its side and theirs."""
SPINE = np.array([-0.4, 0.0, 0.4])
"""The points that stand for a vehicle, as shares of its length from its centre."""
VEHICLE_FORECAST = np.array([0.7, 1.2])
PEDESTRIAN_FORECAST = np.array([0.0, 1.0, 2.0])
"""The seconds from now at which it expects others to have gone straight on."""


class RouteAutopilot:
    """Steers by pure pursuit. It has no memory, so it can label any state, however reached."""

    def __init__(self, route: Route, car: CarSpec) -> None:
        self._route = route
        self._car = car
        self._limits = _cornering_speeds(route)

    def act(
        self, scene: WorldState, progress: RouteProgress, stops: Sequence[Stop]
    ) -> NDArray[np.float32]:
        """Acceleration and steering, given the stop lines that are still ahead."""
        free = self._free_metres(scene, progress, stops)
        # The last term ends the approach gently, so that the car does not overshoot.
        wanted = min(float(self._limits[progress.index]), math.sqrt(2 * SLOWING * free), free)
        action = self._pedal(scene.speed, wanted), self._steer(scene, progress)
        return np.array([min(max(value, -1.0), 1.0) for value in action], np.float32)

    def safe_speed(
        self, scene: WorldState, progress: RouteProgress, stops: Sequence[Stop]
    ) -> float:
        """The highest speed, in m/s, from which it can stop in time. Infinite on a free road."""
        return math.sqrt(2 * SLOWING * self._free_metres(scene, progress, stops))

    def _free_metres(
        self, scene: WorldState, progress: RouteProgress, stops: Sequence[Stop]
    ) -> float:
        to_light = self._free_of_lights(scene, progress, stops)
        return max(min(to_light, self._free_of_others(scene, progress)), 0.0)

    def _steer(self, scene: WorldState, progress: RouteProgress) -> float:
        car = self._car
        position, heading = scene.car
        ahead = 2.0 + 0.25 * max(scene.speed, 0.0) + min(progress.distance, 3.0)
        point = self._route.pose_at(progress.along + ahead).position
        target = (point - position) / heading + car.wheelbase / 2
        curvature = pursue(target, math.tan(car.steering_lock) / car.wheelbase, 2 * ahead)
        return -math.atan(curvature * car.wheelbase) / car.steering_lock

    def _pedal(self, speed: float, wanted: float) -> float:
        car = self._car
        push = SPEED_GAIN * (wanted - speed) + car.drag * speed
        if wanted < CRAWL:
            return min(push / car.braking, HOLD)
        return push / (car.acceleration if push > 0 else car.braking)

    def _free_of_lights(
        self, scene: WorldState, progress: RouteProgress, stops: Sequence[Stop]
    ) -> float:
        """The metres that it may drive before it must stand at a light."""
        for stop in stops:
            to_line = stop.along - progress.along
            light = scene.lights[stop.line]
            can_stop = scene.speed**2 <= 2 * HARD_BRAKING * max(to_line - BEFORE_LINE, 0.0)
            if light == Light.RED or (light == Light.YELLOW and can_stop):
                return to_line - self._car.length / 2 - BEFORE_LINE
        return math.inf

    def _free_of_others(self, scene: WorldState, progress: RouteProgress) -> float:
        """The metres that it may drive before it must stand for a vehicle or a pedestrian."""
        route = self._route
        position, heading = scene.car
        ahead = slice(progress.index + 1, progress.index + 1 + HORIZON)
        path = route.points[ahead]
        blocked = np.zeros(len(path), bool)
        if vehicles := scene.vehicles.within(HORIZON + 10, position):
            spines = vehicles.sizes.real[:, None] * SPINE
            blocked |= self._blocks(path, vehicles, spines, CLEAR_OF_VEHICLES)
            # Only in a junction do others cross its way. Those behind it must give way themselves.
            if route.in_junction[ahead].any():
                is_ahead = ((vehicles.positions - position) / heading).real > 0
                travel = (vehicles.speeds * is_ahead)[:, None] * VEHICLE_FORECAST
                crossed = self._blocks(path, vehicles, travel, CLEAR_OF_VEHICLES)
                blocked |= crossed & route.in_junction[ahead]
        if pedestrians := scene.pedestrians.within(HORIZON + 5, position):
            travel = pedestrians.speeds[:, None] * PEDESTRIAN_FORECAST
            blocked |= self._blocks(path, pedestrians, travel, CLEAR_OF_PEDESTRIANS)
        if not blocked.any():
            return math.inf
        to_block = (ahead.start + int(blocked.argmax())) * route.spacing - progress.along
        return to_block - self._car.length / 2 - BEFORE_BLOCK

    def _blocks(
        self, path: PlanePoints, actors: Actors, ahead: FloatArray, clearance: float
    ) -> NDArray[np.bool_]:
        """Which points of the path are too near the points `ahead` [actor, N] of the actors."""
        points = actors.positions[:, None] + actors.headings[:, None] * ahead
        reach = (self._car.width + actors.sizes.imag[:, None]) / 2 + clearance
        return np.asarray((np.abs(path[:, None, None] - points) < reach).any(axis=(1, 2)))


def pursue(target: complex, tightest: float, reach: float) -> float:
    """The curvature of the arc to a point, given as `ahead + 1j * left` of the rear axle.

    Args:
        tightest: the curvature at full lock, with which it turns to a point behind.
        reach: a point that is further counts as this near. From far off, the arc would be too
            wide to clear what is in the way.
    """
    if target.real <= 0:
        return math.copysign(tightest, target.imag)
    return 2 * target.imag / abs(target) / min(abs(target), reach)


def _cornering_speeds(route: Route) -> FloatArray:
    """At each point, the speed from which it can slow down for every bend ahead."""
    index = np.arange(len(route.points))
    before, after = (route.directions.take(index + shift, mode="clip") for shift in (-2, 2))
    curvatures = np.abs(after - before) / (4 * route.spacing)
    squares = np.minimum(CRUISE**2, CORNERING / np.maximum(curvatures, 1e-6))
    # v² may exceed that of a later point by what slowing at half of SLOWING takes off on the way.
    gains = SLOWING * index * route.spacing
    return np.asarray(np.sqrt(np.minimum.accumulate((squares + gains)[::-1])[::-1] - gains))
