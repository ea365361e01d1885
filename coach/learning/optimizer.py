"""An optimizer: it takes one gradient step on a loss, for some of an agent's weights."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from coach.backend import Tensor, Tensors, keras, tf
from coach.errors import InputError
from coach.learning.minibatches import AnyBatch, count_rows, take_rows
from coach.learning.step import Update
from coach.learning.update_rules import UpdateRule, make_update_rule

if TYPE_CHECKING:
    from coach.learning.learner import Learner

MAIN = "main"
"""The name of the optimizer that every agent has."""

LossResult = Tensor | Tensors | tuple[Tensor | Tensors, Tensors]
"""A loss, or a dict of named losses to add up; or either, with a dict of metrics to log."""


class Optimizer:
    """Trains some networks or variables, as the preset says. `Agent.make_optimizer` makes one.

    It sees to the learning rate, L2, gradient clipping, `max_pass_size` and several devices.
    """

    def __init__(
        self, learner: "Learner", name: str, parts: Sequence[Any], rate_ratio: float = 1.0
    ) -> None:
        """`rate_ratio` is its learning rate over the preset's."""
        self._learner = learner
        self._rate_ratio = rate_ratio
        self._weights_at_own_rate: list[Any] = []
        self._own_rate_ratio = 1.0
        self._prefix = "" if name == MAIN else f"{name}/"
        self._l2 = learner.preset.agent.l2_regularization
        self._max_norm = learner.preset.clip_gradients
        self.name = name
        self.parts = list(parts)
        self.loss_weights: dict[str, float] = {}
        """The weight of each named loss. One that is not here weighs 1."""
        self.weights: list[Any] = []
        """What it trains, once it is built."""
        self.reached: set[int] = set()
        """The `id` of each weight that one of its losses has had a gradient for."""
        self.reached_by_metrics: dict[str, set[int]] = {}
        """The same for each metric, as a rehearsal found it."""
        self.stray_variables: list[Any] = []
        """Trainable variables that its loss depends on, and that belong to no known network."""
        self.rule: UpdateRule
        """Adam or another update rule, once it is built."""

    def build(self) -> None:
        """Make the update rule and its state, for `weights`."""
        self.rule = make_update_rule(self.weights, self._learner.preset)

    def set_own_rate(self, weights: Sequence[Any], ratio: float) -> None:
        """Train some of its weights at `ratio` times its learning rate."""
        self._weights_at_own_rate, self._own_rate_ratio = list(weights), ratio

    def minimize(self, loss: Callable[[AnyBatch], LossResult], batch: AnyBatch) -> Tensors:
        """Take one gradient step. Call it within `train_step`.

        Args:
            loss: from a batch to its loss: a [B] loss for each row, or their mean. It may return
                a dict of named losses instead, and either with a dict of metrics, as a pair. It
                must use the batch that it is given, which may be only a part of `batch`.
            batch: the minibatch, with any entries that `loss` needs added.

        Returns:
            The loss function's metrics as it gave them, and the scalars `'loss'`, `'NAME_loss'` for
            each named loss, `'gradient_norm'` and `'learning_rate'`. Unless this is the main
            optimizer, each key starts with the optimizer's name and a slash.
        """
        update, splitter = self._learner.current_update(), self._learner.splitter
        if splitter.splits and not update.is_rehearsal:
            gradients, losses, metrics = splitter.sum(
                lambda rows: self._gradients_of_part(loss, batch, rows, update), count_rows(batch)
            )
        else:
            gradients, losses, metrics = self._gradients(loss, batch, update)
        if not update.is_rehearsal:
            losses |= self._apply(gradients, update)
        update.metrics |= {self._prefix + name: value for name, value in losses.items()}
        return {self._prefix + name: value for name, value in (metrics | losses).items()}

    def _gradients(
        self, loss: Callable[[AnyBatch], LossResult], batch: AnyBatch, update: Update
    ) -> tuple[list[Tensor], Tensors, Tensors]:
        """The gradients, the means of the losses, and the loss function's metrics."""
        if update.is_rehearsal:
            return self._rehearse(loss, batch, update)
        with tf.GradientTape() as tape:
            losses, metrics = self._evaluate(loss, batch, update)
        known = set(map(id, map(_backend, self._learner.known_variables())))
        unknown = [each for each in tape.watched_variables() if id(each) not in known]
        gradients, unknown_gradients = tape.gradient(
            losses["loss"], [[_backend(each) for each in self.weights], unknown]
        )
        has_gradient = _with_gradients(unknown, unknown_gradients)
        self.stray_variables = [each for each in unknown if id(each) in has_gradient]
        self.reached |= _with_gradients(self.weights, gradients)
        if self.weights and not self.reached:
            raise InputError(
                f"The loss of the {self.name} optimizer depends on none of its weights. It must "
                "call the network that it trains, on the batch that it is given."
            )
        gradients = [
            tf.zeros_like(weight) if gradient is None else tf.convert_to_tensor(gradient)
            for weight, gradient in zip(self.weights, gradients, strict=True)
        ]
        return gradients, losses, metrics

    def _rehearse(
        self, loss: Callable[[AnyBatch], LossResult], batch: AnyBatch, update: Update
    ) -> tuple[list[Tensor], Tensors, Tensors]:
        """Find out which weights the loss reaches. Those of Keras layers may only now be made."""
        with tf.GradientTape(persistent=True) as tape:
            losses, metrics = self._evaluate(loss, batch, update)
        weights = trainable_weights_of(self.parts)
        variables = [_backend(weight) for weight in weights]
        self.reached |= _with_gradients(weights, tape.gradient(losses["loss"], variables))
        for name, value in metrics.items():
            if tf.is_tensor(value) and tf.as_dtype(value.dtype).is_floating:
                gradients = tape.gradient(value, variables)
                self.reached_by_metrics[name] = _with_gradients(weights, gradients)
        return [], losses, metrics

    def _evaluate(
        self, loss: Callable[[AnyBatch], LossResult], batch: AnyBatch, update: Update
    ) -> tuple[Tensors, Tensors]:
        """The means of the named losses with their total as `'loss'`, and the metrics."""
        result = loss(batch)
        terms, metrics = result if isinstance(result, tuple) else (result, {})
        share = tf.cast(count_rows(batch), tf.float32) / update.batch_size

        def mean(term: Tensor) -> Tensor:
            term = tf.cast(term, tf.float32)
            return term * share if term.shape.rank == 0 else update.mean(term)

        if isinstance(terms, dict):
            means = {name: mean(term) for name, term in terms.items()}
            total = tf.add_n([self.loss_weights.get(name, 1.0) * means[name] for name in means])
        else:
            means, total = {}, mean(terms)
        penalties = [each for part in self.parts for each in getattr(part, "losses", ())]
        if penalties:  # from the regularisers of a user's layers
            total += tf.add_n(penalties) * share
        losses = {f"{name}_loss": value for name, value in means.items()}
        return losses | {"loss": total}, dict(metrics)

    def _gradients_of_part(
        self, loss: Callable[[AnyBatch], LossResult], batch: AnyBatch, rows: Tensor, update: Update
    ) -> tuple[list[Tensor], Tensors, Tensors]:
        """The same for some rows, in a form that adds up to the result for all of them."""
        gradients, losses, metrics = self._gradients(loss, take_rows(batch, rows), update)
        count = count_rows(batch)
        for name, value in metrics.items():
            value = tf.convert_to_tensor(value)
            if value.shape.rank:  # zeros in the other parts' rows
                value = tf.cast(value, tf.float32) if value.dtype == tf.bool else value
                metrics[name] = tf.scatter_nd(rows[:, None], value, [count, *value.shape[1:]])
            else:
                share = tf.cast(tf.size(rows), tf.float32) / tf.cast(count, tf.float32)
                metrics[name] = tf.reduce_mean(tf.cast(value, tf.float32)) * share
        return gradients, losses, metrics

    def _apply(self, gradients: list[Tensor], update: Update) -> Tensors:
        if self._l2:
            gradients = [
                gradient + self._l2 * weight if len(weight.shape) > 1 else gradient
                for gradient, weight in zip(gradients, self.weights, strict=True)
            ]
        gradients = self.rule.join(gradients)
        norm = tf.linalg.global_norm(gradients)
        if self._max_norm:
            gradients, _ = tf.clip_by_global_norm(gradients, float(self._max_norm), norm)
        rate = update.learning_rate
        if self._rate_ratio != 1:
            rate *= self._rate_ratio
        # An update rule's step is proportional to its rate, so another rate only scales the step.
        before = [tf.identity(weight) for weight in self._weights_at_own_rate]
        self.rule.apply(gradients, rate)
        for weight, old in zip(self._weights_at_own_rate, before, strict=True):
            weight.assign(old + self._own_rate_ratio * (weight - old))
        return {"gradient_norm": norm, "learning_rate": rate}


def is_variable(part: object) -> bool:
    return isinstance(part, tf.Variable | keras.Variable)


def trainable_weights_of(parts: Sequence[Any]) -> list[Any]:
    """The trainable weights of some networks and variables, each once."""
    weights = {}
    for part in parts:
        for weight in [part] if is_variable(part) else part.trainable_weights:
            if weight.trainable:
                weights[id(weight)] = weight
    return list(weights.values())


def _with_gradients(weights: list[Any], gradients: list[Tensor]) -> set[int]:
    """The `id` of each weight that has a gradient."""
    pairs = zip(weights, gradients, strict=True)
    return {id(weight) for weight, gradient in pairs if gradient is not None}


def _backend(weight: Any) -> Any:
    """The TensorFlow variable that a tape watches."""
    return weight.value if isinstance(weight, keras.Variable) else weight
