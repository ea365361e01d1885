"""Updates of a tiny network as one XLA program, where TensorFlow's cost for each operation would
outweigh the arithmetic."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from coach.backend import Tensor, Tensors, direct_caller, tf
from coach.networks.descent import summed, traced
from coach.networks.network import BaseNetwork
from coach.problem import Array, Arrays

LARGEST_MATRIX = 128 * 128
"""XLA's own matrix products lose to oneDNN's from about twice this width."""
FROM_UPDATE = 2000
"""Compiling takes as long as a few thousand updates, which a short run would not earn back. A
count, unlike a timing, leaves a seeded run repeatable."""

Step = Callable[[Tensors, Tensor, Tensor, Tensor], Tensors]
"""One update, from a batch, its rows, their number and the learning rate."""


def suits_xla(network: BaseNetwork) -> bool:
    """Small dense layers alone: an LSTM's sequences and a dictionary have no fixed shape."""
    shapes = [weight.shape for weight in network.trainable_weights]
    tiny = all(len(shape) <= 2 and math.prod(shape) <= LARGEST_MATRIX for shape in shapes)
    return tiny and not network.state_size and not network.tables


class Fused:
    """XLA needs fixed shapes. So it takes minibatches of one size, laid out in order and padded
    to a power of two in number."""

    def __init__(self, step: Step, size: int) -> None:
        self._step, self._size = step, size
        self._room, self._has_failed = 0, False
        self.seconds_compiling = 0.0

    def takes(self, minibatches: Sequence[Array]) -> bool:
        return not self._has_failed and all(len(rows) == self._size for rows in minibatches)

    def __call__(self, batch: Arrays, rows: Array, rate: np.float32) -> Arrays | None:
        """The means of the signals; or None, with nothing done, if XLA cannot compile the step."""
        count = len(rows) // self._size
        if count > self._room and not self._compile(batch, 1 << (count - 1).bit_length()):
            return None
        rows = np.resize(rows, self._room * self._size)
        arrays = [batch[key].take(rows, axis=0) for key in self._keys]
        return dict(zip(self._names, self._call([*arrays, np.int32(count), rate]), strict=True))

    def _compile(self, batch: Arrays, room: int) -> bool:
        start, self._keys = time.perf_counter(), list(batch)
        blank: list[Any] = [
            np.zeros((room * self._size, *array.shape[1:]), array.dtype) for array in batch.values()
        ]
        blank += [np.int32(0), np.float32(0)]
        function = tf.function(self._steps, autograph=False, jit_compile=True)
        specs = [tf.TensorSpec(array.shape, array.dtype) for array in blank]
        outer = tf.function(lambda *flat: function(*flat), autograph=False).get_concrete_function(
            *specs
        )
        self._names, self._call = sorted(outer.structured_outputs), direct_caller(outer)
        try:
            self._call(blank)
        except tf.errors.OpError:  # a loss or a layer of the user's own has an operation it lacks
            self._has_failed = True
            return False
        finally:
            self.seconds_compiling += time.perf_counter() - start
        self._room = room
        return True

    def _steps(self, *flat: Tensor) -> Tensors:
        *arrays, count, rate = flat
        batch, size = dict(zip(self._keys, arrays, strict=True)), self._size
        step = traced(lambda rows: self._step(batch, rows, tf.constant(float(size)), rate), size)
        totals = summed(lambda index: step(index * size + tf.range(size)), count, step)
        return {name: total / tf.cast(count, tf.float32) for name, total in totals.items()}
