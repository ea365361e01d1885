"""The road network as a graph of lanes. In every simulator, the reward is measured on it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .geometry import IndexArray, PlanePoints, directions, resample

SPACING = 1.0
"""The most metres from one waypoint to the next."""
CELL = 4.0
"""Side in metres of the squares by which nearby waypoints are found."""
REACH = 3.0
"""The most metres from a car's centre to any point of its footprint."""
STRAIGHT = math.radians(30)
"""A way across a junction that turns less than this goes straight on."""


@dataclass(frozen=True, eq=False)
class Lane:
    """One driving lane, from a fork or a junction's edge to the next."""

    centre: PlanePoints
    """Its centre line, in the direction of travel."""
    width: float
    successors: tuple[int, ...]
    """The lanes that begin where it ends, as indices into the graph's."""
    junction: bool = False
    """It crosses a junction, where lanes overlap and none is oncoming."""


class LaneOverlap(NamedTuple):
    """How a car's footprint overlaps the lanes. `Telemetry` defines the three numbers."""

    alignment: float
    otherlane: float
    offroad: float


def footprint(length: float, width: float) -> PlanePoints:
    """The middles of 5 × 4 equal tiles that cover a car, as `ahead + 1j * left` of its centre."""
    ahead = np.linspace(-0.4, 0.4, 5) * length
    left = np.linspace(-0.375j, 0.375j, 4) * width
    return np.asarray(np.add.outer(ahead, left).ravel())


class LaneGraph:
    """Lanes, and waypoints along all of them in flat arrays, lane after lane."""

    def __init__(self, lanes: Sequence[Lane], reach: float = REACH) -> None:
        self.lanes = tuple(lanes)
        self._reach = reach
        lines = [resample(lane.centre, SPACING) for lane in lanes]
        counts = np.array([len(line) for line in lines])
        self.points: PlanePoints = np.concatenate(lines)
        self.directions: PlanePoints = np.concatenate([directions(line) for line in lines])
        self.lane_of: IndexArray = np.repeat(np.arange(len(lanes)), counts)
        self.half_widths = np.repeat([lane.width / 2 for lane in lanes], counts)
        self.in_junction = np.repeat([lane.junction for lane in lanes], counts)
        self.last: IndexArray = counts.cumsum() - 1
        """Each lane's last waypoint."""
        self.first: IndexArray = self.last - counts + 1
        self._cells: dict[complex, IndexArray] = {}

    def turn(self, lane: int) -> float:
        """Radians by which a lane turns from end to end, positive to the left."""
        return float(np.angle(self.directions[self.last[lane]] / self.directions[self.first[lane]]))

    def avoids_dead_ends(self) -> list[bool]:
        """For each lane, whether a car can drive on from it for ever."""
        goes_on = [True] * len(self.lanes)
        while True:
            updated = [any(goes_on[way] for way in lane.successors) for lane in self.lanes]
            if updated == goes_on:
                return goes_on
            goes_on = updated

    def straights(self, length: float) -> IndexArray:
        """The waypoints from which a street runs straight on for at least `length` metres."""
        here = np.arange(len(self.points))
        there = np.minimum(here + round(length / SPACING) + 2, self.last[self.lane_of])
        ahead = (self.points[there] - self.points) / self.directions
        return np.flatnonzero(~self.in_junction & (ahead.real >= length) & (abs(ahead.imag) < 0.1))

    def overlap(self, position: complex, heading: complex, footprint: PlanePoints) -> LaneOverlap:
        """Measure a car against the lanes. `footprint` is from the function of that name."""
        near = self._near(position)
        if not near.size:
            return LaneOverlap(alignment=0.0, otherlane=0.0, offroad=1.0)
        into_lane = self.directions[near].conj()
        # [point, waypoint]. Each waypoint stands for a slab of its lane, long enough that
        # neighbours still meet on the outside of a tight bend.
        offsets = ((position + heading * footprint)[:, None] - self.points[near]) * into_lane
        on = (abs(offsets.real) < 0.8 * SPACING) & (abs(offsets.imag) <= self.half_widths[near])
        cosines = (heading * into_lane).real
        alignment = (on * cosines).max(axis=1, initial=0.0)
        on_road = np.count_nonzero(on.any(axis=1))
        in_own_lane = np.count_nonzero(on @ (self.in_junction[near] | (cosines >= 0)))
        count = len(footprint)
        return LaneOverlap(
            alignment=float(alignment.sum()) / count,
            otherlane=int(on_road - in_own_lane) / count,
            offroad=int(count - on_road) / count,
        )

    def _near(self, position: complex) -> IndexArray:
        """Every waypoint whose slab a footprint at `position` may touch."""
        cell = CELL * complex(round(position.real / CELL), round(position.imag / CELL))
        if cell not in self._cells:
            reach = CELL / 2**0.5 + self._reach + np.hypot(self.half_widths, SPACING)
            self._cells[cell] = np.flatnonzero(np.abs(self.points - cell) < reach)
        return self._cells[cell]
