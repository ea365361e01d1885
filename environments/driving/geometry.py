"""Plane geometry in complex numbers.

A point is `east + 1j * north` in metres, and a direction is a number of length 1. Multiplying by
`1j` turns left, and `(point - origin) / direction` is `ahead + 1j * left` as seen from there.
"""

import cmath
import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

PlanePoints = NDArray[np.complex128]
FloatArray = NDArray[np.float64]
IndexArray = NDArray[np.intp]

NO_LENGTH = 1e-9
"""Metres below which a vector's direction is only rounding error."""


class Pose(NamedTuple):
    position: complex
    heading: complex


def unit(vector: complex) -> complex:
    """The direction of a vector. One of no length counts as pointing east."""
    if abs(vector) < NO_LENGTH:
        return 1 + 0j
    return vector / abs(vector)


def as_pairs(points: PlanePoints) -> NDArray[np.float32]:
    """[..., 2] coordinates, as OpenCV takes them."""
    return np.stack([points.real, points.imag], axis=-1).astype(np.float32)


def from_pairs(pairs: ArrayLike) -> PlanePoints:
    """Points from [..., 2] coordinates, as OpenCV gives them."""
    return np.array(pairs, np.float64).ravel().view(np.complex128)


def length_along(line: PlanePoints) -> FloatArray:
    """The distance along a polyline to each of its points."""
    return np.concatenate([[0.0], np.abs(np.diff(line)).cumsum()])


def resample(line: PlanePoints, spacing: float) -> PlanePoints:
    """The same polyline from end to end, in equal steps of at most `spacing`."""
    along = length_along(line)
    stations = np.linspace(0, along[-1], max(math.ceil(along[-1] / spacing), 1) + 1)
    return np.interp(stations, along, line)


def directions(line: PlanePoints) -> PlanePoints:
    """The direction of a polyline at each of its points, finite for any line.

    Where the line stands still or turns straight back, it has the direction of the last point
    before that has one, or else of the first after. A line of no length points east.
    """
    tangents: PlanePoints = np.gradient(line)
    defined = np.flatnonzero(np.abs(tangents) >= NO_LENGTH)
    if not defined.size:
        return np.ones(len(line), complex)
    previous = np.searchsorted(defined, np.arange(len(line)), side="right") - 1
    tangents = tangents[defined[previous.clip(0)]]
    return np.asarray(tangents / np.abs(tangents))


def simplify(line: PlanePoints, tolerance: float, closed: bool = False) -> PlanePoints:
    """Fewer points that stay within `tolerance` of a polyline."""
    return from_pairs(cv2.approxPolyDP(as_pairs(line), tolerance, closed))


def curve(start: complex, leaving: complex, end: complex, arriving: complex) -> PlanePoints:
    """A cubic Bézier curve between two poses, which approximates a circular arc where one fits."""
    turn = cmath.phase(arriving / leaving)
    handle = abs(end - start) / (3 * math.cos(turn / 4) ** 2)
    t = np.linspace(0, 1, 65, dtype=complex)
    return np.asarray(
        (1 - t) ** 3 * start
        + 3 * (1 - t) ** 2 * t * (start + handle * leaving)
        + 3 * (1 - t) * t**2 * (end - handle * arriving)
        + t**3 * end
    )


def round_corners(line: Sequence[complex], radius: float) -> PlanePoints:
    """A polyline with an arc in place of each corner."""
    pieces = [np.array(line[:1])]
    for before, corner, after in zip(line, line[1:], line[2:], strict=False):
        into = unit(corner - before)
        out = unit(after - corner)
        reach = radius * math.tan(abs(cmath.phase(out / into)) / 2)
        pieces.append(curve(corner - reach * into, into, corner + reach * out, out))
    return np.concatenate([*pieces, np.array(line[-1:])])
