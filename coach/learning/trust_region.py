"""TRPO's optimizer: a natural gradient step, as long as a limit on the KL divergence allows."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from coach.backend import Tensor, tf
from coach.env_spec import Array, Arrays
from coach.errors import BadValueError
from coach.learning.compiled_step import Metrics
from coach.learning.graph_function import GraphFunction
from coach.learning.learner import Learner
from coach.learning.minibatches import count_rows, take_rows
from coach.learning.optimizer import Optimizer
from coach.learning.update_rules import make_update_rule
from coach.parameters import TRPO

_SOLVED = 1e-10
"""The squared residual, as a share of the first one, at which conjugate gradients stop."""


def conjugate_gradient(product: Callable[[Array], Array], target: Array, steps: int) -> Array:
    """Solve A x = `target` approximately, for a positive definite A and `product(v)` = A v.

    With as many steps as x has entries, it is exact.
    """
    solution = np.zeros_like(target)
    residual = direction = target
    error = first_error = residual @ residual
    for _ in range(steps):
        if error <= _SOLVED * first_error:
            break
        moved = product(direction)
        curvature = direction @ moved
        if curvature <= 0:  # by rounding, where A is nearly singular
            break
        solution = solution + error / curvature * direction
        residual = residual - error / curvature * moved
        error, last_error = residual @ residual, error
        direction = residual + error / last_error * direction
    return solution


class TrustRegionOptimizer(Optimizer):
    """Trains a policy by one `step` for each whole batch (Schulman et al., 2015, appendix C).

    The main optimizer no longer trains its parts. It has no learning rate, and keeps no state.

    Args:
        parts: the policy's layers.
        loss_and_kl: from a batch of tensors to its [B] losses, and the [B] KL divergences from
            the policy that acted to the current one.
    """

    def __init__(
        self,
        learner: Learner,
        name: str,
        parts: Sequence[Any],
        loss_and_kl: Callable[[Any], tuple[Tensor, Tensor]],
        params: TRPO,
    ) -> None:
        super().__init__(learner, name, parts)
        learner.optimizers[name] = self
        self._loss_and_kl = loss_and_kl
        self._max_kl = params.target_kl_divergence
        self._solver_steps = params.conjugate_gradient_steps
        self._damping = params.conjugate_gradient_damping
        self._shares = params.line_search_factor ** np.arange(params.line_search_steps)
        """The shares of the full step that the line search tries."""

        as_graph = functools.partial(
            GraphFunction, device=learner.placement.devices[0], eager=learner.preset.eager
        )
        self._measure = as_graph(self._as_mean(self._loss_and_kl_sums))
        self._gradient = as_graph(self._as_mean(self._gradient_sum))
        self._fisher_product = as_graph(self._as_mean(self._fisher_product_sum))

    def build(self) -> None:
        self.rule = make_update_rule([], self._learner.preset)

    def compile(self, batch: Arrays) -> None:
        """Trace its graphs for batches like this one, without changing any weight."""
        self._learner.build()
        if self.weights:
            self._measure(batch)
            self._fisher_product(batch, self._gradient(batch))

    def step(self, batch: Arrays) -> Metrics:
        """Update the policy on a batch of NumPy arrays. Call it outside `train_step`.

        Returns:
            `'gradient_norm'`, and as `'step_share'` how much of the full step was taken, which may
            be 0. Each key starts with the optimizer's name and a slash.
        """
        self._learner.build()
        if not self.weights:  # the policy is frozen
            return {}
        gradient = self._gradient(batch).astype(np.float64)
        norm = float(np.linalg.norm(gradient))
        if not math.isfinite(norm):
            raise BadValueError(
                "The policy's gradient is no longer finite. Look for huge values in the "
                "observations and rewards."
            )
        share = self._line_search(batch, self._full_step(batch, gradient))
        return {f"{self.name}/gradient_norm": norm, f"{self.name}/step_share": share}

    def _full_step(self, batch: Arrays, gradient: Array) -> Array:
        """The step s along −F⁻¹ g for which ½ sᵀ F s, the estimate of the KL, is at its limit."""

        def fisher_product(vector: Array) -> Array:
            product: Array = self._fisher_product(batch, vector.astype(np.float32))
            return product + self._damping * vector

        direction = conjugate_gradient(fisher_product, -gradient, self._solver_steps)
        curvature = float(direction @ fisher_product(direction))
        if curvature <= 0:
            return np.zeros_like(direction)
        return direction * math.sqrt(2 * self._max_kl / curvature)

    def _line_search(self, batch: Arrays, full_step: Array) -> float:
        """Take the longest share of the step that lowers the loss within the limit; or none."""
        start = np.concatenate([weight.numpy().ravel() for weight in self.weights])
        first_loss, _ = self._measure(batch)
        for share in self._shares:
            self._assign(start + share * full_step)
            loss, kl = self._measure(batch)
            if loss < first_loss and kl <= self._max_kl:
                return float(share)
        self._assign(start)
        return 0.0

    def _assign(self, vector: Array) -> None:
        ends = np.cumsum([math.prod(weight.shape) for weight in self.weights])
        with self._learner.placement.scope():
            for weight, values in zip(self.weights, np.split(vector, ends[:-1]), strict=True):
                weight.assign(values.reshape(weight.shape).astype(np.float32))

    # The graphs. A vector has an entry for each number in the weights.

    def _as_mean(self, sum_of_rows: Callable[..., Tensor]) -> Callable[..., Tensor]:
        """A function's mean over a batch, which is computed in passes if the preset says so."""
        splitter = self._learner.splitter

        def mean(batch: Any, *others: Tensor) -> Tensor:
            count = count_rows(batch)
            if splitter.splits:
                total = splitter.sum(lambda x: sum_of_rows(take_rows(batch, x), *others), count)
            else:
                total = sum_of_rows(batch, *others)
            return total / tf.cast(count, tf.float32)

        return mean

    def _loss_and_kl_sums(self, batch: Any) -> Tensor:
        return tf.stack([tf.reduce_sum(each) for each in self._loss_and_kl(batch)])

    def _gradient_sum(self, batch: Any) -> Tensor:
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(self._loss_and_kl(batch)[0])
        return self._flat_gradient(tape, loss)

    def _fisher_product_sum(self, batch: Any, vector: Tensor) -> Tensor:
        """F v = ∇(∇KL · v), as the Fisher matrix F is the KL's Hessian. F is never formed."""
        with tf.GradientTape() as outer:
            with tf.GradientTape() as inner:
                kl = tf.reduce_sum(self._loss_and_kl(batch)[1])
            slope = tf.reduce_sum(self._flat_gradient(inner, kl) * vector)
        return self._flat_gradient(outer, slope)

    def _flat_gradient(self, tape: Any, scalar: Tensor) -> Tensor:
        vectors = []
        for weight, gradient in zip(self.weights, tape.gradient(scalar, self.weights), strict=True):
            if gradient is None:
                vectors.append(tf.zeros(math.prod(weight.shape)))
            else:
                self.reached.add(id(weight))
                vectors.append(tf.reshape(gradient, [math.prod(weight.shape)]))
        return tf.concat(vectors, axis=0)
