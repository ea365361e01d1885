"""One step of one optimizer, inside a graph."""

from collections.abc import Callable
from typing import Any

from coach.backend import Tensor, Tensors, tf
from coach.env_spec import FIRST
from coach.networks.network import BaseNetwork
from coach.networks.optimizers import make_optimizer
from coach.parameters import Preset

Loss = Callable[[Tensors, Tensors], Tensors]
"""From a minibatch and the network's outputs for it to named [B] arrays. Those that have a head's
name are that head's loss. The others are only logged."""


class Minibatch(Tensors):
    """Some rows of a batch: those of one update, or the part that one pass or device has."""

    def __init__(self, batch: Tensors, rows: Tensor, all_rows: Tensor) -> None:
        super().__init__({key: tf.gather(array, rows) for key, array in batch.items()})
        self.rows, self._batch, self._all_rows = rows, batch, all_rows
        if FIRST in self:  # a sequence also starts wherever the rows jump
            self[FIRST] |= tf.not_equal(rows, tf.concat([[-1], rows[:-1] + 1], axis=0))


def whole(batch: Tensors, key: str) -> Tensor:
    """For a loss that looks across its minibatch: an array in all of that, however it is split."""
    return (
        tf.gather(batch._batch[key], batch._all_rows)
        if isinstance(batch, Minibatch)
        else batch[key]
    )


class Descent:
    """Trains some of a network's weights, with the preset's optimizer, L2, clipping and decay."""

    def __init__(
        self,
        network: BaseNetwork,
        preset: Preset,
        weights: list[Any],
        heads: dict[str, float],
        strategy: Any = None,
    ) -> None:
        """`heads` has the weight of each loss. A `strategy` shares minibatches among devices."""
        self._network, self._weights, self._loss_weights = network, weights, heads
        self._strategy = strategy
        self._l2 = preset.agent.l2_regularization
        self._pass_size = preset.agent.max_pass_size
        self._max_norm = preset.clip_gradients
        self._decay = preset.learning_rate_decay_rate
        self._stair = preset.learning_rate_decay_steps if self._decay else 1
        self.optimizer = make_optimizer(preset)
        self.optimizer.build(weights)

    def step(self, loss: Loss, batch: Tensors, rows: Tensor, size: Tensor, rate: Tensor) -> Tensors:
        """Learn from these rows, each with the weight 1 / `size`, and return the signals."""

        def gradients_of(chosen: Tensor) -> tuple[list[Tensor], Tensors]:
            return self._gradients(loss, Minibatch(batch, chosen, rows), size)

        def on_all_devices(chosen: Tensor) -> Any:
            return self._shared(gradients_of, chosen) if self._strategy else gradients_of(chosen)

        if not self._pass_size:
            return self._apply(rate, *on_all_devices(rows))
        one_pass, passes = traced(on_all_devices), (tf.size(rows) - 1) // self._pass_size + 1
        each = (tf.size(rows) - 1) // passes + 1
        sums = summed(lambda i: one_pass(rows[i * each : (i + 1) * each]), passes, one_pass)
        return self._apply(rate, *sums)

    def _shared(self, gradients_of: Callable[[Tensor], Any], rows: Tensor) -> Any:
        """The sum over a share of the rows on each device. The weights stay on the first."""
        strategy, count = self._strategy, self._strategy.num_replicas_in_sync

        def share(replica: Any) -> Tensor:
            index = replica.replica_id_in_sync_group
            return rows[index * tf.size(rows) // count : (index + 1) * tf.size(rows) // count]

        def on_one_device(own: Tensor) -> Any:
            some = traced(gradients_of)
            return tf.cond(tf.size(own) > 0, lambda: some(own), lambda: zeros_from(some))

        shares = strategy.experimental_distribute_values_from_function(share)
        results = strategy.experimental_local_results(strategy.run(on_one_device, args=(shares,)))
        return tf.nest.map_structure(lambda *each: tf.add_n(each), *results, check_types=False)

    def decayed(self, rate: Tensor) -> Tensor:
        stairs = tf.cast(self.optimizer.iterations // self._stair, tf.float32)
        return rate * tf.pow(float(self._decay or 1), stairs)

    def _gradients(
        self, loss: Loss, minibatch: Minibatch, size: Tensor
    ) -> tuple[list[Tensor], Tensors]:
        with tf.GradientTape() as tape:
            terms = loss(minibatch, self._network(dict(minibatch), training=True))
            means = {name: tf.reduce_sum(term) / size for name, term in terms.items()}
            heads = {name: means.pop(name) for name in self._loss_weights if name in means}
            total = tf.add_n([self._loss_weights[name] * mean for name, mean in heads.items()])
            if penalties := self._network.losses:  # the regularisers of a user's layers
                total += tf.add_n(penalties) * tf.cast(tf.size(minibatch.rows), tf.float32) / size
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
        self.optimizer.learning_rate = rate
        self.optimizer.apply(gradients, self._weights)
        return signals | {"gradient_norm": norm, "learning_rate": rate}


def traced(function: Callable[[Tensor], Any], size: int | None = None) -> Any:
    """A function of rows, traced ahead of a loop or branch, which must know what it returns."""
    rows = tf.TensorSpec([size], tf.int32)
    return tf.function(function, autograph=False).get_concrete_function(rows)


def zeros_from(function: Any) -> Any:
    """In the form of a traced function's results."""
    return tf.nest.map_structure(lambda tensor: tf.zeros(tensor.shape), function.structured_outputs)


def summed(term: Callable[[Tensor], Any], count: Tensor, like: Any) -> Any:
    """term(0) + … + term(count - 1), strictly in turn. Terms have the form of `like`'s results."""

    def add(index: Tensor, total: Any) -> tuple[Tensor, Any]:
        return index + 1, tf.nest.map_structure(tf.add, total, term(index), check_types=False)

    start = (0, zeros_from(like))
    return tf.while_loop(lambda i, _: i < count, add, start, parallel_iterations=1)[1]


def averaged(term: Callable[[Tensor], Tensors], count: Tensor, like: Any) -> Tensors:
    totals = summed(term, count, like)
    return {name: total / tf.cast(count, tf.float32) for name, total in totals.items()}
