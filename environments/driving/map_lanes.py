"""Reading the driving lanes of a `carla.Map`.

Run as a program, it reads OpenDRIVE from standard input and writes the lanes as JSON. That keeps
CARLA's parser, which crashes on bad geometry, out of the caller's process. Its argument is the
most bytes of memory that it may take.
"""

import cmath
import itertools
import json
import math
import statistics
import sys
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from coach.resources import limit_further_memory

from .lanes import Lane

STRIDE = 0.5
"""Metres from one sampled point to the next."""
SAME_POINT = 0.05
"""Metres within which two points count as one."""
WIDEST_GAP = 2.5
"""Metres from a lane's last point to the first of one that follows it."""

LaneId = tuple[int, int, int]
"""The ids of a road, a section and a lane. They name a piece: one lane within one section."""


def to_plane(vector: Any) -> complex:
    """`east + 1j * north` from CARLA's left-handed axes."""
    return complex(vector.x, -vector.y)


def to_heading(rotation: Any) -> complex:
    """A direction in the plane from a `carla.Rotation`."""
    return cmath.rect(1, -math.radians(rotation.yaw))


def read_lanes(road_map: Any) -> list[Lane]:
    """The driving lanes, flattened, each running from one fork or junction's edge to the next."""
    topology = road_map.get_topology()
    # The topology leaves out dead ends, and evenly spaced waypoints miss the shortest pieces.
    along = _by_piece([*itertools.chain(*topology), *road_map.generate_waypoints(STRIDE)])
    starts = {piece: waypoints[0] for piece, waypoints in along.items()}
    onward: dict[LaneId, list[LaneId]] = {piece: [] for piece in starts}
    for here, there in sorted({(_piece(start), _piece(end)) for start, end in topology}):
        # CARLA links a dead end to itself. Only a piece that is long enough can be a ring.
        if here == there and abs(along[here][-1].s - starts[here].s) < 2 * WIDEST_GAP:
            continue
        # CARLA links a road that leaves a junction and returns to the ways from both its ends.
        if _distance(along[here][-1], starts[there]) < WIDEST_GAP:
            onward[here].append(there)

    chains = list(_chains(onward, {piece for piece in starts if starts[piece].is_junction}))
    index = {chain[0]: number for number, chain in enumerate(chains)}
    lanes = []
    for chain in chains:
        waypoints = [waypoint for piece in chain for waypoint in along[piece]]
        successors = onward[chain[-1]]
        lanes.append(
            Lane(
                _centre_line(waypoints + [starts[piece] for piece in successors[:1]]),
                statistics.fmean(waypoint.lane_width for waypoint in waypoints),
                tuple(index[piece] for piece in successors),
                waypoints[0].is_junction,
            )
        )
    return lanes


def _piece(waypoint: Any) -> LaneId:
    return waypoint.road_id, waypoint.section_id, waypoint.lane_id


def _by_piece(waypoints: list[Any]) -> dict[LaneId, list[Any]]:
    """Each piece's waypoints in the direction of travel, whichever side traffic keeps to."""
    waypoints.sort(key=lambda waypoint: (_piece(waypoint), waypoint.s))
    pieces = {piece: list(group) for piece, group in itertools.groupby(waypoints, _piece)}
    for group in pieces.values():
        first = group[0].transform
        later = group[min(7, len(group) - 1)].transform
        if (to_plane(later.location - first.location) / to_heading(first.rotation)).real < 0:
            group.reverse()
    return pieces


def _distance(first: Any, second: Any) -> float:
    return float(first.transform.location.distance(second.transform.location))


def _chains(onward: dict[LaneId, list[LaneId]], in_junction: set[LaneId]) -> Iterator[list[LaneId]]:
    """Join pieces into runs that have no fork, merge or junction's edge within them."""
    entrances = Counter(itertools.chain.from_iterable(onward.values()))
    next_piece = {}
    for piece, successors in onward.items():
        if len(successors) != 1:
            continue
        (successor,) = successors
        if entrances[successor] == 1 and (piece in in_junction) == (successor in in_junction):
            next_piece[piece] = successor

    # A run begins at a piece that continues no other. What is left after those is rings.
    continuations = set(next_piece.values())
    unvisited = set(onward)
    for first in sorted(onward, key=lambda piece: piece in continuations):
        chain = []
        current: LaneId | None = first
        while current is not None and current in unvisited:
            unvisited.remove(current)
            chain.append(current)
            current = next_piece.get(current)
        if chain:
            yield chain


def _centre_line(waypoints: list[Any]) -> Any:
    """At least two points, each distinct from the one before, however short the lane."""
    points = np.array([to_plane(waypoint.transform.location) for waypoint in waypoints])
    distinct = points[np.abs(np.diff(points, append=np.inf)) > SAME_POINT]
    has_extent = np.abs(distinct - distinct[0]).max() > STRIDE
    if has_extent or abs(distinct[-1] - distinct[0]) > SAME_POINT:
        return distinct
    # Its ends coincide, so only the waypoint's heading tells its direction.
    return points[0] + np.array([0, SAME_POINT]) * to_heading(waypoints[0].transform.rotation)


def _main() -> None:
    import carla

    limit_further_memory(int(sys.argv[1]))
    lanes = read_lanes(carla.Map("level", sys.stdin.buffer.read().decode()))
    rows = [
        [lane.centre.view(float).tolist(), lane.width, lane.successors, lane.junction]
        for lane in lanes
    ]
    print(f"\n{json.dumps(rows)}")  # on a line of its own, after whatever the parser printed


if __name__ == "__main__":
    _main()
