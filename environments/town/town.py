"""A town: everything that is derived from a lane graph and never changes."""

import functools

import numpy as np

from coach.errors import InputError

from ..driving.lanes import LaneGraph
from ..driving.opendrive import OpenDrive, is_opendrive, read_opendrive
from ..driving.task import RUN_UP_ROOM
from .autopilot import TownAutopilot
from .buildings import build_scenery
from .ground import Ground
from .layouts import Layout, find_layout
from .streets import lay_out

MAX_EXTENT = 2000
"""Metres, east to west and north to south. The ground is a map of 4 bytes a square metre."""
MAX_FROM_ORIGIN = 20_000
"""Metres. Further out, CARLA's single precision makes lanes jagged."""


class Town:
    """The ground, scenery, autopilot and starts of a lane graph."""

    def __init__(self, graph: LaneGraph) -> None:
        self.graph = graph
        self.ground = Ground(graph)
        self.scenery = build_scenery(self.ground)
        self.autopilot = TownAutopilot(graph)
        self.starts = graph.straights(RUN_UP_ROOM)
        """The waypoints at which a car may be placed."""


def check_town(level: str) -> None:
    """Refuse a level that cannot be built, without building it."""
    if is_opendrive(level):
        _graph_of(read_opendrive(level))
    else:
        find_layout(level)


def load_town(level: str) -> Town:
    """The town of that name or file, which all the environments of a process share."""
    return _build(read_opendrive(level) if is_opendrive(level) else find_layout(level))


@functools.lru_cache(maxsize=4)
def _build(source: OpenDrive | Layout) -> Town:
    return Town(_graph_of(source) if isinstance(source, OpenDrive) else lay_out(source))


def _graph_of(file: OpenDrive) -> LaneGraph:
    points = np.concatenate([lane.centre for lane in file.lanes])
    across = max(np.ptp(points.real), np.ptp(points.imag))
    from_origin = np.abs(points).max()
    if across > MAX_EXTENT or from_origin > MAX_FROM_ORIGIN:
        raise InputError(
            f"{file.path} is {across:,.0f} m across, and reaches {from_origin:,.0f} m from its "
            f"origin. The embedded town takes at most {MAX_EXTENT:,} and {MAX_FROM_ORIGIN:,} m."
        )
    graph = LaneGraph(file.lanes)
    if not graph.straights(RUN_UP_ROOM).size:
        raise InputError(
            f"{file.path} has nowhere to start. The car needs {RUN_UP_ROOM:g} m of straight lane "
            "outside a junction."
        )
    return graph
