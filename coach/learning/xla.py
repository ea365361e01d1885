"""Updates as one XLA program, where dispatching each operation would cost more than doing it."""

import math
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from coach.backend import Tensor, tf
from coach.env_spec import Array, Arrays
from coach.learning.graph_function import GraphFunction
from coach.learning.minibatches import count_rows, has_rows, is_whole_batch

LARGEST_SMALL_MATRIX = 256 * 256
"""On a CPU, XLA and oneDNN draw level here. With convolutions, XLA takes twice as long."""
FIRST_XLA_UPDATE = 2000
"""Compiling takes as long as so many small updates, which a graph makes in the meantime. A count,
unlike a timing, leaves a seeded run repeatable."""
_LEAST_PADDED_UPDATES = 64
"""So that PPO's last epoch mostly shares the program of its other epochs."""
_MAX_REASON_LENGTH = 400

_Shapes = tuple[int, int] | None
"""The padded numbers of minibatches and of rows; or `None` for one update on a whole batch."""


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
        whole_batch: makes one update, from a batch and [1, ...] settings.
        equal_minibatches: takes a batch, the [U, B] rows of its minibatches, their [U, ...]
            settings, and how many of the U are real.
    """

    def __init__(
        self,
        whole_batch: Callable[..., Tensor],
        equal_minibatches: Callable[..., Tensor],
        device: str,
    ) -> None:
        self._whole_batch = whole_batch
        self._equal_minibatches = equal_minibatches
        self._device = device
        self._programs: dict[_Shapes, GraphFunction] = {}
        self._has_run: set[_Shapes] = set()
        self._compiler: threading.Thread | None = None
        self.seconds_compiling = 0.0

    def compile_ahead(self, batch: Arrays, minibatches: Sequence[Array], settings: Array) -> None:
        """Begin to compile the program for such updates on another thread, and make none."""
        if self._compiler and self._compiler.is_alive():
            return
        shapes, args = _padded_arguments(batch, minibatches, settings)
        if shapes in self._programs:
            return
        with self._timed():
            dry_run = self._program(shapes).dry_run(*args)

        def compile_program() -> None:
            with suppress(tf.errors.OpError):  # the first real call fails too, and says why
                dry_run()

        self._compiler = threading.Thread(target=compile_program, name="XLA compiler")
        self._compiler.start()

    def start(self, batch: Arrays, minibatches: Sequence[Array], settings: Array) -> Tensor:
        """Make the updates and return the program's result, or raise `XlaError`."""
        shapes, args = _padded_arguments(batch, minibatches, settings)
        if shapes in self._has_run:
            return self._programs[shapes].start(*args)
        with self._timed():
            if self._compiler:
                self._compiler.join()
            try:
                result = self._program(shapes).start(*args)
                result.numpy()  # a queued call fails only here
            except tf.errors.OpError as error:
                tf.experimental.async_clear_error()
                raise XlaError(_reason(error)) from error
        self._has_run.add(shapes)
        return result

    def _program(self, shapes: _Shapes) -> GraphFunction:
        if shapes not in self._programs:
            function = self._whole_batch if shapes is None else self._equal_minibatches
            self._programs[shapes] = GraphFunction(function, self._device, xla=True)
        return self._programs[shapes]

    @contextmanager
    def _timed(self) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self.seconds_compiling += time.perf_counter() - start


def _padded_arguments(
    batch: Arrays, minibatches: Sequence[Array], settings: Array
) -> tuple[_Shapes, tuple[Any, ...]]:
    """Which program makes these updates, and its arguments."""
    if is_whole_batch(minibatches, batch):
        return None, (batch, settings)
    count = max(_power_of_two(len(minibatches)), _LEAST_PADDED_UPDATES)
    length = _power_of_two(count_rows(batch))
    padded = {key: _pad(x, length) if has_rows(key, x) else x for key, x in batch.items()}
    rows = _pad(np.array(minibatches, np.int32), count)
    args = type(batch)(padded), rows, _pad(settings, count), np.int32(len(minibatches))
    return (count, length), args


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
