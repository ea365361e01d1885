"""A mean and a variance that take in batch after batch."""

from typing import Self

import numpy as np

from coach.env_spec import Array
from coach.state import Stateful


class RunningMoments(Stateful):
    """Starts at mean 0 and variance 1, with next to no weight, and never forgets."""

    checkpoint_fields = {"mean": "mean", "variance": "variance", "count": "count"}

    def __init__(self, shape: tuple[int, ...] = ()) -> None:
        self.mean: Array = np.zeros(shape)
        self.variance: Array = np.ones(shape)
        self.count = 1e-4

    @property
    def std(self) -> Array:
        return np.sqrt(self.variance + 1e-8)

    def merge(self, batch: Array) -> None:
        """Take in the rows of `batch`."""
        total = self.count + len(batch)
        shifted = np.asarray(batch, np.float64) - self.mean  # a restored mean may be a plain float
        shift = shifted.sum(axis=0) / total
        squares = self.variance * self.count + np.square(shifted).sum(axis=0)
        self.variance = np.maximum(squares / total - np.square(shift), 0.0)
        self.mean = self.mean + shift
        self.count = total

    def to_array(self) -> Array:
        return np.stack([self.mean, self.variance, np.full_like(self.mean, self.count)])

    @classmethod
    def from_array(cls, array: Array) -> Self:
        moments = cls()
        moments.mean, moments.variance, moments.count = array[0], array[1], float(array[2].flat[0])
        return moments
