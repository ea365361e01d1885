"""Cameras for colour, classes and depth. Each paints the sky, the ground, and then the scenery."""

from typing import Protocol

import cv2
import numpy as np

from ..driving.cameras import FARTHEST, CameraKind, CameraSpec, Tag, encode_depth
from ..driving.geometry import Pose
from ..driving.task import Image
from .ground import MARKING, TAGS, Ground, colour_in
from .projection import FAR, Projection
from .scenery import Scenery
from .weather import Weather


class TownCamera(Protocol):
    """Renders the view from a car's pose, in the format of its `CameraKind`."""

    def capture(self, ground: Ground, scenery: Scenery, car: Pose) -> Image: ...


def make_camera(spec: CameraSpec, weather: Weather) -> TownCamera:
    if spec.kind is CameraKind.COLOUR:
        return ColourCamera(spec, weather)
    return TagCamera(spec) if spec.kind is CameraKind.TAGS else DepthCamera(spec)


class ColourCamera:
    def __init__(self, spec: CameraSpec, weather: Weather) -> None:
        self._projection = Projection(spec)
        self._haze = np.array(weather.haze)
        self._light = weather.light
        elevation = np.linspace(1, -1, spec.height).clip(0)[:, None, None] ** 0.7
        sky = self._haze + elevation * (np.array(weather.zenith) - self._haze)
        self._sky = sky.astype(np.uint8).repeat(spec.width, axis=1)

    def capture(self, ground: Ground, scenery: Scenery, car: Pose) -> Image:
        projection = self._projection
        pose = projection.camera_pose(car)
        picture: Image = self._sky.copy()
        colour_in(projection.ground_levels(ground, pose), picture[projection.horizon :])
        projection.paint_markings(picture, MARKING, ground, pose)
        outlines = projection.outlines(scenery, pose)
        colours = scenery.colours.take(outlines.panels, axis=0)
        colours += (outlines.distances[:, None] / FAR) ** 1.5 * (self._haze - colours)
        outlines.paint(picture, colours.tolist())
        if self._light:
            cv2.transform(picture, np.diag(self._light), dst=picture)
        return picture


class TagCamera:
    def __init__(self, spec: CameraSpec) -> None:
        self._projection = Projection(spec)
        self._sky = np.full((spec.height, spec.width), Tag.SKY, np.uint8)

    def capture(self, ground: Ground, scenery: Scenery, car: Pose) -> Image:
        projection = self._projection
        pose = projection.camera_pose(car)
        picture = self._sky.copy()
        picture[projection.horizon :] = cv2.LUT(projection.ground_levels(ground, pose), TAGS)
        projection.paint_markings(picture, [Tag.ROAD_LINE.value], ground, pose)
        outlines = projection.outlines(scenery, pose)
        outlines.paint(picture, scenery.tags[outlines.panels].tolist())
        return picture


class DepthCamera:
    def __init__(self, spec: CameraSpec) -> None:
        projection = Projection(spec)
        self._projection = projection
        self._columns = np.arange(spec.width)
        self._rays = 1 + 1j * (projection.centre_column - self._columns) / projection.focal_length
        """Through each column, to a depth of one metre."""
        down = np.arange(projection.horizon, spec.height) - projection.centre_row
        metres = np.full((spec.height, spec.width), FARTHEST)
        metres[projection.horizon :] = (spec.up * projection.focal_length / down)[:, None]
        self._empty_world = encode_depth(metres)

    def capture(self, ground: Ground, scenery: Scenery, car: Pose) -> Image:
        outlines = self._projection.outlines(scenery, self._projection.camera_pose(car))
        # Panels are upright, so each has one depth in each column: where that ray meets its line.
        start, end = outlines.seen.T[..., None]
        along = np.where(start == end, 1j, end - start).conj()
        crossing = (self._rays * along).imag
        metres = (start * along).imag / np.where(crossing == 0, 1e-9, crossing)
        metres = metres.clip(np.minimum(start.real, end.real), np.maximum(start.real, end.real))

        nearest = np.full(self._empty_world.shape, -1, np.int32)
        outlines.paint(nearest, range(len(metres)))
        picture = self._empty_world.copy()
        covered = nearest >= 0
        cells = nearest * len(self._columns) + self._columns
        picture[covered] = encode_depth(metres).take(cells[covered])
        return picture
