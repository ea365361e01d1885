"""The optimizer step: many minibatches in one compiled call."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from coach.backend import Tensor, Tensors, tf
from coach.errors import RunError
from coach.networks.compiled import Compiled
from coach.networks.network import FIRST, Network
from coach.networks.optimizers import make_optimizer
from coach.parameters import Preset
from coach.problem import Array, Arrays

Loss = Callable[[Tensors, Tensors], Tensors]
"""From a minibatch and the network's outputs for it to named [B] arrays. Those that have a head's
name are that head's loss. The others are only logged."""
Signals = dict[str, float]
_OWN_SIGNALS = dict.fromkeys(("gradient_norm", "learning_rate"), np.float32(0))


class Learner:
    """Trains a network with the preset's optimizer, loss weights, L2, clipping and decay."""

    def __init__(self, network: Network, preset: Preset) -> None:
        self._network = network
        self._weights = network.trainable_weights
        self._loss_weights = dict(zip(network.output_names, preset.agent.loss_weights, strict=True))
        self._l2 = preset.agent.l2_regularization
        self._pass_size = preset.agent.max_pass_size
        self._max_norm = preset.clip_gradients
        self.rate = preset.learning_rate
        self._decay = preset.learning_rate_decay_rate
        self._stair = preset.learning_rate_decay_steps if self._decay else 1
        self.optimizer = make_optimizer(preset)
        self.optimizer.build(self._weights)
        self._compiled: dict[Loss, Compiled] = {}
        self.updates = 0
        self.rate_factor = 1.0
        """Multiplies `rate`, the learning rate before its decay."""

    def compile(self, loss: Loss, batch: Arrays) -> None:
        """Get ready to `update` on batches like this one, without taking a step."""
        if loss not in self._compiled:
            self._compiled[loss] = Compiled(lambda *args: self._steps(loss, *args))
            self._compiled[loss](batch, np.zeros(1, np.int32), np.zeros(1, np.int32), np.float32(0))

    def update(self, loss: Loss, batch: Arrays, minibatches: Sequence[Array]) -> Signals:
        """Take one step for each array of rows, and return the means of what `loss` gives.

        Each row weighs the same, whatever the size of its minibatch. Otherwise the short
        fragments that end in a crash would count for more than the rest.
        """
        rows = np.concatenate(minibatches).astype(np.int32)
        bounds = np.cumsum([0, *map(len, minibatches)], dtype=np.int32)
        self.compile(loss, batch)
        means = self._compiled[loss](batch, rows, bounds, np.float32(self.rate * self.rate_factor))
        signals = {name: float(mean) for name, mean in means.items()}
        self.updates += len(minibatches)
        if not math.isfinite(signals["loss"] + signals["gradient_norm"]):
            raise RunError(
                f"The loss or its gradient is no longer finite, by update {self.updates}. Look for "
                "NaN or huge values in the observations, or lower learning_rate."
            )
        return signals

    def _steps(
        self, loss: Loss, batch: Tensors, rows: Tensor, bounds: Tensor, rate: Tensor
    ) -> Tensors:
        count = tf.size(bounds) - 1
        mean_size = tf.cast(tf.size(rows), tf.float32) / tf.cast(count, tf.float32)

        gradients_of = _traced(lambda chosen: self._gradients(loss, batch, chosen, mean_size))
        no_gradients, no_signals = _zeros(gradients_of.structured_outputs)

        def step(index: Tensor) -> Tensors:
            chosen = rows[bounds[index] : bounds[index + 1]]
            if not self._pass_size:
                return self._apply(rate, *gradients_of(chosen))
            passes = (tf.size(chosen) - 1) // self._pass_size + 1
            size = (tf.size(chosen) - 1) // passes + 1
            start = (no_gradients, no_signals)
            sums = _sum(lambda i: gradients_of(chosen[i * size : (i + 1) * size]), passes, start)
            return self._apply(rate, *sums)

        totals = _sum(step, count, no_signals | _zeros(_OWN_SIGNALS))
        return {name: total / tf.cast(count, tf.float32) for name, total in totals.items()}

    def _gradients(
        self, loss: Loss, batch: Tensors, rows: Tensor, size: Tensor
    ) -> tuple[list[Tensor], Tensors]:
        """What these rows add to the gradients and signals of a minibatch of `size` rows."""
        minibatch = {key: tf.gather(array, rows) for key, array in batch.items()}
        if FIRST in minibatch:  # a sequence also starts wherever the rows jump
            minibatch[FIRST] |= tf.not_equal(rows, tf.concat([[-1], rows[:-1] + 1], axis=0))
        with tf.GradientTape() as tape:
            terms = loss(minibatch, self._network(minibatch, training=True))
            means = {name: tf.reduce_sum(term) / size for name, term in terms.items()}
            heads = {name: means.pop(name) for name in self._loss_weights if name in means}
            total = tf.add_n([self._loss_weights[name] * mean for name, mean in heads.items()])
        variables = [weight.value for weight in self._weights]
        gradients = tape.gradient(total, variables, unconnected_gradients="zero")
        losses = {f"{name}_loss": mean for name, mean in heads.items()}
        return list(map(tf.convert_to_tensor, gradients)), means | losses | {"loss": total}

    def _apply(self, rate: Tensor, gradients: list[Tensor], signals: Tensors) -> Tensors:
        if self._l2:
            gradients = [
                gradient + self._l2 * weight if len(weight.shape) > 1 else gradient
                for gradient, weight in zip(gradients, self._weights, strict=True)
            ]
        norm = tf.linalg.global_norm(gradients)
        if self._max_norm:
            gradients, _ = tf.clip_by_global_norm(gradients, float(self._max_norm), norm)
        stairs = tf.cast(self.optimizer.iterations // self._stair, tf.float32)
        rate *= tf.pow(float(self._decay or 1), stairs)
        self.optimizer.learning_rate = rate
        self.optimizer.apply(gradients, self._weights)
        return signals | {"gradient_norm": norm, "learning_rate": rate}


def _traced(function: Callable[[Tensor], Any]) -> Any:
    """A function of rows, traced ahead of a loop, which must know what it will add up."""
    rows = tf.TensorSpec([None], tf.int32)
    return tf.function(function, autograph=False).get_concrete_function(rows)


def _zeros(like: Any) -> Any:
    return tf.nest.map_structure(lambda tensor: tf.zeros(tensor.shape), like)


def _sum(term: Callable[[Tensor], Any], count: Tensor, zeros: Any) -> Any:
    """term(0) + … + term(count - 1), strictly in turn. Terms may be nested."""

    def add(index: Tensor, total: Any) -> tuple[Tensor, Any]:
        return index + 1, tf.nest.map_structure(tf.add, total, term(index), check_types=False)

    return tf.while_loop(lambda i, _: i < count, add, (0, zeros), parallel_iterations=1)[1]
