"""A town: everything that is derived from a lane graph and never changes."""

import functools

from .autopilot import Autopilot
from .buildings import build_up
from .ground import Ground
from .lanes import LaneGraph
from .layouts import Layout, find_layout
from .streets import lay_out

RUN_UP_ROOM = 20.0
"""Metres of straight street ahead of a start. The run-up takes 15."""


class Town:
    def __init__(self, graph: LaneGraph) -> None:
        self.graph = graph
        self.ground = Ground(graph)
        self.scenery = build_up(self.ground)
        self.autopilot = Autopilot(graph)
        self.starts = graph.straights(RUN_UP_ROOM)
        """The waypoints at which a car may be placed."""


def load_town(level: str) -> Town:
    """The town of that name, which all the environments of a process share."""
    return _build(find_layout(level))


@functools.cache
def _build(layout: Layout) -> Town:
    return Town(lay_out(layout))
