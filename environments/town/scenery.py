"""Buildings, hedges and traffic as upright panels, for drawing and for collisions."""

import copy
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..driving.cameras import Tag
from ..driving.geometry import FloatArray, IndexArray, PlanePoints

Colour = tuple[float, float, float]


def scaled(colour: Colour, factor: float) -> Colour:
    red, green, blue = colour
    return red * factor, green * factor, blue * factor


class Panel(NamedTuple):
    """An upright rectangle. Seen from its front, `start` is on the left."""

    start: complex
    end: complex
    bottom: float
    top: float
    colour: Colour
    visible_within: float = np.inf
    """Metres beyond which it is too small to be worth drawing."""
    disc: bool = False
    """Instead a disc at `start`, from `bottom` to `top`, that always faces the camera."""
    tag: Tag = Tag.BUILDING


Wall = Sequence[Panel]
"""A solid panel, then the details that are drawn over it."""


class Scenery:
    """Walls as arrays, with a row for each panel."""

    def __init__(self, walls: Sequence[Wall]) -> None:
        panels = [panel for wall in walls for panel in wall]
        self.ends: PlanePoints = np.array([(panel.start, panel.end) for panel in panels], complex)
        self.heights: FloatArray = np.array([(panel.bottom, panel.top) for panel in panels], float)
        self.colours: FloatArray = np.array([panel.colour for panel in panels], float)
        self.visible_within: FloatArray = np.array([panel.visible_within for panel in panels])
        self.discs = np.array([panel.disc for panel in panels])
        self.tags = np.array([panel.tag for panel in panels], np.uint8)
        # These have a row for each wall.
        self.panel_counts: IndexArray = np.array([len(wall) for wall in walls])
        self.middles: PlanePoints = np.array([(wall[0].start + wall[0].end) / 2 for wall in walls])
        self.halves: PlanePoints = np.array([(wall[0].end - wall[0].start) / 2 for wall in walls])
        self.radii: FloatArray = np.abs(self.halves)

    @staticmethod
    def join(parts: Sequence["Scenery"]) -> "Scenery":
        joined = copy.copy(parts[0])
        for name in vars(joined):
            setattr(joined, name, np.concatenate([getattr(part, name) for part in parts]))
        return joined

    def placed(
        self, walls: NDArray[np.bool_], positions: PlanePoints, headings: PlanePoints
    ) -> "Scenery":
        """The chosen walls, each turned about the origin to its heading, and then moved."""
        part = copy.copy(self)
        panels = walls.repeat(self.panel_counts)
        for name, rows in vars(self).items():
            setattr(part, name, rows.compress(walls if len(rows) == len(walls) else panels, axis=0))
        part.middles = positions + headings * part.middles
        part.halves = headings * part.halves
        counts = part.panel_counts
        part.ends = positions.repeat(counts)[:, None] + headings.repeat(counts)[:, None] * part.ends
        return part

    def touches(self, position: complex, heading: complex, length: float, width: float) -> bool:
        """Whether any wall meets a box centred on `position`."""
        return self.touched(position, heading, length, width) is not None

    def touched(
        self, position: complex, heading: complex, length: float, width: float
    ) -> int | None:
        """The index of a wall that meets a box centred on `position`, if any does."""
        x = length / 2
        y = width / 2
        near = np.flatnonzero(np.abs(self.middles - position) <= self.radii + abs(complex(x, y)))
        for wall in near.tolist():
            middle = (complex(self.middles[wall]) - position) / heading
            half = complex(self.halves[wall]) / heading
            # The separating axis test, on the sides of the box and on the wall.
            if (
                abs(middle.real) <= x + abs(half.real)
                and abs(middle.imag) <= y + abs(half.imag)
                and abs((middle * half.conjugate()).imag) <= x * abs(half.imag) + y * abs(half.real)
            ):
                return int(wall)
        return None
