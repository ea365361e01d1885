"""Made-up observations, masks and noise, so that a check needs no simulator."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces

from coach.env_spec import Array
from coach.preprocessing.spaces import Space

_WIDEST = 1e4
"""A bound beyond this says nothing of where the values lie."""
_BLOCKS = 6


def observation(space: Any, random: np.random.Generator) -> Any:
    match space:
        case spaces.Dict():
            return {key: observation(part, random) for key, part in space.items()}
        case spaces.Tuple():
            return tuple(observation(part, random) for part in space)
        case spaces.Box():
            return _in_box(space, random)
    return _sample(space, random)


def _sample(space: Space, random: np.random.Generator) -> Any:
    space.seed(int(random.integers(2**31)))
    return space.sample()


def _in_box(box: spaces.Box, random: np.random.Generator) -> Array:
    """Blocks with noise on top, since resizing would blur noise alone to an even grey."""
    low, high = box.low.astype(np.float64), box.high.astype(np.float64)
    blocks = random.random([min(side, _BLOCKS) for side in box.shape])
    blocks = blocks[np.ix_(*(np.arange(side) * min(side, _BLOCKS) // side for side in box.shape))]
    shares = blocks + random.random() * (random.random(box.shape) - blocks)
    reach = np.where(high / 2 - low / 2 < _WIDEST, np.inf, 10 ** random.uniform(-1, 1))
    nearest = np.clip(0, low, high)
    low, high = np.maximum(low, nearest - reach), np.minimum(high, nearest + reach)
    values = low + (high - low) * shares
    return np.asarray(values if box.dtype.kind == "f" else np.rint(values), box.dtype)


def mask(choices: tuple[int, ...], random: np.random.Generator) -> Array:
    """It allows about half of the options of each choice, and at least one."""
    draws = [random.random(count) for count in choices]
    return np.concatenate([(each > 0.5) | (each == each.max()) for each in draws])


def noise(size: int, random: np.random.Generator) -> Array:
    """Wider than normal, so that a small ε has its turn."""
    return random.uniform(-4, 4, size).astype(np.float32)


class Draws:
    """Stands in for a random generator, and draws what a file makes of the same noise."""

    def __init__(self, noise: Array) -> None:
        self._left = noise.astype(np.float64)

    def normal(self, size: Any) -> Array:
        drawn, self._left = np.split(self._left, [np.prod(size)])
        return drawn.reshape(size)

    def random(self, size: Any) -> Array:
        erfc = np.vectorize(math.erfc, otypes=[float])
        return np.asarray(0.5 * erfc(-self.normal(size) / math.sqrt(2)))

    def gumbel(self, size: Any) -> Array:
        return np.asarray(-np.log(-np.log(self.random(size))))

    def integers(self, high: int, size: int) -> Array:
        """The seed of noisy layers, whose strength in evaluation is 0."""
        return np.zeros(size, int)
