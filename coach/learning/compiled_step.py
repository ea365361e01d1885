"""Running a `train_step` on many minibatches in one call: eagerly, as a graph, or through XLA."""

import functools
import itertools
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from coach.backend import Tensor, tf
from coach.env_spec import Array, Arrays
from coach.learning.control_flow import sum_over
from coach.learning.graph_function import GraphFunction
from coach.learning.minibatches import count_rows, is_whole_batch, take_rows
from coach.learning.traced_step import TracedStep, TrainStep
from coach.learning.xla import XlaUpdates

if TYPE_CHECKING:
    from coach.learning.learner import Learner

Metrics = dict[str, float]


class UpdateResult(NamedTuple):
    """What some updates in a row returned."""

    metrics: Metrics
    """Each is a mean over the updates."""
    td_errors: Array | None = None
    """For each row of the batch, the size of its TD error, if a prioritised replay needs it."""


PendingResult = Callable[[], UpdateResult]
"""Waits until the updates have been made, and returns their result."""


class CompiledStep:
    """One `train_step`, and the programs that repeat it.

    Each argument and result of a call to TensorFlow has its cost. So the settings of all updates
    go in as one array, with a row for each: its number, its learning rate, and the rates of the
    target networks. And all results come back as one vector: the metrics, any TD errors, and the
    new weights for acting in NumPy.
    """

    def __init__(self, learner: "Learner", step: TrainStep) -> None:
        self._learner = learner
        self.traced = TracedStep(learner, step)
        device, eager = learner.placement.devices[0], learner.preset.eager
        self._whole_graph = GraphFunction(self._whole_batch, device, eager=eager)
        self._equal_graph = GraphFunction(self._equal_minibatches, device, eager=eager)
        self._any_graph = GraphFunction(self._any_minibatches, device, eager=eager)
        self.xla = XlaUpdates(self._whole_batch, self._equal_minibatches, device)
        self._seconds_warming_up = 0.0
        self._names: list[str] = []
        self._occasional_names: list[str] = []
        self._weights_size = 0
        self.has_td_errors = False

    @property
    def seconds_compiling(self) -> float:
        """The time that updates have spent waiting for their programs."""
        return self._seconds_warming_up + self.xla.seconds_compiling

    def start(self, batch: Arrays, minibatches: Sequence[Array], settings: Array) -> PendingResult:
        """Make an update for each array of rows, in a graph."""
        if not self._learner.have_fixed_size(minibatches):
            rows = np.concatenate(minibatches, dtype=np.int32)
            bounds = np.array([0, *itertools.accumulate(map(len, minibatches))], np.int32)
            self._warm_up(self._any_graph, batch, rows, bounds[:1], settings)
            packed = self._any_graph.start(batch, rows, bounds, settings)
        elif is_whole_batch(minibatches, batch):
            packed = self._start_whole_graph(batch, settings)
        else:
            rows = np.array(minibatches, np.int32)
            self._warm_up(self._equal_graph, batch, rows, settings, np.int32(0))
            packed = self._equal_graph.start(batch, rows, settings, np.int32(len(rows)))
        return self._pending(packed, batch, len(minibatches))

    def start_xla(
        self, batch: Arrays, minibatches: Sequence[Array], settings: Array
    ) -> PendingResult:
        """The same through XLA, for minibatches of the fixed size. It may raise `XlaError`."""
        packed = self.xla.start(batch, minibatches, settings)
        return self._pending(packed, batch, len(minibatches))

    def _warm_up(self, graph: GraphFunction, *args_for_no_update: Any) -> None:
        """Before a graph's first use, have TensorFlow optimise it, and time that."""
        if graph.needs_tracing:
            start = time.perf_counter()
            graph(*args_for_no_update)
            self._seconds_warming_up += time.perf_counter() - start

    def _start_whole_graph(self, batch: Arrays, settings: Array) -> Tensor:
        """This graph has no loop to leave empty, so its first update counts as warming up."""
        is_first, start = self._whole_graph.needs_tracing, time.perf_counter()
        packed = self._whole_graph.start(batch, settings)
        if is_first:
            self._seconds_warming_up += time.perf_counter() - start
        return packed

    # The programs

    def _whole_batch(self, batch: Any, settings: Tensor) -> Tensor:
        """One update on all of a batch, which needs no loop and no copy of its rows."""
        return self._pack(self.traced(batch, settings[0]))

    def _equal_minibatches(
        self, batch: Any, rows: Tensor, settings: Tensor, count: Tensor
    ) -> Tensor:
        """An update for each of the first `count` of the [U, B] rows."""

        def one(index: Tensor) -> Any:
            return self._on_rows(batch, rows[index], settings[index])

        return self._pack(sum_over(one, count, count_rows(batch)))

    def _any_minibatches(
        self, batch: Any, rows: Tensor, bounds: Tensor, settings: Tensor
    ) -> Tensor:
        """An update for each stretch of `rows` between two `bounds`."""
        count = tf.size(bounds) - 1
        size = tf.cast(tf.size(rows), tf.float32) / tf.cast(count, tf.float32)

        def one(index: Tensor) -> Any:
            own_rows = rows[bounds[index] : bounds[index + 1]]
            return self._on_rows(batch, own_rows, settings[index], size)

        return self._pack(sum_over(one, count, count_rows(batch)))

    def _on_rows(
        self, batch: Any, rows: Tensor, settings: Tensor, mean_size: Tensor | None = None
    ) -> Any:
        """One update. Its results can be added to those on other rows of the batch."""
        sums, counts, td_errors = self.traced(take_rows(batch, rows), settings, mean_size)
        in_batch = [tf.scatter_nd(rows[:, None], each, [count_rows(batch)]) for each in td_errors]
        return sums, counts, in_batch

    # Their results

    def _pack(self, results: Any) -> Tensor:
        sums, counts, td_errors = results
        self._names, self._occasional_names = sorted(sums), sorted(counts)
        self.has_td_errors = bool(td_errors)
        scalars = [sums[name] for name in self._names]
        scalars += [counts[name] for name in self._occasional_names]
        weights = self._learner.inference.flat_weights()
        self._weights_size = weights.shape[0]
        return tf.concat([tf.convert_to_tensor(scalars, tf.float32), *td_errors, weights], axis=0)

    def _pending(self, packed: Tensor, batch: Arrays, updates: int) -> PendingResult:
        version = self._learner.inference.note_change()
        rows = len(next(iter(batch.values())))
        return functools.partial(self._unpack, packed, rows, updates, version)

    def _unpack(self, result: Tensor, rows: int, updates: int, version: int) -> UpdateResult:
        packed = result.numpy()
        end = len(self._names) + len(self._occasional_names)
        means = (packed[:end] / np.float32(updates)).tolist()
        metrics = dict(zip(self._names, means, strict=False))
        for name, share in zip(self._occasional_names, means[len(self._names) :], strict=True):
            if share:
                metrics[name] /= share
            else:
                del metrics[name]
        self._learner.inference.load_weights(packed[len(packed) - self._weights_size :], version)
        return UpdateResult(metrics, packed[end : end + rows] if self.has_td_errors else None)
