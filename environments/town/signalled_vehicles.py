"""Other cars that obey traffic lights, and stop for pedestrians in the street."""

import numpy as np

from ..driving.geometry import FloatArray, IndexArray, PlanePoints
from ..driving.lanes import LaneGraph
from ..driving.task import STEP_SECONDS
from ..driving.world import Light
from .car import Car
from .crossing_pedestrians import CrossingPedestrians
from .lights import TrafficLights
from .vehicles import Vehicles, stopping_speed

MOVING = 0.5
"""m/s."""
LATE_BRAKING = 1.5
"""A driver stops at a yellow light unless it is more than this many m/s too fast for that."""
PEDESTRIAN_WAY = np.array([0.0, 1.5, 3.0])
"""Metres ahead of a pedestrian that drivers keep clear of."""
STUCK_SECONDS = 60.0
"""A car that has stood this long begins again elsewhere, so that no jam lasts for ever."""


class SignalledVehicles(Vehicles):
    """The other cars of one episode. At junctions they go by the lights, and not one at a time."""

    def __init__(
        self,
        graph: LaneGraph,
        count: int,
        lights: TrafficLights,
        pedestrians: CrossingPedestrians | None,
    ) -> None:
        super().__init__(graph, count)
        self._lights = lights
        self._pedestrians = pedestrians
        self._line_at = np.full(len(graph.points), -1)
        """The stop line at each waypoint, or else −1."""
        self._line_at[lights.signals.waypoints] = np.arange(len(lights.signals.waypoints))

    def reset(self, random: np.random.Generator, player: Car) -> None:
        super().reset(random, player)
        self.speeds: FloatArray = np.zeros(len(self._drivers))
        self._seconds_stood = np.zeros(len(self._drivers))

    def advance(self, player: Car) -> None:
        super().advance(player)
        self.speeds = np.array([driver.speed for driver in self._drivers])
        self._seconds_stood = (self._seconds_stood + STEP_SECONDS) * (self.speeds < MOVING)
        if self._seconds_stood.max() > STUCK_SECONDS:
            stuck = int(self._seconds_stood.argmax())
            self._seconds_stood[stuck] = 0.0
            self._begin_again(self._drivers[stuck], player)
            self._plan_and_locate()

    def busy_junctions(self) -> IndexArray:
        """The numbers of the junctions that cars are moving across."""
        return self._junction_of[[each.route[0] for each in self._drivers if each.speed > MOVING]]

    def _stopping_places(self, routes: IndexArray, player: Car) -> list[int]:
        places = self._first_blocked(routes, *self._in_the_street(player))
        lights = np.append(self._lights.states, Light.GREEN)[self._line_at[routes[:, 1:]]]
        for index, before in np.argwhere(lights != Light.GREEN).tolist():
            driver = self._drivers[index]
            can_stop = driver.speed <= stopping_speed(before + 1, driver.past) + LATE_BRAKING
            if can_stop or lights[index, before] == Light.RED:
                places[index] = min(places[index], before + 1)
        return places

    def _in_the_street(self, player: Car) -> tuple[PlanePoints, PlanePoints]:
        """The centres of the cars and of those who cross, and three points for each."""
        centres, spines = self._cars(player)
        pedestrians = self._pedestrians
        if not pedestrians or not pedestrians.crossing:
            return centres, spines
        crossing = list(pedestrians.crossing)
        positions = pedestrians.positions[crossing]
        ways = positions[:, None] + pedestrians.headings[crossing, None] * PEDESTRIAN_WAY
        return np.concatenate([centres, positions]), np.concatenate([spines, ways])
