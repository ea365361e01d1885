"""The geometry of a level pinhole camera: where the ground and the scenery fall in its picture."""

import cmath
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ..driving.cameras import CameraSpec
from ..driving.geometry import FloatArray, IndexArray, PlanePoints, Pose
from .ground import TEXEL, Ground
from .scenery import Scenery

NEAR = 0.1
"""Metres ahead of the lens at which things are cut off."""
FAR = 130.0
"""Metres at which the scenery has faded into the haze."""
MARKINGS_WITHIN = 60.0
SHIFT = 4
"""Bits after the binary point in the pixel coordinates that OpenCV is given."""


class Outlines(NamedTuple):
    """The panels in view, from far to near, each wall before its details."""

    panels: IndexArray
    distances: FloatArray
    """To the middle of each one's wall."""
    seen: PlanePoints
    """[panel, 2] ends."""
    corners: NDArray[np.int32]
    discs: list[bool]

    def paint(self, picture: NDArray[Any], colours: Sequence[Any]) -> None:
        for outline, colour, disc in zip(self.corners, colours, self.discs, strict=True):
            if disc:
                (column, bottom), _, (_, top), _ = (outline >> SHIFT).tolist()
                centre, radius = (column, (bottom + top) // 2), (bottom - top) // 2
                cv2.circle(picture, centre, radius, colour, cv2.FILLED)
            else:
                cv2.fillConvexPoly(picture, outline, colour, cv2.LINE_8, SHIFT)


class Projection:
    """Projects the town into a camera's image.

    Points called `seen` are in the camera's frame: `ahead + 1j * left` of the lens.
    """

    def __init__(self, spec: CameraSpec) -> None:
        self._spec = spec
        self._mount = Pose(complex(spec.ahead, -spec.right), cmath.rect(1, -math.radians(spec.yaw)))
        self._spread = math.tan(math.radians(spec.field_of_view) / 2)
        self.focal_length = spec.width / 2 / self._spread
        self.centre_row = (spec.height - 1) / 2
        self.centre_column = (spec.width - 1) / 2
        self.horizon = (spec.height + 1) // 2
        """The first row of the ground."""

    def camera_pose(self, car: Pose) -> Pose:
        """The lens's pose in the town, given the car's."""
        mount = self._mount
        return Pose(car.position + mount.position * car.heading, mount.heading * car.heading)

    def ground_levels(self, ground: Ground, lens: Pose) -> NDArray[Any]:
        """The byte of the ground's map at each pixel below the horizon."""
        # The ray through a pixel `down` and `right` of the centre meets the ground at
        # position + heading * up * (focal_length - 1j * right) / down.
        spec = self._spec
        origin = (lens.position - ground.origin) / TEXEL
        scale = lens.heading * spec.up / TEXEL
        down = self.horizon - self.centre_row
        corner = origin * down + scale * complex(self.focal_length, self.centre_column)
        terms = np.array([-1j * scale, origin, corner])
        return cv2.warpPerspective(
            ground.map,
            np.array([terms.real, terms.imag, [0, 1, down]]),
            (spec.width, spec.height - self.horizon),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderValue=(255,),
        )

    def paint_markings(
        self, picture: NDArray[Any], colour: Sequence[float], ground: Ground, lens: Pose
    ) -> None:
        seen = (ground.dashes[:, 0] - lens.position) / lens.heading
        shown = self._in_view(seen, margin=4.0) & (seen.real < MARKINGS_WITHIN)
        seen = (ground.dashes[shown] - lens.position) / lens.heading
        # A dash's sides are short, so those that reach behind the lens are below the picture,
        # and moving their ends forward is as good as cutting them.
        seen.real = np.maximum(seen.real, 5 * NEAR)
        cv2.fillPoly(picture, list(self._project(seen, 0.0)), colour, cv2.LINE_8, SHIFT)

    def outlines(self, scenery: Scenery, lens: Pose) -> Outlines:
        panels, distances = self._far_to_near(scenery, lens)
        seen = (scenery.ends.take(panels, axis=0) - lens.position) / lens.heading
        if seen.real.min(initial=NEAR) < NEAR:
            ahead = np.maximum(*seen.real.T) > NEAR
            panels = panels[ahead]
            distances = distances[ahead]
            seen = _cut_at_lens(seen[ahead])
        heights = scenery.heights.take(panels, axis=0).repeat(2, axis=1)
        corners = self._project(seen.take([0, 1, 1, 0], axis=1), heights)
        return Outlines(panels, distances, seen, corners, scenery.discs[panels].tolist())

    def _far_to_near(self, scenery: Scenery, lens: Pose) -> tuple[IndexArray, FloatArray]:
        offsets = scenery.middles - lens.position
        facing = (offsets * scenery.halves.conj()).imag >= 0
        distances = np.abs(offsets)
        in_view = self._in_view(offsets * lens.heading.conjugate(), margin=scenery.radii + 3)
        distances[~(facing & in_view & (distances < FAR))] = np.inf
        distances = distances.repeat(scenery.panel_counts)
        panels = np.flatnonzero(distances < scenery.visible_within)
        panels = panels[(-distances[panels]).argsort(kind="stable")]
        return panels, distances[panels]

    def _in_view(self, seen: PlanePoints, margin: FloatArray | float) -> NDArray[np.bool_]:
        """Whether each point is within `margin` metres of the field of view."""
        slack = margin * math.hypot(1, self._spread)
        return np.abs(seen.imag) < seen.real * self._spread + slack

    def _project(self, seen: PlanePoints, height: FloatArray | float) -> NDArray[np.int32]:
        """[..., 2] columns and rows, in OpenCV's fixed point."""
        scale = (self.focal_length * 2**SHIFT) / seen.real
        pixels = np.empty((*seen.shape, 2), np.int32)
        pixels[..., 0] = self.centre_column * 2**SHIFT - seen.imag * scale
        pixels[..., 1] = self.centre_row * 2**SHIFT - (height - self._spec.up) * scale
        return pixels


def _cut_at_lens(seen: PlanePoints) -> PlanePoints:
    """[N, 2] segments without their parts nearer than `NEAR`. Each must reach beyond it."""
    span = seen[:, ::-1] - seen
    missing = np.maximum(NEAR - seen.real, 0)
    return seen + span * (missing / np.where(missing > 0, span.real, 1))
