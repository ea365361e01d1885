"""People who walk round the blocks, on the sidewalk."""

import functools

import numpy as np

from ..driving.geometry import IndexArray, PlanePoints, directions, resample, simplify
from ..driving.task import STEP_SECONDS
from .ground import Ground

FROM_ROAD = 2.0
"""Metres from the kerb to the middle of their path."""
KEEP_RIGHT = 0.5
STRIDE = 0.25
"""Metres from one point of a path to the next."""
SPEEDS = (0.9, 1.6)


class Pedestrians:
    """They walk along closed paths. Call `reset` for each episode, and `advance` for each step."""

    positions: PlanePoints
    headings: PlanePoints

    def __init__(self, ground: Ground, count: int) -> None:
        self.count = count
        self._points, self._directions, self._loop_size, self._loop_start = _paths(ground)

    def reset(self, random: np.random.Generator) -> None:
        places = random.integers(len(self._points), size=self.count)
        self._first = self._loop_start[places]
        self._size = self._loop_size[places]
        self._along = (places - self._first).astype(float)
        self._speeds = random.uniform(*SPEEDS, self.count) * random.choice([-1, 1], self.count)
        self.advance()

    def advance(self) -> None:
        self._along += self._speeds * STEP_SECONDS / STRIDE
        passed = np.floor(self._along)
        places = self._first + passed.astype(int) % self._size
        onward = self._directions[places]
        self.headings = onward * np.sign(self._speeds)
        middles = self._points[places] + onward * (self._along - passed) * STRIDE
        self.positions = middles - 1j * self.headings * KEEP_RIGHT


@functools.lru_cache(maxsize=4)
def _paths(ground: Ground) -> tuple[PlanePoints, PlanePoints, IndexArray, IndexArray]:
    """The points of all paths, and for each its direction, and its path's size and first point."""
    outlines = [simplify(line, 0.4, closed=True) for line in ground.outlines(FROM_ROAD)]
    loops = [resample(np.append(line, line[0]), STRIDE) for line in outlines if len(line) > 2]
    sizes = np.array([len(loop) for loop in loops])
    return (
        np.concatenate(loops),
        np.concatenate([directions(loop) for loop in loops]),
        sizes.repeat(sizes),
        (sizes.cumsum() - sizes).repeat(sizes),
    )
