"""The update that is being made, as the optimizers and target networks within it see it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from coach.backend import Tensor, Tensors, tf
from coach.learning.control_flow import result_or_zeros

TD_ERROR = "td_error"
"""The metric whose value for each row becomes that transition's priority."""


class Occasional(NamedTuple):
    """A metric that only some updates have. It is averaged over those."""

    value: Tensor
    """Its mean; or 0 in an update that does not have it."""
    count: Tensor
    """1 or 0."""


@dataclass
class Update:
    """One call of `train_step`. Its values are tensors, which vary between calls of one graph."""

    number: Tensor
    """Counted from 1 over the whole run."""
    learning_rate: Tensor
    """After its schedule, its decay and `rate_factor`."""
    target_rates: Tensor
    """For each target network, how far it is due to move in this update, which is mostly 0."""
    batch_size: Tensor
    """What the losses of its rows are divided by: the mean size of the minibatches around it.

    So each row weighs the same, whatever the size of its own minibatch. Otherwise the short
    fragments that end in a crash would count for more than the rest.
    """
    is_rehearsal: bool = False
    """Whether to change nothing, and only find out what the losses depend on."""
    period: int = 1
    """Within `every`: in every how many updates the code that is now running does."""
    metrics: dict[str, Any] = field(default_factory=dict)
    """The losses and gradient norms, which are logged even if `train_step` does not return them."""

    def mean(self, metric: Tensor) -> Tensor:
        """A scalar as it is, or the mean of a [B, ...] metric over its rows."""
        metric = tf.cast(metric, tf.float32)
        return metric if metric.shape.rank == 0 else tf.reduce_sum(metric) / self.batch_size

    def every(self, period: int, function: Callable[[], Tensors | None]) -> dict[str, Any]:
        """Call `function` if this update's number is a multiple of `period`; return its metrics."""

        def call() -> Tensors:
            outer_period, self.period = self.period, math.lcm(self.period, period)
            metrics = function() or {}
            self.period = outer_period
            return metrics

        if period == 1 or self.is_rehearsal:
            return call()

        def means() -> Tensors:
            outer, self.metrics = self.metrics, {}
            metrics = call()
            metrics, self.metrics = self.metrics | metrics, outer
            return {name: self.mean(value) for name, value in metrics.items()}

        is_due = tf.equal(self.number % period, 0)
        metrics = result_or_zeros(is_due, means) or {}
        count = tf.cast(is_due, tf.float32)
        occasional = {name: Occasional(value, count) for name, value in metrics.items()}
        self.metrics |= occasional
        return occasional
