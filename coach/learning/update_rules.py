"""The update rules that `agent.optimizer_type` names: from gradients to new weights."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from coach.backend import Tensor, keras, tf
from coach.env_spec import Array
from coach.errors import InputError
from coach.parameters import Preset
from coach.state import pack, restore_in_place

MAX_FLAT_WEIGHT_SIZE = 128 * 128
"""Up to this size, copying a gradient into a flat vector costs less than operations of its own."""
BETA_2 = 0.999


class KerasRule:
    """A Keras optimizer, for some weights."""

    def __init__(self, weights: Sequence[Any], preset: Preset) -> None:
        self._weights = list(weights)
        self._optimizer = make_keras_optimizer(preset)
        self._optimizer.build(self._weights)

    def join(self, gradients: list[Tensor]) -> list[Tensor]:
        """The gradients in the form that `apply` takes, which here is as they are."""
        return gradients

    def apply(self, gradients: list[Tensor], rate: Tensor) -> None:
        self._optimizer.learning_rate = rate
        self._optimizer.apply(gradients, self._weights)

    def get_state(self) -> list[Array]:
        return list(pack(self._optimizer))

    def set_state(self, state: list[Array]) -> None:
        restore_in_place(self._optimizer, state)


class FlatAdam:
    """Adam as Keras computes it, with one flat vector of moments for all the small weights.

    A small network's update costs what its number of operations and variables does, and Keras's
    Adam has a dozen operations and two more variables for each weight.
    """

    def __init__(self, weights: Sequence[Any], preset: Preset) -> None:
        self._weights = list(weights)
        self._epsilon = preset.agent.adam_epsilon
        self._beta_1 = float(preset.agent.adam_beta1)
        self._first_rate = preset.learning_rate
        self._small = [index for index, weight in enumerate(weights) if _is_small(weight)]
        self._large = [index for index, weight in enumerate(weights) if not _is_small(weight)]
        self._sizes = [math.prod(weights[index].shape) for index in self._small]

        self._steps = tf.Variable(0, dtype=tf.int64, trainable=False)
        self._flat_moments = _zero_moments([sum(self._sizes)], "float32")
        self._own_moments = {
            index: _zero_moments(weights[index].shape, weights[index].dtype)
            for index in self._large
        }

    def join(self, gradients: list[Tensor]) -> list[Tensor]:
        """The small weights' gradients as one vector, followed by those of the large weights."""
        vectors = [tf.reshape(gradients[index], [-1]) for index in self._small]
        flat = tf.concat(vectors, axis=0) if vectors else tf.zeros(0)
        return [flat, *(gradients[index] for index in self._large)]

    def apply(self, gradients: list[Tensor], rate: Tensor) -> None:
        """Take one step, along gradients that `join` has given."""
        step = tf.cast(self._steps.assign_add(1), tf.float32)
        powers = tf.pow(self._beta_1, step), tf.pow(BETA_2, step)
        if self._small:
            self._apply_to_small(gradients[0], rate, *powers)
        for index, gradient in zip(self._large, gradients[1:], strict=True):
            self._apply_to_large(index, gradient, rate, *powers)
        for weight in self._weights:
            if getattr(weight, "constraint", None):
                weight.assign(weight.constraint(weight))

    def _apply_to_small(
        self, gradient: Tensor, rate: Tensor, power_1: Tensor, power_2: Tensor
    ) -> None:
        means, squares = self._flat_moments
        new_means = means + (gradient - means) * (1 - np.float32(self._beta_1))
        new_squares = squares + (tf.square(gradient) - squares) * (1 - np.float32(BETA_2))
        means.assign(new_means)
        squares.assign(new_squares)
        corrected_rate = rate * tf.sqrt(1 - power_2) / (1 - power_1)
        changes = new_means * corrected_rate / (tf.sqrt(new_squares) + self._epsilon)
        for index, change in zip(self._small, tf.split(changes, self._sizes), strict=True):
            weight = self._weights[index]
            tf.raw_ops.AssignSubVariableOp(
                resource=weight.handle, value=tf.reshape(change, weight.shape)
            )

    def _apply_to_large(
        self, index: int, gradient: Tensor, rate: Tensor, power_1: Tensor, power_2: Tensor
    ) -> None:
        """The same in TensorFlow's own kernel, which passes over the weight only once."""
        means, squares = self._own_moments[index]
        numbers = {"lr": rate, "beta1": self._beta_1, "beta2": BETA_2, "epsilon": self._epsilon}
        numbers |= {"beta1_power": power_1, "beta2_power": power_2}
        tf.raw_ops.ResourceApplyAdam(
            var=self._weights[index].handle,
            m=means.handle,
            v=squares.handle,
            grad=gradient,
            **{name: tf.cast(number, gradient.dtype) for name, number in numbers.items()},
        )

    def get_state(self) -> list[Array]:
        """Its state as Keras's Adam lists it: the steps, a rate, and each weight's two moments."""
        moments = {index: pack(pair) for index, pair in self._own_moments.items()}
        ends = np.cumsum(self._sizes, dtype=int)
        flat = [np.split(each.numpy(), ends) for each in self._flat_moments]
        for place, index in enumerate(self._small):
            moments[index] = [parts[place].reshape(self._weights[index].shape) for parts in flat]
        in_order = [array for index in sorted(moments) for array in moments[index]]
        return [pack(self._steps), np.asarray(self._first_rate, np.float32), *in_order]

    def set_state(self, state: list[Array]) -> None:
        steps, _, *moments = state
        if len(moments) != 2 * len(self._weights):
            needed = 2 + 2 * len(self._weights)
            raise ValueError(f"{len(state)} items were saved where {needed} are needed")
        self._steps.assign(steps)
        for index, pair in self._own_moments.items():
            restore_in_place(pair, moments[2 * index : 2 * index + 2])
        if self._small:
            for kind, flat in enumerate(self._flat_moments):
                flat.assign(np.concatenate([moments[2 * i + kind].ravel() for i in self._small]))


UpdateRule = FlatAdam | KerasRule


def make_update_rule(weights: Sequence[Any], preset: Preset) -> UpdateRule:
    """The rule of `agent.optimizer_type`, with a new state for these weights."""
    if preset.agent.optimizer_type == "Adam":
        return FlatAdam(weights, preset)
    return KerasRule(weights, preset)


def make_keras_optimizer(preset: Preset) -> keras.optimizers.Optimizer:
    """A new Keras optimizer of `agent.optimizer_type`."""
    kind, rate = preset.agent.optimizer_type, float(preset.learning_rate)
    if kind == "Adam":
        return keras.optimizers.Adam(
            rate, beta_1=preset.agent.adam_beta1, epsilon=preset.agent.adam_epsilon
        )
    if kind == "RMSProp":
        return keras.optimizers.RMSprop(
            rate, rho=preset.agent.rmsprop_decay, epsilon=preset.agent.rmsprop_epsilon
        )
    if isinstance(kind, type) and issubclass(kind, keras.optimizers.Optimizer):
        return kind(learning_rate=rate)
    raise InputError(f"agent.optimizer_type is {kind!r}, which is no Keras optimizer class.")


def _is_small(weight: Any) -> bool:
    is_float32 = tf.as_dtype(weight.dtype) == tf.float32
    return bool(is_float32 and math.prod(weight.shape) <= MAX_FLAT_WEIGHT_SIZE)


def _zero_moments(shape: Sequence[int], dtype: Any) -> list[Any]:
    """Variables for the running means of a gradient, and of its square."""
    return [tf.Variable(tf.zeros(shape, dtype), trainable=False) for _ in range(2)]
