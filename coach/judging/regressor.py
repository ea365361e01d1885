"""A small neural network in NumPy, which needs no compiling and gives one result on any device."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from threadpoolctl import threadpool_limits

from coach.env_spec import Array

_BETA1, _BETA2 = 0.9, 0.99
"""The decay rates of Adam's two moments."""


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit BLAS to one thread. On a busy machine, several threads are many times slower."""
    with threadpool_limits(1, "blas"):
        yield


class Scale:
    """Standardises columns by the mean and the standard deviation of some [N, D] examples."""

    def __init__(self, examples: Array) -> None:
        spreads = examples.std(axis=0, dtype=np.float64)
        self._means = examples.mean(axis=0, dtype=np.float64)
        self._spreads = np.where(spreads > 0, spreads, 1)

    def apply(self, columns: Array) -> Array:
        scaled: Array = (columns - self._means) / self._spreads
        return scaled.astype(np.float32)

    def undo(self, scaled: Array) -> Array:
        columns: Array = scaled * self._spreads + self._means
        return columns


class Regressor:
    """A ReLU network with these layer sizes, trained by Adam. It outputs 0 before training."""

    def __init__(self, sizes: list[int], random: np.random.Generator) -> None:
        self._weights = [
            (random.normal(size=(inputs, outputs)) / np.sqrt(inputs)).astype(np.float32)
            for inputs, outputs in itertools.pairwise(sizes)
        ]
        self._weights[-1][...] = 0
        self._biases = [np.zeros(outputs, np.float32) for outputs in sizes[1:]]
        self._means = [np.zeros_like(each) for each in self._weights + self._biases]
        self._squares = [np.zeros_like(each) for each in self._means]
        self._updates = 0
        self._layer_inputs: list[Array] = []

    def __call__(self, inputs: Array) -> Array:
        self._layer_inputs = [inputs]
        for weights, biases in zip(self._weights[:-1], self._biases[:-1], strict=True):
            self._layer_inputs.append(np.maximum(self._layer_inputs[-1] @ weights + biases, 0))
        outputs: Array = self._layer_inputs[-1] @ self._weights[-1] + self._biases[-1]
        return outputs

    def descend(self, gradients: Array, learning_rate: float) -> None:
        """Make one update, given the loss's gradients by the outputs of the last call."""
        of_weights: list[Array] = []
        of_biases: list[Array] = []
        for inputs, weights in zip(self._layer_inputs[::-1], self._weights[::-1], strict=True):
            of_weights.insert(0, inputs.T @ gradients)
            of_biases.insert(0, gradients.sum(axis=0))
            gradients = (gradients @ weights.T) * (inputs > 0)

        self._updates += 1
        size = learning_rate * (1 - _BETA2**self._updates) ** 0.5 / (1 - _BETA1**self._updates)
        parameters = self._weights + self._biases
        for parameter, gradient, mean, square in zip(
            parameters, of_weights + of_biases, self._means, self._squares, strict=True
        ):
            mean += (1 - _BETA1) * (gradient - mean)
            square += (1 - _BETA2) * (gradient**2 - square)
            parameter -= size * mean / (np.sqrt(square) + 1e-8)
