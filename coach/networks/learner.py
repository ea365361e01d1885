"""The optimizer step: many minibatches in one compiled call."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from coach.backend import Tensor, Tensors, tf
from coach.errors import RunError
from coach.networks.compiled import Compiled
from coach.networks.network import Network
from coach.networks.optimizers import make_optimizer
from coach.parameters import Preset
from coach.problem import Array, Arrays

Loss = Callable[[Tensors, Tensors], Tensors]
"""From a minibatch and the network's outputs for it to named [B] arrays. Those that have a head's
name are that head's loss. The others are only logged."""
Signals = dict[str, float]


class Learner:
    """Trains a network with the preset's optimizer, loss weights, L2, clipping and decay."""

    def __init__(self, network: Network, preset: Preset) -> None:
        self._network = network
        self._weights = network.trainable_weights
        self._loss_weights = dict(zip(network.output_names, preset.agent.loss_weights, strict=True))
        self._l2 = preset.agent.l2_regularization
        self._max_norm = preset.clip_gradients
        self._rate = preset.learning_rate
        self._decay = preset.learning_rate_decay_rate
        self._stair = preset.learning_rate_decay_steps if self._decay else 1
        self.optimizer = make_optimizer(preset)
        self.optimizer.build(self._weights)
        self._compiled: dict[Loss, Compiled] = {}
        self.updates = 0
        self.rate_factor = 1.0
        """Multiplies the learning rate."""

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
        means = self._compiled[loss](batch, rows, bounds, np.float32(self._rate * self.rate_factor))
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

        def step_on(chosen: Tensor) -> Tensors:
            minibatch = {key: tf.gather(array, chosen) for key, array in batch.items()}
            return self._step(loss, minibatch, mean_size, rate)

        # Traced ahead of the loop, which must know the names of the signals that it adds up.
        step = tf.function(step_on, autograph=False).get_concrete_function(
            tf.TensorSpec([None], tf.int32)
        )

        def body(index: Tensor, totals: Tensors) -> tuple[Tensor, Tensors]:
            signals = step(rows[bounds[index] : bounds[index + 1]])
            return index + 1, {name: totals[name] + signals[name] for name in totals}

        zeros = dict.fromkeys(step.structured_outputs, tf.constant(0.0))
        _, totals = tf.while_loop(lambda i, _: i < count, body, (0, zeros), parallel_iterations=1)
        return {name: total / tf.cast(count, tf.float32) for name, total in totals.items()}

    def _step(self, loss: Loss, minibatch: Tensors, size: Tensor, rate: Tensor) -> Tensors:
        with tf.GradientTape() as tape:
            terms = loss(minibatch, self._network(minibatch, training=True))
            means = {name: tf.reduce_sum(term) / size for name, term in terms.items()}
            heads = {name: means.pop(name) for name in self._loss_weights if name in means}
            total = tf.add_n([self._loss_weights[name] * mean for name, mean in heads.items()])
            if self._l2:
                kernels = [weight for weight in self._weights if len(weight.shape) > 1]
                total += self._l2 * tf.add_n([tf.nn.l2_loss(kernel) for kernel in kernels])
        variables = [weight.value for weight in self._weights]
        gradients = tape.gradient(total, variables, unconnected_gradients="zero")
        norm = tf.linalg.global_norm(gradients)
        if self._max_norm:
            gradients, _ = tf.clip_by_global_norm(gradients, float(self._max_norm), norm)
        stairs = tf.cast(self.optimizer.iterations // self._stair, tf.float32)
        rate *= tf.pow(float(self._decay or 1), stairs)
        self.optimizer.learning_rate = rate
        self.optimizer.apply(gradients, self._weights)
        losses = {f"{name}_loss": mean for name, mean in heads.items()}
        return means | losses | {"loss": total, "gradient_norm": norm, "learning_rate": rate}
