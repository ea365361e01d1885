"""Running a `train_step` on many minibatches in one call: eagerly, as a graph, or through XLA."""

import itertools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from coach.backend import Tensor, Tensors, tf
from coach.env_spec import Array, Arrays
from coach.errors import InputError
from coach.learning.control_flow import sum_over
from coach.learning.graph_function import GraphFunction
from coach.learning.minibatches import count_rows, take_rows
from coach.learning.step import TD_ERROR, Occasional, Update
from coach.learning.xla import XlaUpdates

if TYPE_CHECKING:
    from coach.learning.learner import Learner

TrainStep = Callable[[Any], Tensors | None]
"""One update on a minibatch. It returns metrics: scalars, or a value for each row."""
Metrics = dict[str, float]


class UpdateResult(NamedTuple):
    """What some updates in a row returned."""

    metrics: Metrics
    """Each is a mean over the updates."""
    td_errors: Array | None = None
    """For each row of the batch, the size of its TD error, if a prioritised replay needs it."""


class CompiledStep:
    """One `train_step`, and the graphs that repeat it.

    Each argument and result of a call to TensorFlow has its cost. So the settings of all updates
    go in as one array, with a row for each: its number, its learning rate, and the rates of the
    target networks. And all results come back as one vector: the metrics, any TD errors, and the
    new weights for acting in NumPy.
    """

    def __init__(self, learner: "Learner", step: TrainStep) -> None:
        self._learner = learner
        self._step = step
        device = learner.placement.devices[0]
        self._graph = GraphFunction(self._any_minibatches, device, eager=learner.preset.eager)
        self.xla = XlaUpdates(self._equal_minibatches, device)
        self._names: list[str] = []
        self._occasional_names: list[str] = []
        self._weights_size = 0
        self.has_td_errors = False

    def compile(self, batch: Arrays, settings: Array) -> None:
        """Trace and optimise the graph for batches like this one, and make no update."""
        self._graph(batch, np.zeros(1, np.int32), np.zeros(1, np.int32), settings)

    def run(self, batch: Arrays, minibatches: Sequence[Array], settings: Array) -> UpdateResult:
        """Make an update for each array of rows."""
        rows = np.concatenate(minibatches, dtype=np.int32)
        bounds = np.array([0, *itertools.accumulate(map(len, minibatches))], np.int32)
        return self._unpack(self._graph(batch, rows, bounds, settings), batch, len(minibatches))

    def run_xla(self, batch: Arrays, minibatches: Sequence[Array], settings: Array) -> UpdateResult:
        """The same through XLA, for minibatches of one size. It may raise `XlaError`."""
        packed = self.xla(batch, np.array(minibatches, np.int32), settings)
        return self._unpack(packed, batch, len(minibatches))

    def _any_minibatches(
        self, batch: Tensors, rows: Tensor, bounds: Tensor, settings: Tensor
    ) -> Tensor:
        count = tf.size(bounds) - 1
        size = tf.cast(tf.size(rows), tf.float32) / tf.cast(count, tf.float32)

        def one(index: Tensor) -> Any:
            return self._one(batch, rows[bounds[index] : bounds[index + 1]], settings[index], size)

        return self._pack(sum_over(one, count, count_rows(batch)))

    def _equal_minibatches(
        self, batch: Tensors, rows: Tensor, settings: Tensor, count: Tensor
    ) -> Tensor:
        def one(index: Tensor) -> Any:
            return self._one(batch, rows[index], settings[index], tf.constant(float(rows.shape[1])))

        return self._pack(one(0) if rows.shape[0] == 1 else sum_over(one, count))

    def _one(self, batch: Tensors, rows: Tensor, settings: Tensor, size: Tensor) -> Any:
        """One update. Its results can be added to those of others."""
        rates = tf.cast(settings[1:], tf.float32)
        update = Update(settings[0], rates[0], rates[1:], size)
        with self._learner.running(update):
            returned = self._step(take_rows(batch, rows))
        if not isinstance(returned, dict | None):
            raise InputError(f"train_step must return a dict of metrics, not {type(returned)}.")

        sums, counts, td_errors = {}, {}, []
        for name, value in (update.metrics | (returned or {})).items():
            if isinstance(value, Occasional):
                sums[name], counts[name] = value
                continue
            if name == TD_ERROR:
                value = tf.abs(value)
                if self._learner.returns_td_errors:
                    td_errors = [
                        tf.scatter_nd(rows[:, None], tf.reshape(value, [-1]), [count_rows(batch)])
                    ]
            sums[name] = update.mean(value)
        return sums, counts, td_errors

    def _pack(self, results: Any) -> Tensor:
        sums, counts, td_errors = results
        self._names, self._occasional_names = sorted(sums), sorted(counts)
        self.has_td_errors = bool(td_errors)
        scalars = [sums[name] for name in self._names]
        scalars += [counts[name] for name in self._occasional_names]
        weights = self._learner.inference.flat_weights()
        self._weights_size = weights.shape[0]
        return tf.concat([tf.convert_to_tensor(scalars, tf.float32), *td_errors, weights], axis=0)

    def _unpack(self, packed: Array, batch: Arrays, updates: int) -> UpdateResult:
        end = len(self._names) + len(self._occasional_names)
        means = (packed[:end] / np.float32(updates)).tolist()
        metrics = dict(zip(self._names, means, strict=False))
        for name, share in zip(self._occasional_names, means[len(self._names) :], strict=True):
            if share:
                metrics[name] /= share
            else:
                del metrics[name]
        self._learner.inference.load_weights(packed[len(packed) - self._weights_size :])
        if not self.has_td_errors:
            return UpdateResult(metrics)
        return UpdateResult(metrics, packed[end : end + len(next(iter(batch.values())))])
