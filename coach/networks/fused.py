"""Updates as one XLA program, where dispatching each operation would cost more than doing it."""

import math
import time
from collections.abc import Callable

import numpy as np

from coach.backend import GPUS, Tensor, Tensors, tf
from coach.env_spec import Array, Arrays
from coach.networks.compiled import Compiled
from coach.networks.descent import averaged, traced
from coach.networks.network import BaseNetwork

LARGEST_MATRIX = 256 * 256
"""On a CPU, XLA and oneDNN draw level here. With convolutions, XLA takes twice as long."""
FROM_UPDATE = 2000
"""Compiling takes as long as a few thousand small updates, which a short run would not earn back.
A count, unlike a timing, leaves a seeded run repeatable."""

Step = Callable[[Tensors, Tensor, Tensor, Tensor], Tensors]
"""One update, from a batch, its rows, their number and the learning rate."""


def is_small(network: BaseNetwork) -> bool:
    shapes = [weight.shape for weight in network.trainable_weights]
    return all(len(shape) <= 2 and math.prod(shape) <= LARGEST_MATRIX for shape in shapes)


def suits_xla(network: BaseNetwork) -> bool:
    """An LSTM's sequences and a dictionary have no fixed shape."""
    return (bool(GPUS) or is_small(network)) and not network.state_size and not network.tables


class Fused:
    """XLA needs fixed shapes. So it takes minibatches of one size, and pads their number and the
    batch to powers of two. There is a program for each pair of those."""

    def __init__(
        self,
        step: Step,
        pack: Callable[[Tensors], Tensor],
        size: int,
        note_seconds: Callable[[float], None],
    ) -> None:
        """`pack` makes the result from the signals. `note_seconds` hears of each compilation."""
        self._step, self._pack, self._size, self._note_seconds = step, pack, size, note_seconds
        self._programs: dict[tuple[int, int], Compiled] = {}
        self.has_failed = False

    def __call__(self, batch: Arrays, rows: Array, rate: np.float32) -> Array | None:
        """None, with nothing done, if XLA cannot compile the step."""
        count, length = len(rows) // self._size, len(next(iter(batch.values())))
        key = room, batch_room = _power_of_two(count), _power_of_two(length)
        if batch_room > length:
            batch = {name: _padded(array, batch_room) for name, array in batch.items()}
        args = batch, _padded(rows, room * self._size), np.int32(count), rate
        if key in self._programs:
            return np.asarray(self._programs[key](*args))
        start, program = time.perf_counter(), Compiled(self._steps, xla=True)
        try:
            packed = program(*args)
        except tf.errors.OpError:  # a loss or a layer of the user's own has an operation it lacks
            self.has_failed = True
            return None
        finally:
            self._note_seconds(time.perf_counter() - start)
        self._programs[key] = program
        return np.asarray(packed)

    def _steps(self, batch: Tensors, rows: Tensor, count: Tensor, rate: Tensor) -> Tensor:
        size = tf.constant(float(self._size))
        if rows.shape[0] == self._size:
            return self._pack(self._step(batch, rows, size, rate))
        step = traced(lambda chosen: self._step(batch, chosen, size, rate), self._size)
        each = tf.reshape(rows, [-1, self._size])
        return self._pack(averaged(lambda index: step(each[index]), count, step))


def _power_of_two(count: int) -> int:
    return 1 << (count - 1).bit_length()


def _padded(array: Array, length: int) -> Array:
    if len(array) == length:
        return array
    return np.concatenate([array, np.zeros((length - len(array), *array.shape[1:]), array.dtype)])
