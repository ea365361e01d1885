"""Other cars. They keep to their lanes and their distance, and cross a junction one at a time."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from coach.errors import InputError

from ..driving.geometry import FloatArray, IndexArray, PlanePoints, unit
from ..driving.lanes import SPACING, LaneGraph
from ..driving.task import CLEAR_START, KMH, STEP_SECONDS
from .car import LENGTH, Car

CRUISE = 30 / KMH
ACCELERATION = 2.5
BRAKING = 5.0
HORIZON = 20
"""Waypoints that a driver looks ahead."""
PLAN = 55
"""Waypoints that it has decided on: as far as the other side of a junction that it sees."""
COURTESY = 5.0
"""Seconds before the agent's car reaches a free junction at which it gets the right to it."""
IN_THE_WAY = 1.9
"""Metres from a driver's path within which a point of another car blocks it."""
STOP_SHORT = LENGTH / 2 + 1.0
"""Metres from a waiting car's centre to the waypoint that is blocked."""
PLACE_EVERY = 10
"""Waypoints between the places where cars begin."""
SPINE = np.array([-0.4, 0.0, 0.4]) * LENGTH
"""The points along a car that others keep clear of."""


@dataclass(eq=False)
class _Driver:
    route: list[int]
    """Waypoints, from the one just passed."""
    past: float = 0.0
    """Metres beyond that one."""
    speed: float = 0.0


class Vehicles:
    """The other cars. Call `reset` for each episode, and `advance` for each step."""

    positions: PlanePoints
    headings: PlanePoints

    def __init__(self, graph: LaneGraph, count: int) -> None:
        self._graph = graph
        self.count = count
        self._junction_of = number_junctions(graph)[graph.lane_of]

    def reset(self, random: np.random.Generator, player: Car) -> None:
        """Stand the cars at random places, away from the agent's."""
        self._random = random
        self._crossing: dict[int, _Driver] = {}
        """Who has the right to each junction."""
        self._player = _Driver([])
        places = free_places(self._graph, player.position, random)
        self._drivers = [_Driver([place]) for place in places[: self.count].tolist()]
        self._plan_and_locate()

    def obstacles(self) -> PlanePoints:
        """Points of the cars, and of the ways that they are about to take across junctions."""
        spines = self.positions[:, None] + self.headings[:, None] * SPINE
        ways = [
            waypoint
            for junction, driver in self._crossing.items()
            for waypoint in driver.route
            if self._junction_of[waypoint] == junction
        ]
        return np.append(spines, self._graph.points[ways])

    def advance(self, player: Car) -> None:
        """Move every car by one step."""
        routes = np.array([driver.route[:HORIZON] for driver in self._drivers])
        for driver, place in zip(self._drivers, self._stopping_places(routes, player), strict=True):
            safe = stopping_speed(place, driver.past)
            driver.speed = min(driver.speed + ACCELERATION * STEP_SECONDS, CRUISE, safe)
            self._move(driver, player)
        self._plan_and_locate()

    def _stopping_places(self, routes: IndexArray, player: Car) -> list[int]:
        """For each driver, the place on its route that it must be able to stop short of."""
        self._let_through(player)
        blocks = self._first_blocked(routes, *self._cars(player))
        junctions = self._junction_of[routes].tolist()
        return list(map(self._give_way, self._drivers, junctions, blocks))

    def _let_through(self, player: Car) -> None:
        """Give the agent's car its turn at junctions like any other, if it keeps to a lane."""
        graph = self._graph
        costs = np.abs(graph.points - player.position) + np.abs(graph.directions - player.heading)
        here = int(costs.argmin())
        lane = graph.lane_of[here]
        last = graph.last[lane]
        ahead = [graph.first[way] for way in graph.lanes[lane].successors]
        is_near = (last - here) * SPACING < player.speed * COURTESY + 2 * LENGTH
        is_first = not any(here < driver.route[0] <= last for driver in self._drivers)
        waypoints = [here, *ahead] if is_near and is_first else [here]
        self._give_way(self._player, self._junction_of[waypoints].tolist(), HORIZON)

    def _cars(self, player: Car) -> tuple[PlanePoints, PlanePoints]:
        """The centres of all cars, the agent's last, and the three points of each one's spine."""
        centres = np.append(self.positions, player.position)
        return centres, centres[:, None] + np.append(self.headings, player.heading)[:, None] * SPINE

    def _first_blocked(
        self, routes: IndexArray, centres: PlanePoints, spines: PlanePoints
    ) -> list[int]:
        """For each driver, the place on its route of the first waypoint that a spine blocks."""
        offsets = (centres - self.positions[:, None]) / self.headings[:, None]
        drivers, others = np.nonzero((offsets.real > 0) & (np.abs(offsets) < HORIZON * SPACING))
        paths = self._graph.points[routes[drivers]]
        gaps: FloatArray = np.abs(paths[:, :, None] - spines[others, None])
        blocked = np.asarray((gaps < IN_THE_WAY).any(axis=2))
        first = np.full(len(routes), HORIZON)
        np.minimum.at(
            first, drivers, np.where(blocked.any(axis=1), blocked.argmax(axis=1), HORIZON)
        )
        return list(first.tolist())

    def _give_way(self, driver: _Driver, junctions: list[int], blocked: int) -> int:
        """Take the right to the next junction if it is free, or else stop at its mouth."""
        for junction, holder in list(self._crossing.items()):
            if holder is driver and junction not in junctions:
                del self._crossing[junction]
        for place, junction in enumerate(junctions[:blocked]):
            if junction >= 0 and self._crossing.setdefault(junction, driver) is not driver:
                return place - 2  # out of the way of those who turn
        return blocked

    def _move(self, driver: _Driver, player: Car) -> None:
        """Move a car along its route for one step."""
        points = self._graph.points
        route = driver.route
        driver.past += driver.speed * STEP_SECONDS
        while len(route) > 2 and route[0] != route[1]:
            gap = abs(points[route[1]] - points[route[0]])
            if gap > driver.past:
                break
            driver.past -= gap
            route.pop(0)
        if route[0] == route[1]:  # a dead end
            self._begin_again(driver, player)

    def _begin_again(self, driver: _Driver, player: Car) -> None:
        """Stand a car wherever there is the most room."""
        places = free_places(self._graph, player.position)
        room = np.abs(self._graph.points[places, None] - self.positions).min(axis=1)
        if places.size:
            driver.route = [int(places[room.argmax()])]
        driver.past = 0.0
        driver.speed = 0.0

    def _plan_and_locate(self) -> None:
        """Extend every route to `PLAN` waypoints, and update `positions` and `headings`."""
        graph = self._graph
        for driver in self._drivers:
            while len(driver.route) < PLAN:
                driver.route.append(self._onward(driver.route[-1]))
        here, there = np.array([driver.route[:2] for driver in self._drivers]).T
        past = np.array([driver.past for driver in self._drivers])
        self.positions = graph.points[here] + graph.directions[here] * past
        share = (past / SPACING).clip(0, 1)
        blend = graph.directions[here] * (1 - share) + graph.directions[there] * share
        self.headings = np.array(list(map(unit, blend.tolist())))

    def _onward(self, waypoint: int) -> int:
        """The next waypoint, by a random way where there are several. A dead end repeats."""
        graph = self._graph
        lane = graph.lane_of[waypoint]
        if waypoint < graph.last[lane]:
            return waypoint + 1
        ways = graph.lanes[lane].successors
        return int(graph.first[self._random.choice(ways)]) + 1 if ways else waypoint


def stopping_speed(place: int, past: float) -> float:
    """The speed from which a car can stop short of the waypoint at that place on its route."""
    return math.sqrt(2 * BRAKING * max(place * SPACING - past - STOP_SHORT, 0))


def require_room(graph: LaneGraph, starts: IndexArray, count: int) -> None:
    """Refuse more cars than there are places for, wherever among `starts` the agent's car is."""
    room = min(len(free_places(graph, start)) for start in graph.points[starts])
    room = max(room - 2, 0)  # the agent's car starts a little off its waypoint
    if count > room:
        raise InputError(
            f"NumberOfVehicles is {count}, but this town has room for {room}. "
            "Lower it in the settings file."
        )


def free_places(
    graph: LaneGraph, player: complex, shuffle: np.random.Generator | None = None
) -> IndexArray:
    """The waypoints at which cars may begin, away from the agent's."""
    places = _places(graph) if shuffle is None else shuffle.permutation(_places(graph))
    return places[np.abs(graph.points[places] - player) > CLEAR_START]


@functools.lru_cache(maxsize=8)
def _places(graph: LaneGraph) -> IndexArray:
    along = np.arange(len(graph.points)) - graph.first[graph.lane_of]
    to_end = graph.last[graph.lane_of] - np.arange(len(graph.points))
    return np.flatnonzero(
        ~graph.in_junction & (along % PLACE_EVERY == 3) & (to_end >= PLACE_EVERY - 3)
    )


@functools.lru_cache(maxsize=8)
def number_junctions(graph: LaneGraph) -> IndexArray:
    """For each lane, a number shared by the junction lanes that touch each other, or else −1."""
    numbers = np.full(len(graph.lanes), -1)
    inside = np.flatnonzero(graph.in_junction)
    points, lanes = graph.points[inside], graph.lane_of[inside]
    numbers[lanes] = lanes
    for lane in np.unique(lanes).tolist():
        own = points[lanes == lane]
        near = np.flatnonzero(np.abs(points - own[0]) < len(own) * SPACING + IN_THE_WAY)
        touching = np.abs(points[near, None] - own).min(axis=1) < IN_THE_WAY
        numbers[np.isin(numbers, numbers[lanes[near[touching]]])] = numbers[lane]
    return numbers
