"""What one part of the observation has held, as the environment gave it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from coach.env_spec import Array
from coach.preprocessing.spaces import Path, Space, pick

_ROUNDING = 1e-5
"""The share of a bound by which a value may pass it."""


@dataclass
class Violation:
    """Values of one kind that should not have come."""

    step: int
    index: int
    value: float
    """These three are of the first one."""
    count: int = 1
    """The observations that held any."""


class ObservationStats:
    """Its arrays are flat, and have an entry for each of the part's values."""

    def __init__(self, path: Path, space: Space) -> None:
        self._path, self.space = path, space
        self.name = ".".join(map(str, path)) or "observation"
        self.low, self.high = (np.ravel(bound).astype(np.float64) for bound in _bounds(space))
        self._is_whole = not np.issubdtype(space.dtype, np.floating)
        self._floor = self.low - _ROUNDING * np.abs(self.low)
        self._ceiling = self.high + _ROUNDING * np.abs(self.high)
        self.least: Array | None = None
        self.most: Array | None = None
        self._squares, self.count = np.zeros(self.low.size), 0
        self.not_finite: Violation | None = None
        self.outside: Violation | None = None

    def take(self, observation: Any, step: int) -> Array:
        """The part's values. If it is missing or has the wrong size, preprocessing will say so."""
        try:
            values = np.ravel(pick(observation, self._path))
            values = values if values.dtype == np.uint8 else values.astype(np.float64)
        except (LookupError, TypeError, ValueError):
            return np.zeros(0)
        if values.size != self.low.size:
            return values
        if values.dtype != np.uint8:
            beyond = ~(np.abs(values) <= np.finfo(np.float32).max)
            if beyond.any():
                self.not_finite = _noted(self.not_finite, beyond, values, step)
                return values
            self._squares += np.square(values)
        if self.least is None or self.most is None:
            self.least = self.most = values.copy()
        self.least, self.most = np.minimum(self.least, values), np.maximum(self.most, values)
        self.count += 1
        outside = (values < self._floor) | (values > self._ceiling)
        if self._is_whole and values.dtype != np.uint8:
            outside |= values != np.rint(values)
        if outside.any():
            self.outside = _noted(self.outside, outside, values, step)
        return values

    @property
    def sizes(self) -> Array:
        """The root mean square of each value, unless they came as bytes."""
        return np.sqrt(self._squares / max(self.count, 1))

    def label(self, indices: Any = ()) -> str:
        """The part, or some of its values, as in `position[0, 2]`."""
        places = [str(index) for index in np.ravel(indices)]
        if self.low.size == 1 or not places:
            return self.name
        if len(shape := self.space.shape or ()) > 1:
            return f"{self.name}{list(map(int, np.unravel_index(int(places[0]), shape)))}"
        return f"{self.name}[{', '.join(places[:8] + ['…'] * (len(places) > 8))}]"


def _bounds(space: Any) -> tuple[Any, Any]:
    match space:
        case spaces.Box():
            return space.low, space.high
        case spaces.Discrete():
            return space.start, space.start + space.n - 1
        case spaces.MultiDiscrete():
            return space.start, space.start + space.nvec - 1
    return np.zeros(space.shape), np.ones(space.shape)


def _noted(offence: Violation | None, where: Array, values: Array, step: int) -> Violation:
    if offence is None:
        index = int(where.argmax())
        return Violation(step, index, float(values[index]))
    offence.count += 1
    return offence
