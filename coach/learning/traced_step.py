"""A `train_step`, traced once for all the programs that call it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from coach.backend import Tensor, Tensors, tf
from coach.errors import InputError
from coach.learning.graph_function import advising_eager
from coach.learning.minibatches import has_rows
from coach.learning.step import TD_ERROR, Occasional, Update

if TYPE_CHECKING:
    from coach.learning.learner import Learner

TrainStep = Callable[[Any], Tensors | None]
"""One update on a minibatch. It returns metrics: scalars, or a value for each row."""
StepResults = tuple[Tensors, Tensors, list[Tensor]]
"""The mean of each metric; 1 or 0 for each that only some updates have; and any [B] TD errors."""


class TracedStep:
    """Makes one update on a minibatch, eagerly or within a graph.

    Where minibatches have a fixed size, the step is traced for that size. Its graph then needs no
    arithmetic on shapes, and XLA compiles the same trace.
    """

    def __init__(self, learner: "Learner", step: TrainStep) -> None:
        self._learner = learner
        self._step = step
        self._traces: dict[int | None, Any] = {}

    def __call__(
        self, minibatch: Any, settings: Tensor, mean_size: Tensor | None = None
    ) -> StepResults:
        """Make the update.

        Args:
            settings: the update's number, its learning rate, and the rates of the target networks.
            mean_size: that of the minibatches around it, unless they have the fixed size.
        """
        size = self._learner.fixed_batch_size if mean_size is None else None
        if tf.executing_eagerly():
            return self._update(minibatch, settings, size or mean_size)
        tensors = {key: tf.ensure_shape(x, _shape(key, x, size)) for key, x in minibatch.items()}
        results: StepResults = self.trace(minibatch, size)(
            tensors, settings, tf.cast(size or mean_size, tf.float32)
        )
        return results

    def trace(self, batch: Any, size: int | None) -> Any:
        """The step's concrete function, for minibatches of `size` or any number of such rows."""
        if size in self._traces:
            return self._traces[size]
        cls, learner = type(batch), self._learner

        def update(tensors: Tensors, settings: Tensor, mean_size: Tensor) -> StepResults:
            with learner.placement.scope():
                return self._update(cls(tensors), settings, size or mean_size)

        specs = {key: tf.TensorSpec(_shape(key, x, size), x.dtype) for key, x in batch.items()}
        settings = tf.TensorSpec([2 + len(learner.targets)], tf.float64)
        with advising_eager(), learner.placement.scope():
            function = tf.function(update, autograph=False)
            self._traces[size] = function.get_concrete_function(specs, settings, tf.TensorSpec([]))
        return self._traces[size]

    def _update(self, minibatch: Any, settings: Tensor, size: Tensor) -> StepResults:
        rates = tf.cast(settings[1:], tf.float32)
        update = Update(settings[0], rates[0], rates[1:], tf.cast(size, tf.float32))
        with self._learner.running(update):
            returned = self._step(minibatch)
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
                    td_errors = [tf.reshape(value, [-1])]
            sums[name] = update.mean(value)
        return sums, counts, td_errors


def _shape(key: str, entry: Any, size: int | None) -> list[int | None]:
    """The shape of a batch's entry in a minibatch of `size` rows."""
    if not len(entry.shape):
        return []
    return [size if has_rows(key, entry) else None, *entry.shape[1:]]
