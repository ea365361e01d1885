"""Pedestrians who now and then cross the street."""

from dataclasses import dataclass

import numpy as np

from ..driving.geometry import FloatArray, unit
from ..driving.task import STEP_SECONDS
from ..driving.world import Actors
from .car import LENGTH
from .pedestrians import FROM_ROAD, KEEP_RIGHT, Pedestrians
from .town import Town

SECONDS_BETWEEN_TRIES = 50.0
"""The mean time after which a pedestrian looks for a chance to cross."""
WIDEST = 24.0
"""The most metres from one sidewalk to the other."""
FROM_JUNCTIONS = 4.0
GAP_METRES = 4.0
GAP_SECONDS = 1.8
"""They set out only if every car is `GAP_METRES` away, plus what it drives in this time."""
ELBOW_ROOM = 0.5
"""Metres from a car's side at which they turn back."""


@dataclass
class _Crossing:
    position: complex
    origin: int
    goal: int
    """Points of the sidewalks' paths."""


class CrossingPedestrians(Pedestrians):
    """They cross between junctions, if cars have time to stop. Call `cross` after `advance`."""

    def __init__(self, town: Town, count: int) -> None:
        super().__init__(town.ground, count)
        self._ground = town.ground
        self._junction_points = town.graph.points[town.graph.in_junction]
        self.crossing: dict[int, _Crossing] = {}
        """By the index of the pedestrian."""

    @property
    def speeds(self) -> FloatArray:
        return np.asarray(np.abs(self._speeds))

    def reset(self, random: np.random.Generator) -> None:
        super().reset(random)
        self._random = random
        self.crossing = {}

    def cross(self, cars: Actors) -> None:
        """Let some set out, and move those who are on their way, mindful of the `cars`."""
        tries = self._random.random(len(self.positions)) < STEP_SECONDS / SECONDS_BETWEEN_TRIES
        for person in np.flatnonzero(tries).tolist():
            if person not in self.crossing:
                self._try_to_set_out(person, cars)
        for person, crossing in list(self.crossing.items()):
            self._walk(person, crossing, cars)

    def _try_to_set_out(self, person: int, cars: Actors) -> None:
        position = complex(self.positions[person])
        origin = int(np.abs(self._points - position).argmin())
        way = position - 1j * self._directions[origin] * np.arange(0, WIDEST, 0.5)
        from_road = self._ground.from_road(way)
        is_across = (np.minimum.accumulate(from_road) < 0) & (from_road >= FROM_ROAD)
        if not is_across.any():
            return
        way = way[: is_across.argmax() + 1]
        to_junction = np.abs(self._junction_points - way[len(way) // 2]).min(initial=np.inf)
        gaps = np.abs(cars.positions[:, None] - way).min(axis=1) - GAP_SECONDS * cars.speeds
        if to_junction > FROM_JUNCTIONS and gaps.min() > GAP_METRES:
            goal = int(np.abs(self._points - way[-1]).argmin())
            self.crossing[person] = _Crossing(position, origin, goal)

    def _walk(self, person: int, crossing: _Crossing, cars: Actors) -> None:
        speed = float(self._speeds[person])
        keep_right = -1j * self._directions[crossing.goal] * np.sign(speed) * KEEP_RIGHT
        to_goal = complex(self._points[crossing.goal] + keep_right) - crossing.position
        stride = unit(to_goal) * abs(speed) * STEP_SECONDS
        if abs(to_goal) <= abs(stride):
            self._put(person, crossing.goal)
            del self.crossing[person]
        elif _is_at_a_car(crossing.position + stride, cars) and not _is_at_a_car(
            crossing.position, cars
        ):
            crossing.origin, crossing.goal = crossing.goal, crossing.origin
        else:
            crossing.position += stride
        self.positions[person] = crossing.position
        self.headings[person] = unit(to_goal)

    def _put(self, person: int, place: int) -> None:
        """Make a pedestrian walk on from a point of the sidewalks' paths."""
        self._first[person] = self._loop_start[place]
        self._size[person] = self._loop_size[place]
        self._along[person] = place - self._loop_start[place]


def _is_at_a_car(point: complex, cars: Actors) -> bool:
    offsets = point - cars.positions
    if np.abs(offsets).min() > LENGTH:
        return False
    seen = offsets / cars.headings
    beyond = np.maximum(
        np.abs(seen.real) - cars.sizes.real / 2, np.abs(seen.imag) - cars.sizes.imag / 2
    )
    return bool(beyond.min() < ELBOW_ROOM)
