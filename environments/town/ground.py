"""The ground: a map of the distance from the road, and the markings painted on it.

Road, kerb, sidewalk and grass are bands of that distance. A distance can be interpolated where
a colour cannot, so a coarse map of under a megabyte gives sharp, smooth edges right up to the car.
"""

import itertools
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ..driving.cameras import Tag
from ..driving.geometry import (
    FloatArray,
    PlanePoints,
    directions,
    from_pairs,
    length_along,
    resample,
    simplify,
)
from ..driving.lanes import Lane, LaneGraph
from ..driving.task import Image

TEXEL = 0.5
"""Metres from one value of the map to the next."""
MARGIN = 24.0
"""Metres of map beyond the outermost lanes."""
LEVELS = np.linspace(-1.0, 7.0, 256)
"""The metres beyond the road's edge for which each byte of the map stands."""

ASPHALT = (66, 68, 74)
MARKING = (250, 226, 120)
BANDS = (  # where each ends, in metres beyond the road's edge, its colour and its class
    (-0.32, ASPHALT, Tag.ROAD),
    (-0.17, (232, 232, 228), Tag.ROAD_LINE),
    (0.0, ASPHALT, Tag.ROAD),
    (0.08, (112, 110, 108), Tag.SIDEWALK),  # the kerb's face
    (0.3, (200, 198, 192), Tag.SIDEWALK),  # the kerb's top
    (0.36, (142, 138, 132), Tag.SIDEWALK),  # joint
    (3.4, (172, 166, 158), Tag.SIDEWALK),
    (3.55, (142, 138, 132), Tag.SIDEWALK),  # edging
    (np.inf, (96, 140, 72), Tag.TERRAIN),
)
_BAND_OF = np.searchsorted([end for end, _, _ in BANDS], LEVELS)
PALETTE = np.array([(*colour, 255) for _, colour, _ in BANDS], np.uint8).view(np.int32)[_BAND_OF]
"""The RGBA of each byte of the map, packed into one number, which is quickest to look up."""
TAGS = np.array([tag for _, _, tag in BANDS], np.uint8)[_BAND_OF]
"""The class of each byte of the map."""

DASH_PERIOD = 6
"""Metres from one dash of a centre line to the next. Half of it is painted."""
DASH_WIDTH = 0.18


class Ground:
    """The road surface of a lane graph, as a map of distances and the centre lines' dashes."""

    def __init__(self, graph: LaneGraph) -> None:
        east = graph.points.real
        north = graph.points.imag
        self.origin = complex(round(east.min() - MARGIN), round(north.min() - MARGIN))
        """The point of the map's first value. Columns run east from it, and rows north."""
        size = self.to_texels(np.array(complex(east.max() + MARGIN, north.max() + MARGIN)))
        distances = np.full((int(size.imag), int(size.real)), LEVELS[-1], np.float32)
        for lane in graph.lanes:
            self._pave(distances, lane)
        # Where two lanes touch, both have an edge but the road has none.
        verge = (distances > 0.1).astype(np.uint8)
        distances[cv2.dilate(verge, np.ones((5, 5), np.uint8)) == 0] = LEVELS[0]
        levels = (distances - np.float32(LEVELS[0])) / np.float32(LEVELS[1] - LEVELS[0])
        self.map: Image = levels.round().clip(0, 255).astype(np.uint8)
        self.dashes: PlanePoints = _centre_dashes(graph)
        """[dash, 8] outlines, with no side longer than a metre."""

    def to_texels(self, points: PlanePoints) -> PlanePoints:
        """`column + 1j * row` in the map."""
        return (points - self.origin) / TEXEL

    def from_road(self, points: PlanePoints) -> FloatArray:
        """Metres beyond the road's edge, to the nearest texel and within the range of `LEVELS`."""
        texels = self.to_texels(points).round()
        rows = texels.imag.astype(int).clip(0, self.map.shape[0] - 1)
        columns = texels.real.astype(int).clip(0, self.map.shape[1] - 1)
        return np.asarray(LEVELS[self.map[rows, columns]])

    def outlines(self, from_road: float) -> list[PlanePoints]:
        """The closed lines at that distance from the road's edge, with the road on their right."""
        within = (self.map < np.searchsorted(LEVELS, from_road)).astype(np.uint8)
        contours, _ = cv2.findContours(within, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        return [self.origin + TEXEL * from_pairs(line) for line in contours]

    def _pave(self, distances: NDArray[np.float32], lane: Lane) -> None:
        """Lower each distance to that from the lane's edge, one straight piece at a time."""
        reach = (lane.width / 2 + LEVELS[-1]) / TEXEL + 1
        line = self.to_texels(simplify(lane.centre, 0.015)).tolist()
        for start, end in itertools.pairwise(line):
            if start == end:
                continue
            left, right = sorted((start.real, end.real))
            low, high = sorted((start.imag, end.imag))
            rows = slice(int(low - reach), int(high + reach))
            columns = slice(int(left - reach), int(right + reach))
            x = np.arange(columns.start, columns.stop, dtype=np.float32) - start.real
            y = np.arange(rows.start, rows.stop, dtype=np.float32)[:, None] - start.imag
            piece = end - start
            along = ((x * piece.real + y * piece.imag) / abs(piece) ** 2).clip(0, 1)
            texels = np.sqrt((x - along * piece.real) ** 2 + (y - along * piece.imag) ** 2)
            patch = distances[rows, columns]
            np.minimum(patch, texels * TEXEL - lane.width / 2, out=patch)


def colour_in(levels: NDArray[Any], picture: Image) -> None:
    """Paint [H, W] bytes of the map into an [H, W, 3] picture."""
    rgba = cv2.LUT(levels, PALETTE)[..., None].view(np.uint8)
    cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB, dst=picture)


def _centre_dashes(graph: LaneGraph) -> PlanePoints:
    """A broken line along the left border of each street's lanes, once where two share it."""
    dashes = []
    painted = np.empty(0, complex)
    for lane in graph.lanes:
        border = lane.centre + 1j * directions(lane.centre) * lane.width / 2
        if lane.junction or length_along(border)[-1] < DASH_PERIOD:
            continue
        border = resample(border, 1.0)
        if (np.abs(painted - border[len(border) // 2]) < 1).any():
            continue
        painted = np.concatenate([painted, border])
        side = 1j * directions(border) * DASH_WIDTH / 2
        for start in range(0, len(border) - DASH_PERIOD // 2, DASH_PERIOD):
            dash = slice(start, start + DASH_PERIOD // 2 + 1)
            dashes.append([*(border + side)[dash], *(border - side)[dash][::-1]])
    return np.array(dashes, complex).reshape(-1, DASH_PERIOD + 2)
