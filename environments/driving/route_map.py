"""A map of a route, drawn from the lanes alone, so that it serves every simulator."""

import functools
from collections.abc import Sequence

import cv2
import numpy as np

from .birdview import SHIFT, draw_lanes, fixed_point
from .lanes import LaneGraph
from .route import Route
from .task import Image

MARGIN = 25.0
"""Metres of map on each side of the route."""
GROUND, ROAD = (28, 40, 30), (84, 86, 92)
ROUTE, PATH, GOAL = (150, 130, 220), (255, 255, 255), (40, 230, 90)


def route_map(
    graph: LaneGraph, route: Route, path: Sequence[complex] = (), size: int = 256
) -> Image:
    """An RGB square with north up: the lanes, the route, its goal, and the path of the car."""
    east, north = route.points.real, route.points.imag
    side = max(np.ptp(east), np.ptp(north)) + 2 * MARGIN
    corner = complex(east.min() + east.max() - side, north.min() + north.max() - side) / 2
    scale = float(size / side)
    picture = _roads(graph, corner, scale, size).copy()
    width = max(size // 128, 2)
    for points, colour in ((route.points, ROUTE), (np.array(path, complex), PATH)):
        if len(points):
            line = fixed_point((points - corner) * scale)
            cv2.polylines(picture, [line], False, colour, width, cv2.LINE_AA, SHIFT)
            dot = GOAL if colour is ROUTE else colour
            cv2.circle(picture, line[-1].tolist(), 2 * width << SHIFT, dot, -1, cv2.LINE_AA, SHIFT)
    return picture[::-1].copy()


@functools.lru_cache(maxsize=1)
def _roads(graph: LaneGraph, corner: complex, scale: float, size: int) -> Image:
    """The background, which is the same in every frame of a film."""
    picture = np.full((size, size, 3), GROUND, np.uint8)
    picture[draw_lanes(graph, corner, scale, size) > 0] = ROAD
    return picture
