"""Sampling in proportion to priorities, in logarithmic time."""

import numpy as np

from coach.env_spec import Array

FAN = 32
"""Children of each node. A wide tree is shallow, and each level is one call to NumPy."""


class SumTree:
    """Non-negative weights, and above them levels of sums."""

    def __init__(self, size: int) -> None:
        self._levels: list[Array] = []
        while size > 1 or not self._levels:
            size = -(-size // FAN)
            self._levels.append(np.zeros((size, FAN)))

    def __getitem__(self, indices: Array) -> Array:
        weights: Array = self._levels[0].reshape(-1)[indices]
        return weights

    def __setitem__(self, indices: Array, weights: Array | float) -> None:
        for level in self._levels:
            level.reshape(-1)[indices] = weights
            indices = indices // FAN
            weights = level[indices].sum(axis=1)  # added anew, so that rounding cannot pile up

    def sample(self, count: int, random: np.random.Generator) -> Array:
        """Sample indices, each with the chance of its share of all weights. One must be above 0."""
        indices = np.zeros(count, np.int64)
        for level in reversed(self._levels):
            sums = level[indices].cumsum(axis=1)
            marks = (1 - random.random((count, 1))) * sums[:, -1:]
            indices = indices * FAN + (sums < marks).sum(axis=1)
        return indices
