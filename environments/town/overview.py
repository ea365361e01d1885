"""A town seen from above."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from ..driving.geometry import PlanePoints, as_pairs
from ..driving.task import Image
from .ground import MARKING, TEXEL, colour_in
from .town import Town

PATH = (255, 70, 60)
ZOOM = 4
"""Pixels to a texel while drawing. The picture is then halved, which smooths it."""


def top_view(town: Town, paths: Iterable[Sequence[complex]] = ()) -> Image:
    """The town at four pixels a metre with north up, and the paths that cars took."""

    def pixels(points: PlanePoints) -> NDArray[np.int32]:
        return as_pairs((town.ground.to_texels(points) + 0.5 + 0.5j) * ZOOM).astype(np.int32)

    levels = cv2.resize(town.ground.map, None, fx=ZOOM, fy=ZOOM)
    picture = np.empty((*levels.shape, 3), np.uint8)
    colour_in(levels, picture)
    cv2.fillPoly(picture, list(pixels(town.ground.dashes)), MARKING)
    scenery = town.scenery
    for panel in scenery.panel_counts.cumsum() - scenery.panel_counts:
        start, end = pixels(scenery.ends[panel]).tolist()
        metres = np.ptp(scenery.heights[panel]) if scenery.discs[panel] else 0.8
        cv2.line(picture, start, end, scenery.colours[panel].tolist(), int(metres * ZOOM / TEXEL))
    cv2.polylines(picture, [pixels(np.array(path)) for path in paths], False, PATH, ZOOM)
    halved = cv2.resize(picture[::-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return np.asarray(halved, np.uint8)
