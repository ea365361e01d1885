"""Running statistics of one part of the raw observation."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from coach.env_spec import Array
from coach.preprocessing.spaces import Path, Space, pick

_ROUNDING = 1e-5
"""The relative amount by which a value may exceed its bound."""


@dataclass
class Violation:
    """The step, flat index and value of the first invalid value of one kind."""

    step: int
    index: int
    value: float
    count: int = 1
    """How many observations had such a value."""


class ObservationStats:
    """The range, scale and violations of each value in one part. All arrays are flat."""

    def __init__(self, path: Path, space: Space) -> None:
        self._path = path
        self.space = space
        self.name = ".".join(map(str, path)) or "observation"
        low, high = _bounds(space)
        self.low = np.ravel(low).astype(np.float64)
        self.high = np.ravel(high).astype(np.float64)
        self._is_integer = not np.issubdtype(space.dtype, np.floating)
        self._floor = self.low - _ROUNDING * np.abs(self.low)
        self._ceiling = self.high + _ROUNDING * np.abs(self.high)
        self.minimum: Array | None = None
        self.maximum: Array | None = None
        self._squares = np.zeros(self.low.size)
        self.count = 0
        self.not_finite: Violation | None = None
        self.outside: Violation | None = None

    def update(self, observation: Any, step: int) -> Array:
        """Add an observation, and return this part's values.

        A part that is missing or has the wrong size is skipped: preprocessing reports it.
        """
        try:
            values = np.ravel(pick(observation, self._path))
            values = values if values.dtype == np.uint8 else values.astype(np.float64)
        except (LookupError, TypeError, ValueError):
            return np.zeros(0)
        if values.size != self.low.size:
            return values
        if values.dtype != np.uint8:
            # NaN, or too large for the float32 that the network gets.
            beyond = np.isnan(values) | (np.abs(values) > np.finfo(np.float32).max)
            if beyond.any():
                self.not_finite = _count_violation(self.not_finite, beyond, values, step)
                return values
            self._squares += np.square(values)
        if self.minimum is None or self.maximum is None:
            self.minimum = values.copy()
            self.maximum = values.copy()
        self.minimum = np.minimum(self.minimum, values)
        self.maximum = np.maximum(self.maximum, values)
        self.count += 1
        outside = (values < self._floor) | (values > self._ceiling)
        if self._is_integer and values.dtype != np.uint8:
            outside |= values != np.rint(values)
        if outside.any():
            self.outside = _count_violation(self.outside, outside, values, step)
        return values

    @property
    def root_mean_squares(self) -> Array:
        """The root mean square of each value. It is not tracked for uint8."""
        return np.sqrt(self._squares / max(self.count, 1))

    def label(self, indices: Any = ()) -> str:
        """The name of the part, or of the values at these flat indices: `position[0, 2]`."""
        places = [str(index) for index in np.ravel(indices)]
        if self.low.size == 1 or not places:
            return self.name
        shape = self.space.shape or ()
        if len(shape) > 1:
            return f"{self.name}{list(map(int, np.unravel_index(int(places[0]), shape)))}"
        if len(places) > 8:
            places = [*places[:8], "…"]
        return f"{self.name}[{', '.join(places)}]"


def _bounds(space: Any) -> tuple[Any, Any]:
    match space:
        case spaces.Box():
            return space.low, space.high
        case spaces.Discrete():
            return space.start, space.start + space.n - 1
        case spaces.MultiDiscrete():
            return space.start, space.start + space.nvec - 1
    return np.zeros(space.shape), np.ones(space.shape)


def _count_violation(
    violation: Violation | None, where: Array, values: Array, step: int
) -> Violation:
    if violation is None:
        index = int(where.argmax())
        return Violation(step, index, float(values[index]))
    violation.count += 1
    return violation
