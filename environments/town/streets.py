"""Building a lane graph from a layout's streets."""

from collections.abc import Sequence

from ..driving.geometry import PlanePoints, curve, directions, resample, round_corners, unit
from ..driving.lanes import Lane, LaneGraph

Street = Sequence[complex]
"""A junction, the corners on the way, and another junction. Streets that share an end meet."""

LANE_WIDTH = 4.0
BEND_RADIUS = 24.0
"""Of a street's centre line."""
JUNCTION_REACH = 16.0
"""From a junction's centre to its mouths. A square right turn then has a radius of 14 m."""


def lay_out(streets: Sequence[Street]) -> LaneGraph:
    """A lane each way along every street, and one across a junction for every turn but a U-turn."""
    # Routes 2k and 2k + 1 are the two ways along street k.
    routes = [route for street in streets for route in (street, street[::-1])]
    centres = [_keep_right(route) for route in routes]
    along: list[Lane] = []
    across: list[Lane] = []
    for arriving, route in enumerate(routes):
        turns = []
        for leaving, onward in enumerate(routes):
            is_u_turn = leaving != arriving and leaving // 2 == arriving // 2
            if onward[0] == route[-1] and not is_u_turn:
                turns.append(len(routes) + len(across))
                line = _join(centres[arriving], centres[leaving])
                across.append(Lane(line, LANE_WIDTH, (leaving,), junction=True))
        along.append(Lane(centres[arriving], LANE_WIDTH, tuple(turns)))
    return LaneGraph(along + across)


def _keep_right(route: Street) -> PlanePoints:
    """The centre of the right-hand lane, from one junction's mouth to the next one's."""
    start = route[0] + JUNCTION_REACH * unit(route[1] - route[0])
    end = route[-1] + JUNCTION_REACH * unit(route[-2] - route[-1])
    middle = resample(round_corners([start, *route[1:-1], end], BEND_RADIUS), 0.5)
    return middle - 1j * directions(middle) * LANE_WIDTH / 2


def _join(before: PlanePoints, after: PlanePoints) -> PlanePoints:
    return curve(before[-1], unit(before[-1] - before[-2]), after[0], unit(after[1] - after[0]))
