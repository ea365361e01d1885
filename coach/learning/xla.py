"""Updates as one XLA program, where dispatching each operation would cost more than doing it."""

import math
import re
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from coach.backend import Tensor, tf
from coach.env_spec import Array, Arrays
from coach.learning.graph_function import GraphFunction

LARGEST_SMALL_MATRIX = 256 * 256
"""On a CPU, XLA and oneDNN draw level here. With convolutions, XLA takes twice as long."""
FIRST_XLA_UPDATE = 2000
"""Compiling takes as long as a few thousand small updates, which a short run would not earn back.
A count, unlike a timing, leaves a seeded run repeatable."""
_MAX_REASON_LENGTH = 400


def are_small(weights: Sequence[Any]) -> bool:
    """Whether these are the weights of small dense layers, which cost less than calling them."""
    return all(
        len(weight.shape) <= 2 and math.prod(weight.shape) <= LARGEST_SMALL_MATRIX
        for weight in weights
    )


class XlaError(Exception):
    """XLA could not compile or start a program. Nothing has been changed."""


class XlaUpdates:
    """Makes updates on minibatches of one size through XLA.

    XLA needs fixed shapes. So the batch and the number of minibatches are padded to powers of two,
    and there is a program for each pair of those.

    Args:
        function: takes a batch, the [U, B] rows of its minibatches, their [U, ...] settings, and
            how many of the U are real.
    """

    def __init__(self, function: Callable[..., Tensor], device: str) -> None:
        self._function = function
        self._device = device
        self._programs: dict[tuple[int, int], GraphFunction] = {}
        self.seconds_compiling = 0.0

    def __call__(self, batch: Arrays, rows: Array, settings: Array) -> Array:
        """Run `function`, or raise `XlaError`."""
        count, length = len(rows), len(next(iter(batch.values())))
        key = padded_count, padded_length = _power_of_two(count), _power_of_two(length)
        if padded_length > length:
            batch = type(batch)({name: _pad(x, padded_length) for name, x in batch.items()})
        args = batch, _pad(rows, padded_count), _pad(settings, padded_count), np.int32(count)
        if key in self._programs:
            return np.asarray(self._programs[key](*args))

        start = time.perf_counter()
        program = GraphFunction(self._function, self._device, xla=True)
        try:
            result = program(*args)
        except tf.errors.OpError as error:
            raise XlaError(_reason(error)) from error
        finally:
            self.seconds_compiling += time.perf_counter() - start
        self._programs[key] = program
        return np.asarray(result)


def _reason(error: Any) -> str:
    """The cause in one line, without the listing of the graph's nodes and their tracebacks."""
    lines = [line for line in error.message.splitlines() if line.strip()]
    causes = [line for line in lines if not re.match(r"\s|Graph execution|Detected at", line)]
    cause = re.sub(r"\{\{.*?\}\}|__inference_\w+(\[.*?\])?", "", (causes or lines or [""])[0])
    return f"{type(error).__name__}: {' '.join(cause.split())[:_MAX_REASON_LENGTH]}"


def _power_of_two(count: int) -> int:
    """The smallest that is `count` or more."""
    return 1 << (count - 1).bit_length()


def _pad(array: Array, length: int) -> Array:
    if len(array) == length:
        return array
    return np.concatenate([array, np.zeros((length - len(array), *array.shape[1:]), array.dtype)])
