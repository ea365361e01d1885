"""Cameras for colour, classes and depth. Each paints the sky, the ground, and then the scenery."""

from typing import Protocol

import cv2
import numpy as np

from ..driving.cameras import FARTHEST, CameraKind, CameraSpec, Tag, encode_depth
from ..driving.task import Image
from .ground import MARKING, TAGS, Ground, colour_in
from .projection import FAR, Pose, Projection
from .scenery import Scenery
from .weather import Weather


class TownCamera(Protocol):
    def capture(self, ground: Ground, scenery: Scenery, car: Pose) -> Image: ...


def make_camera(spec: CameraSpec, weather: Weather) -> TownCamera:
    if spec.kind is CameraKind.COLOUR:
        return ColourCamera(spec, weather)
    return TagCamera(spec) if spec.kind is CameraKind.TAGS else DepthCamera(spec)


class ColourCamera:
    def __init__(self, spec: CameraSpec, weather: Weather) -> None:
        self._lens = Projection(spec)
        self._haze, self._light = np.array(weather.haze), weather.light
        elevation = np.linspace(1, -1, spec.height).clip(0)[:, None, None] ** 0.7
        sky = self._haze + elevation * (np.array(weather.zenith) - self._haze)
        self._sky = sky.astype(np.uint8).repeat(spec.width, axis=1)

    def capture(self, ground: Ground, scenery: Scenery, car: Pose) -> Image:
        lens, pose = self._lens, self._lens.on(car)
        picture: Image = self._sky.copy()
        colour_in(lens.ground_levels(ground, pose), picture[lens.horizon :])
        lens.paint_markings(picture, MARKING, ground, pose)
        outlines = lens.outlines(scenery, pose)
        colours = scenery.colours.take(outlines.panels, axis=0)
        colours += (outlines.distances[:, None] / FAR) ** 1.5 * (self._haze - colours)
        outlines.paint(picture, colours.tolist())
        if self._light:
            cv2.transform(picture, np.diag(self._light), dst=picture)
        return picture


class TagCamera:
    def __init__(self, spec: CameraSpec) -> None:
        self._lens = Projection(spec)
        self._sky = np.full((spec.height, spec.width), Tag.SKY, np.uint8)

    def capture(self, ground: Ground, scenery: Scenery, car: Pose) -> Image:
        lens, pose = self._lens, self._lens.on(car)
        picture = self._sky.copy()
        picture[lens.horizon :] = cv2.LUT(lens.ground_levels(ground, pose), TAGS)
        lens.paint_markings(picture, [Tag.ROAD_LINE.value], ground, pose)
        outlines = lens.outlines(scenery, pose)
        outlines.paint(picture, scenery.tags[outlines.panels].tolist())
        return picture


class DepthCamera:
    def __init__(self, spec: CameraSpec) -> None:
        self._lens = lens = Projection(spec)
        self._columns = np.arange(spec.width)
        self._rays = 1 + 1j * (lens.centre_column - self._columns) / lens.focal_length
        """Through each column, to a depth of one metre."""
        down = np.arange(lens.horizon, spec.height) - lens.centre_row
        metres = np.full((spec.height, spec.width), FARTHEST)
        metres[lens.horizon :] = (spec.up * lens.focal_length / down)[:, None]
        self._empty_world = encode_depth(metres)

    def capture(self, ground: Ground, scenery: Scenery, car: Pose) -> Image:
        outlines = self._lens.outlines(scenery, self._lens.on(car))
        # Panels are upright, so each has one depth in each column: where that ray meets its line.
        start, end = outlines.seen.T[..., None]
        along = np.where(start == end, 1j, end - start).conj()
        crossing = (self._rays * along).imag
        metres = (start * along).imag / np.where(crossing == 0, 1e-9, crossing)
        metres = metres.clip(np.minimum(start.real, end.real), np.maximum(start.real, end.real))

        nearest = np.full(self._empty_world.shape, -1, np.int32)
        outlines.paint(nearest, range(len(metres)))
        picture, covered = self._empty_world.copy(), nearest >= 0
        cells = nearest * len(self._columns) + self._columns
        picture[covered] = encode_depth(metres).take(cells[covered])
        return picture
