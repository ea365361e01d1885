"""What other cars and pedestrians look like. Each stands at 0 and faces east."""

import itertools
from collections.abc import Iterator

from ..driving.cameras import Tag
from .car import LENGTH, WIDTH
from .scenery import Colour, Panel, Scenery, Wall, scaled

PAINTS: tuple[Colour, ...] = (
    (200, 44, 40),
    (236, 236, 232),
    (44, 96, 190),
    (238, 186, 44),
    (150, 158, 166),
    (40, 140, 128),
)
GLASS = (36, 48, 62)
TYRE = (22, 22, 24)
HEADLIGHT, TAIL_LIGHT = (255, 250, 214), (255, 70, 50)
SKIN, TROUSERS = (214, 164, 130), (44, 52, 84)
PERSON_SIZE = 0.26 + 0.46j
"""`length + 1j * width`."""
DETAIL_WITHIN = 50.0

Detail = tuple[float, float, float, float, Colour]
"""Its ends, as shares of its wall's length; its bottom and top, in metres; and its colour."""


def van(paint: Colour) -> Scenery:
    front, left, back, right = _sides(LENGTH, WIDTH)
    flank: list[Detail] = [(0.06, 0.46, 1.05, 1.5, GLASS), (0.54, 0.94, 1.05, 1.5, GLASS)]
    flank += [(0.1, 0.26, 0, 0.62, TYRE), (0.74, 0.9, 0, 0.62, TYRE)]

    def end(lamp: Colour) -> list[Detail]:
        lamps = [(0.05, 0.22, 0.68, 0.86, lamp), (0.78, 0.95, 0.68, 0.86, lamp)]
        tyres = [(0.02, 0.17, 0, 0.3, TYRE), (0.83, 0.98, 0, 0.3, TYRE)]
        return [(0.08, 0.92, 1.05, 1.5, GLASS), *tyres, (0, 1, 0.25, 0.45, GLASS), *lamps]

    return Scenery(
        [
            list(_wall(side, (0.25, 1.62, scaled(paint, shade)), details, Tag.CAR))
            for side, shade, details in (
                (front, 1.0, end(HEADLIGHT)),
                (left, 0.8, flank),
                (back, 0.92, end(TAIL_LIGHT)),
                (right, 0.8, flank),
            )
        ]
    )


def person(shirt: Colour) -> Scenery:
    details: list[Detail] = [(0.08, 0.44, 0, 0.85, TROUSERS), (0.56, 0.92, 0, 0.85, TROUSERS)]
    details += [(0.28, 0.72, 1.48, 1.75, SKIN)]
    sides = _sides(PERSON_SIZE.real, PERSON_SIZE.imag)
    walls: list[Wall] = [
        list(_wall(side, (0.85, 1.48, scaled(shirt, shade)), details, Tag.PEDESTRIAN))
        for side, shade in zip(sides, (1.0, 0.8, 0.92, 0.8), strict=True)
    ]
    return Scenery(walls)


def _sides(length: float, width: float) -> list[tuple[complex, complex]]:
    """The front, left, back and right of a box, each facing out."""
    corners = [complex(x * length, y * width) / 2 for x, y in ((1, -1), (1, 1), (-1, 1), (-1, -1))]
    return list(itertools.pairwise([*corners, corners[0]]))


def _wall(
    side: tuple[complex, complex],
    body: tuple[float, float, Colour],
    details: list[Detail],
    tag: Tag,
) -> Iterator[Panel]:
    start, end = side
    yield Panel(start, end, *body, tag=tag)
    for left, right, bottom, top, colour in details:
        ends = start + left * (end - start), start + right * (end - start)
        yield Panel(*ends, bottom, top, colour, DETAIL_WITHIN, tag=tag)
