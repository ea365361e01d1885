"""The bird's-eye view: a raster that is drawn from the lanes and the actors, with no rendering."""

import functools
from collections.abc import Sequence

import cv2
import gymnasium
import numpy as np
from numpy.typing import NDArray

from .geometry import PlanePoints, Pose, as_pairs
from .lanes import LaneGraph
from .route import RouteProgress, Stop
from .task import Image
from .world import Actors, Light, WorldState

CHANNELS = ("road", "route", "vehicles", "pedestrians", "lights")
LIGHT_VALUES = {Light.GREEN: 80, Light.YELLOW: 170, Light.RED: 255}
ROUTE_WIDTH = 1.5
LINE_SIZE = 1.0 + 4.0j
"""Of the box that stands for a stop line, as `length + 1j * width`."""
SMALLEST = 1.0
"""Metres to which a shorter side of an actor is stretched, so that it shows."""
FASTEST = 10.0
"""The m/s at which an actor's value reaches 255. At rest it is 128."""
PATH_SECONDS = 2.0
"""A line shows how far each actor would move in this time. Its box alone has no direction."""
PATH_VALUE = 100
"""The pixel value of that line. It is below that of any actor."""
CORNERS = np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j]) / 2
SHIFT = 4
"""Bits after the binary point in the pixel coordinates that OpenCV is given."""


class BirdView:
    """Draws a square of ground that turns with the car. The car faces up, a quarter of the way up.

    Args:
        pixels: the side of the picture.
        metres: the side of the ground.
    """

    def __init__(self, pixels: int, metres: float) -> None:
        self.space = gymnasium.spaces.Box(0, 255, (pixels, pixels, len(CHANNELS)), np.uint8)
        self._pixels = pixels
        self._metres = metres
        self._scale = pixels / metres
        self._car_pixel = complex(pixels / 2 - 0.5, 0.75 * pixels - 0.5)
        """`column + 1j * row`."""

    def draw(
        self, graph: LaneGraph, scene: WorldState, progress: RouteProgress, stops: Sequence[Stop]
    ) -> Image:
        """[pixels, pixels, channel]. Only the lights that are ahead on the route are shown."""
        road, route, vehicles, pedestrians, lights = layers = np.zeros(
            (len(CHANNELS), self._pixels, self._pixels), np.uint8
        )
        car = scene.car
        self._draw_road(road, graph, car)
        ahead = progress.route.points[progress.index :][: round(1.5 * self._metres) : 2]
        width = max(round(ROUTE_WIDTH * self._scale), 1)
        cv2.polylines(route, [self._to_pixels(ahead, car)], False, 255, width, cv2.LINE_AA, SHIFT)
        self._draw_actors(vehicles, scene.vehicles, car)
        self._draw_actors(pedestrians, scene.pedestrians, car)
        for stop in stops:
            if stop.along - progress.along > 1.5 * self._metres:
                break
            position, heading = progress.route.pose_at(stop.along)
            outline = self._to_pixels(position + heading * _box(np.array(LINE_SIZE)), car)
            value = LIGHT_VALUES[scene.lights[stop.line]]
            cv2.fillConvexPoly(lights, outline, value, cv2.LINE_8, SHIFT)
        return np.ascontiguousarray(layers.transpose(1, 2, 0))

    def in_colour(self, view: Image) -> Image:
        """An RGB picture of what `draw` returned, with the agent's car and no actors' paths."""
        road, route, vehicles, pedestrians, lights = view.transpose(2, 0, 1)
        picture = np.full((*road.shape, 3), (28, 40, 30), np.uint8)
        for where, colour in (
            (road > 127, (84, 86, 92)),
            (route > 127, (150, 130, 220)),
            (lights == LIGHT_VALUES[Light.GREEN], (40, 230, 90)),
            (lights == LIGHT_VALUES[Light.YELLOW], (255, 210, 30)),
            (lights == LIGHT_VALUES[Light.RED], (255, 40, 30)),
            (vehicles > PATH_VALUE, (70, 160, 255)),
            (pedestrians > PATH_VALUE, (255, 160, 60)),
        ):
            picture[where] = colour
        car = self._to_pixels(_box(np.array(4.4 + 1.8j)), Pose(0j, 1 + 0j))
        cv2.fillConvexPoly(picture, car, (255, 255, 255), cv2.LINE_8, SHIFT)
        return picture

    def _draw_road(self, layer: Image, graph: LaneGraph, car: Pose) -> None:
        """Turn and cut out a part of the tile that the car is in the middle of."""
        cell = car.position / self._metres
        corner = (complex(round(cell.real), round(cell.imag)) - 1.5 - 1.5j) * self._metres
        tile = _cached_tile(graph, corner, self._scale, 3 * self._pixels)
        right = -1j * car.heading
        origin = (car.position - corner) * self._scale - right * self._car_pixel.conjugate()
        terms = np.array([right, -car.heading, origin])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        cv2.warpAffine(tile, np.array([terms.real, terms.imag]), layer.shape, layer, flags)

    def _draw_actors(self, layer: Image, actors: Actors, car: Pose) -> None:
        near = actors.within(self._metres, car.position)
        if near is None:
            return
        ends = near.positions + near.headings * near.speeds * PATH_SECONDS
        paths = self._to_pixels(np.stack([near.positions, ends], axis=1), car)
        width = max(round(SMALLEST * self._scale), 1)
        cv2.polylines(layer, list(paths[near.speeds != 0]), False, PATH_VALUE, width, shift=SHIFT)
        sizes = np.maximum(near.sizes.real, SMALLEST) + 1j * np.maximum(near.sizes.imag, SMALLEST)
        corners = near.positions[:, None] + near.headings[:, None] * _box(sizes)
        for outline, speed in zip(self._to_pixels(corners, car), near.speeds.tolist(), strict=True):
            value = 128 + round(127 * min(abs(speed) / FASTEST, 1.0))
            cv2.fillConvexPoly(layer, outline, value, cv2.LINE_8, SHIFT)

    def _to_pixels(self, points: PlanePoints, car: Pose) -> NDArray[np.int32]:
        seen = (points - car.position) / car.heading
        return fixed_point(self._car_pixel - 1j * self._scale * seen.conj())


def _box(sizes: PlanePoints) -> PlanePoints:
    """[..., 4] corners of boxes of `length + 1j * width`, which stand at 0 and face east."""
    ahead = sizes.real[..., None] * CORNERS.real
    return np.asarray(ahead + 1j * sizes.imag[..., None] * CORNERS.imag)


def fixed_point(pixels: PlanePoints) -> NDArray[np.int32]:
    """[..., 2] coordinates for OpenCV's drawing with `SHIFT`, from `column + 1j * row`."""
    return as_pairs(pixels * 2**SHIFT).astype(np.int32)


def draw_lanes(graph: LaneGraph, corner: complex, scale: float, pixels: int) -> Image:
    """A square that is 255 on the lanes. Columns run east from `corner`, and rows north.

    Args:
        scale: pixels to a metre.
    """
    picture = np.zeros((pixels, pixels), np.uint8)
    side = pixels / scale
    near = np.abs(graph.points - corner - side * (0.5 + 0.5j)) < 0.75 * side + 10
    for lane in np.unique(graph.lane_of[near]).tolist():
        own = slice(graph.first[lane], graph.last[lane] + 1)
        left = 1j * graph.directions[own] * graph.half_widths[own]
        outline = np.concatenate([graph.points[own] + left, (graph.points[own] - left)[::-1]])
        cv2.fillPoly(picture, [fixed_point((outline - corner) * scale)], 255, cv2.LINE_8, SHIFT)
    return picture


_cached_tile = functools.lru_cache(maxsize=128)(draw_lanes)
