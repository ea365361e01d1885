"""Made-up observations, masks and noise, so that a check needs no simulator."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces

from coach.env_spec import Array

_WIDE_HALF_RANGE = 1e4
"""Bounds that are wider than this say nothing of where the real values lie."""
_BLOCKS = 6
"""The most blocks along each axis of a made-up array."""


def observation(space: Any, random: np.random.Generator) -> Any:
    """Make up a member of an observation space."""
    match space:
        case spaces.Dict():
            return {key: observation(part, random) for key, part in space.items()}
        case spaces.Tuple():
            return tuple(observation(part, random) for part in space)
        case spaces.Box():
            return _array_in_box(space, random)
    space.seed(int(random.integers(2**31)))
    return space.sample()


def _array_in_box(box: spaces.Box, random: np.random.Generator) -> Array:
    """Make up an array of even blocks mixed with noise. Resizing would blur pure noise to grey."""
    levels = random.random([min(side, _BLOCKS) for side in box.shape])
    block_indices = [np.arange(side) * min(side, _BLOCKS) // side for side in box.shape]
    blocks = levels[np.ix_(*block_indices)]
    noise_share = random.random()
    fractions = blocks + noise_share * (random.random(box.shape) - blocks)

    # Between wide bounds, stay within 0.1 to 10 of the value that is nearest to 0.
    low = box.low.astype(np.float64)
    high = box.high.astype(np.float64)
    is_narrow = high / 2 - low / 2 < _WIDE_HALF_RANGE  # high - low could overflow
    radius = np.where(is_narrow, np.inf, 10 ** random.uniform(-1, 1))
    nearest_to_zero = np.clip(0, low, high)
    low = np.maximum(low, nearest_to_zero - radius)
    high = np.minimum(high, nearest_to_zero + radius)

    values = low + (high - low) * fractions
    if box.dtype.kind != "f":
        values = np.rint(values)
    return np.asarray(values, box.dtype)


def mask(choices: tuple[int, ...], random: np.random.Generator) -> Array:
    """Make up a flat mask that allows about half of each choice's options, and at least one."""
    draws = [random.random(count) for count in choices]
    return np.concatenate([(each > 0.5) | (each == each.max()) for each in draws])


def noise(size: int, random: np.random.Generator) -> Array:
    """Make up a `noise` input. It is wider than normal noise, so that even a small ε explores."""
    return random.uniform(-4, 4, size).astype(np.float32)


class NoiseGenerator:
    """Stands in for NumPy's random generator, and derives its draws from a file's `noise` input.

    With it, the live exploration policy makes the same random choices as the file.
    """

    def __init__(self, noise: Array) -> None:
        self._unused = noise.astype(np.float64)

    def normal(self, size: Any) -> Array:
        """Return the next numbers of the noise."""
        count = np.prod(size)
        drawn = self._unused[:count]
        self._unused = self._unused[count:]
        return drawn.reshape(size)

    def random(self, size: Any) -> Array:
        """Return the next numbers, made uniform by the normal distribution function."""
        erfc = np.vectorize(math.erfc, otypes=[float])
        return np.asarray(0.5 * erfc(-self.normal(size) / math.sqrt(2)))

    def gumbel(self, size: Any) -> Array:
        """Return the next numbers as Gumbel noise."""
        return np.asarray(-np.log(-np.log(self.random(size))))

    def integers(self, high: int, size: int) -> Array:
        """Return zeros. They only seed the noisy layers, which add no noise in evaluation."""
        return np.zeros(size, int)
