"""Taking minibatches out of a batch, and splitting one into passes or among devices."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from coach.backend import Tensor, Tensors, tf
from coach.env_spec import FIRST, Array, Arrays
from coach.learning.control_flow import add, result_or_zeros, sum_over

WHOLE = "whole/"
"""An entry of a batch with this prefix is never split: every pass and device gets all of it."""

AnyBatch = TypeVar("AnyBatch", bound=Tensors)


def count_rows(batch: Tensors) -> Tensor:
    """The number of rows: an int where the graph knows it, and otherwise a tensor."""
    column = next(x for key, x in batch.items() if has_rows(key, x))
    return column.shape[0] if column.shape[0] is not None else tf.shape(column)[0]


def take_rows(batch: AnyBatch, rows: Tensor) -> AnyBatch:
    """These rows of a batch, as a batch of the same class."""
    taken = {key: tf.gather(x, rows) if has_rows(key, x) else x for key, x in batch.items()}
    if FIRST in taken:  # an LSTM's sequence also starts wherever the rows jump
        follows_on = tf.concat([[False], tf.equal(rows[1:], rows[:-1] + 1)], axis=0)
        taken[FIRST] |= ~follows_on
    return type(batch)(taken)


def has_rows(key: str, value: Tensor) -> bool:
    """Whether an entry of a batch has a row for each step, as a tensor or an array."""
    if not isinstance(value, np.ndarray):
        value = tf.convert_to_tensor(value)
    return not key.startswith(WHOLE) and value.shape != ()


def is_whole_batch(minibatches: Sequence[Array], batch: Arrays) -> bool:
    """Whether there is a single minibatch, with all the rows of the batch in their order."""
    count = count_rows(batch)
    if len(minibatches) != 1 or len(minibatches[0]) != count:
        return False
    return minibatches[0].tobytes() == _all_rows(count)


@functools.lru_cache(maxsize=8)
def _all_rows(count: int) -> bytes:
    return np.arange(count).tobytes()


class Splitter:
    """Adds up a function's results over the parts of a minibatch.

    Args:
        max_pass_size: the most rows in one pass, to save memory; or `None`.
        devices: those that each take an equal share of a pass.
    """

    def __init__(self, max_pass_size: int | None, devices: Sequence[str]) -> None:
        self._max_pass_size = max_pass_size
        self._devices = devices
        self.splits = max_pass_size is not None or len(devices) > 1

    def sum(self, function: Callable[[Tensor], Any], count: Tensor) -> Any:
        """The sum of `function(rows)`, over parts that together have the rows below `count`."""
        if self._max_pass_size is None:
            return self._over_devices(function, tf.range(count), count)
        passes = (count - 1) // self._max_pass_size + 1
        size = (count - 1) // passes + 1

        def one_pass(index: Tensor) -> Any:
            rows = tf.range(index * size, tf.minimum((index + 1) * size, count))
            return self._over_devices(function, rows, count)

        return sum_over(one_pass, passes, count)

    def _over_devices(self, function: Callable[[Tensor], Any], rows: Tensor, count: Tensor) -> Any:
        """The weights stay on the first device, and each other one reads them from there."""
        if len(self._devices) == 1:
            return function(rows)
        total, size, shares = None, tf.size(rows), len(self._devices)
        for index, device in enumerate(self._devices):
            own = rows[index * size // shares : (index + 1) * size // shares]

            on_device = functools.partial(_on_device, device, function, own)
            total = add(total, result_or_zeros(tf.size(own) > 0, on_device, count))
        return total


def _on_device(device: str, function: Callable[[Tensor], Any], rows: Tensor) -> Any:
    with tf.device(device):
        return function(rows)
