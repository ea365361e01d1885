"""A level pinhole camera, which paints the sky, the ground, and the scenery from far to near."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from ..driving.task import CAMERA_HEIGHT, FIELD_OF_VIEW, Image
from .geometry import Floats, Indices, Points
from .ground import MARKING, TEXEL, Ground, colour_in
from .scenery import Scenery

ZENITH = np.array([104, 158, 222])
HAZE = np.array([206, 222, 236])
NEAR = 0.1
"""Metres ahead of the lens at which things are cut off."""
FAR = 130.0
"""Metres at which the scenery has faded into the haze."""
MARKINGS_WITHIN = 60.0
SHIFT = 4
"""Bits after the binary point in the pixel coordinates that OpenCV is given."""


class Camera:
    """Points called `seen` are `ahead + 1j * left` of the lens."""

    def __init__(self, height: int, width: int) -> None:
        self._spread = math.tan(math.radians(FIELD_OF_VIEW) / 2)
        self._focal_length = width / 2 / self._spread
        self._centre_row, self._centre_column = (height - 1) / 2, (width - 1) / 2
        self._horizon = (height + 1) // 2
        """The first row of the ground."""
        elevation = np.linspace(1, -1, height).clip(0)[:, None, None] ** 0.7
        self._sky = (HAZE + elevation * (ZENITH - HAZE)).astype(np.uint8).repeat(width, axis=1)

    def shoot(self, ground: Ground, scenery: Scenery, lens: complex, heading: complex) -> Image:
        picture: Image = self._sky.copy()
        self._paint_ground(picture[self._horizon :], ground, lens, heading)
        self._paint_markings(picture, ground, lens, heading)
        self._paint_scenery(picture, scenery, lens, heading)
        return picture

    def _paint_ground(self, rows: Image, ground: Ground, lens: complex, heading: complex) -> None:
        # The ray through a pixel `down` and `right` of the centre meets the ground at
        # lens + heading * CAMERA_HEIGHT * (focal_length - 1j * right) / down.
        origin, scale = (lens - ground.origin) / TEXEL, heading * CAMERA_HEIGHT / TEXEL
        down = self._horizon - self._centre_row
        corner = origin * down + scale * complex(self._focal_length, self._centre_column)
        terms = np.array([-1j * scale, origin, corner])
        levels = cv2.warpPerspective(
            ground.map,
            np.array([terms.real, terms.imag, [0, 1, down]]),
            (rows.shape[1], rows.shape[0]),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderValue=(255,),
        )
        colour_in(levels, rows)

    def _paint_markings(
        self, picture: Image, ground: Ground, lens: complex, heading: complex
    ) -> None:
        seen = (ground.dashes[:, 0] - lens) / heading
        shown = self._in_view(seen, margin=4.0) & (seen.real < MARKINGS_WITHIN)
        seen = (ground.dashes[shown] - lens) / heading
        # A dash's sides are short, so those that reach behind the lens are below the picture,
        # and moving their ends forward is as good as cutting them.
        seen.real = np.maximum(seen.real, 5 * NEAR)
        cv2.fillPoly(picture, list(self._project(seen, 0.0)), MARKING, cv2.LINE_8, SHIFT)

    def _paint_scenery(
        self, picture: Image, scenery: Scenery, lens: complex, heading: complex
    ) -> None:
        panels, distances = self._far_to_near(scenery, lens, heading)
        seen = (scenery.ends.take(panels, axis=0) - lens) / heading
        if seen.real.min(initial=NEAR) < NEAR:
            ahead = np.maximum(*seen.real.T) > NEAR
            panels, distances, seen = panels[ahead], distances[ahead], _cut_at_lens(seen[ahead])
        heights = scenery.heights.take(panels, axis=0).repeat(2, axis=1)
        corners = self._project(seen.take([0, 1, 1, 0], axis=1), heights)
        colours = scenery.colours.take(panels, axis=0)
        colours += (distances[:, None] / FAR) ** 1.5 * (HAZE - colours)
        discs = scenery.discs[panels].tolist()
        for outline, colour, disc in zip(corners, colours.tolist(), discs, strict=True):
            if disc:
                (column, bottom), _, (_, top), _ = (outline >> SHIFT).tolist()
                centre, radius = (column, (bottom + top) // 2), (bottom - top) // 2
                cv2.circle(picture, centre, radius, colour, cv2.FILLED)
            else:
                cv2.fillConvexPoly(picture, outline, colour, cv2.LINE_8, SHIFT)

    def _far_to_near(
        self, scenery: Scenery, lens: complex, heading: complex
    ) -> tuple[Indices, Floats]:
        """The panels worth drawing, each wall before its details, and their walls' distances."""
        offsets = scenery.middles - lens
        facing = (offsets * scenery.halves.conj()).imag >= 0
        distances = np.abs(offsets)
        in_view = self._in_view(offsets * heading.conjugate(), margin=scenery.radii + 3)
        distances[~(facing & in_view & (distances < FAR))] = np.inf
        distances = distances.repeat(scenery.panel_counts)
        panels = np.flatnonzero(distances < scenery.visible_within)
        panels = panels[(-distances[panels]).argsort(kind="stable")]
        return panels, distances[panels]

    def _in_view(self, seen: Points, margin: Floats | float) -> NDArray[np.bool_]:
        """Whether each point is within `margin` metres of the field of view."""
        slack = margin * math.hypot(1, self._spread)
        return np.abs(seen.imag) < seen.real * self._spread + slack

    def _project(self, seen: Points, height: Floats | float) -> NDArray[np.int32]:
        """[..., 2] columns and rows, in OpenCV's fixed point."""
        scale = (self._focal_length * 2**SHIFT) / seen.real
        pixels = np.empty((*seen.shape, 2), np.int32)
        pixels[..., 0] = self._centre_column * 2**SHIFT - seen.imag * scale
        pixels[..., 1] = self._centre_row * 2**SHIFT - (height - CAMERA_HEIGHT) * scale
        return pixels


def _cut_at_lens(seen: Points) -> Points:
    """[N, 2] segments without their parts nearer than `NEAR`. Each must reach beyond it."""
    span = seen[:, ::-1] - seen
    missing = np.maximum(NEAR - seen.real, 0)
    return seen + span * (missing / np.where(missing > 0, span.real, 1))
