"""Lines every street with buildings, and closes the gaps between them with hedges."""

import itertools
from collections.abc import Iterator

import cv2
import numpy as np

from ..driving.cameras import Tag
from ..driving.geometry import PlanePoints, as_pairs, resample, simplify, unit
from .ground import Ground
from .scenery import Colour, Panel, Scenery, Wall, scaled

SETBACK = 6.5
"""Metres from the road's edge to the frontage."""
LONGEST_PLOT = 19.0
SHORTEST_PLOT = 9.0
STOREY = 3.0
DETAIL_WITHIN = 45.0
GARDEN_WITHIN = 90.0

SUN = unit(-2 - 3j)
FACADES: tuple[Colour, ...] = (
    (240, 226, 196),
    (196, 110, 84),
    (228, 190, 128),
    (236, 232, 226),
    (168, 188, 204),
    (218, 160, 138),
    (160, 96, 80),
)
GLASS = (58, 78, 102)
HEDGE = (58, 100, 56)
LEAVES = (70, 122, 62)


def build_scenery(ground: Ground) -> Scenery:
    """An unbroken frontage round every block and round the town, the same each time."""
    builder = _SceneryBuilder(ground)
    for outline in ground.outlines(SETBACK):
        corners = simplify(outline, 0.6, closed=True)
        for side in zip(corners, np.roll(corners, -1), strict=True):
            for start, end in itertools.pairwise(resample(np.array(side), LONGEST_PLOT).tolist()):
                builder.fill_plot(start, end)
    builder.plant_trees()
    return Scenery(builder.walls)


class _SceneryBuilder:
    def __init__(self, ground: Ground) -> None:
        self.walls: list[Wall] = []
        self._ground = ground
        self._footprints: list[PlanePoints] = []
        self._gardens: list[complex] = []
        self._random = np.random.default_rng(0)

    def fill_plot(self, start: complex, end: complex) -> None:
        """A building with a strip of garden, or only a garden where no building fits."""
        if abs(end - start) >= SHORTEST_PLOT and self._random.random() < 0.85:
            corner = start + (end - start) * self._random.uniform(0.7, 0.88)
            back = 1j * unit(end - start) * self._random.uniform(8, 11)
            footprint = np.array([start, corner, corner + back, start + back])
            clear_of_streets = self._ground.from_road(footprint[2:]).min() >= SETBACK
            if clear_of_streets and self._is_vacant(footprint):
                self._add_building(footprint)
                start = corner
        self._add_garden(start, end)

    def plant_trees(self) -> None:
        """A tree in each garden that was not built over."""
        for spot in self._gardens:
            if self._is_vacant(spot + 2 * np.array([1, 1j, -1, -1j])):
                size = self._random.uniform(3.8, 5.4)
                leaves = scaled(LEAVES, self._random.uniform(0.85, 1.15))
                shade = scaled(leaves, 0.85)
                crown = Panel(spot, spot, 0, size, shade, GARDEN_WITHIN, True, Tag.VEGETATION)
                tip = crown._replace(bottom=0.6 * size, top=1.35 * size, colour=leaves)
                self.walls.append([crown, tip])

    def _is_vacant(self, footprint: PlanePoints) -> bool:
        return not any(
            cv2.intersectConvexConvex(as_pairs(footprint), as_pairs(other))[0] > 0
            for other in self._footprints
            if abs(other[0] - footprint[0]) < 2 * LONGEST_PLOT
        )

    def _add_building(self, footprint: PlanePoints) -> None:
        self._footprints.append(footprint)
        storeys = int(self._random.choice([1, 2, 2, 3]))
        paint = FACADES[self._random.integers(len(FACADES))]
        for start, end in itertools.pairwise([*footprint.tolist(), complex(footprint[0])]):
            colour = _lit(paint, start, end)
            eaves = storeys * STOREY + 0.5
            facade = Panel(start, end, 0, eaves + 0.5, colour)
            cornice = Panel(start, end, eaves, eaves + 0.5, scaled(colour, 0.6), DETAIL_WITHIN)
            self.walls.append([facade, cornice, *_windows(start, end, storeys)])

    def _add_garden(self, start: complex, end: complex) -> None:
        """A hedge too high to see over, with room for a tree behind it if it is long."""
        colour = _lit(HEDGE, start, end)
        self.walls.append([Panel(start, end, 0, 1.7, colour, GARDEN_WITHIN, tag=Tag.VEGETATION)])
        if abs(end - start) > 4.5:
            self._gardens.append((start + end) / 2 + 1j * unit(end - start) * 3.5)


def _windows(start: complex, end: complex, storeys: int) -> Iterator[Panel]:
    bays = max(int(abs(end - start) / 3.8), 1)
    half = 0.9 * unit(end - start)
    for storey, bay in itertools.product(range(storeys), range(bays)):
        middle = start + (end - start) * (bay + 0.5) / bays
        sill = storey * STOREY + 1.1
        yield Panel(middle - half, middle + half, sill, sill + 1.5, GLASS, DETAIL_WITHIN)


def _lit(colour: Colour, start: complex, end: complex) -> Colour:
    """The colour of a wall, by how squarely it faces the sun."""
    return scaled(colour, 0.85 + 0.15 * (-1j * unit(end - start) / SUN).real)
