"""People who walk round the blocks, on the sidewalk."""

import numpy as np

from ..driving.geometry import PlanePoints, directions, resample, simplify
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
        self._count = count
        outlines = [simplify(line, 0.4, closed=True) for line in ground.outlines(FROM_ROAD)]
        loops = [resample(np.append(line, line[0]), STRIDE) for line in outlines if len(line) > 2]
        self._points = np.concatenate(loops)
        self._directions = np.concatenate([directions(loop) for loop in loops])
        sizes = np.array([len(loop) for loop in loops])
        self._loop_size = sizes.repeat(sizes)
        self._loop_start = (sizes.cumsum() - sizes).repeat(sizes)

    def reset(self, random: np.random.Generator) -> None:
        places = random.integers(len(self._points), size=self._count)
        self._first = self._loop_start[places]
        self._size = self._loop_size[places]
        self._along = (places - self._first).astype(float)
        self._speeds = random.uniform(*SPEEDS, self._count) * random.choice([-1, 1], self._count)
        self.advance()

    def advance(self) -> None:
        self._along += self._speeds * STEP_SECONDS / STRIDE
        passed = np.floor(self._along)
        places = self._first + passed.astype(int) % self._size
        onward = self._directions[places]
        self.headings = onward * np.sign(self._speeds)
        middles = self._points[places] + onward * (self._along - passed) * STRIDE
        self.positions = middles - 1j * self.headings * KEEP_RIGHT
