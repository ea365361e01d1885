"""Noisy layers and dropout.

Their randomness is an input of the network, under the key `NOISE`. So a seed fixes it, and
evaluation, which leaves that input out, has none.
"""

import math
from typing import Any

import numpy as np

from coach.backend import Tensor, keras, tf
from coach.env_spec import Array
from coach.networks.layers import LayerFactory

INITIAL_SIGMA = 0.5
_GENERATOR = "philox"
"""Left to choose the generator itself, XLA makes a program that is much slower on a CPU."""


def noise_input(rows: int, random: np.random.Generator, strength: float, discard: float) -> Array:
    """[B, 3] the `NOISE` input: a seed, the strength of noisy layers, and the dropout rate."""
    noise = np.empty((rows, 3), np.float32)
    noise[:, 0] = random.integers(2**24, size=rows)  # as many as a float32 tells apart
    noise[:, 1:] = strength, discard
    return noise


def _seed(noise: Tensor, salt: int) -> Tensor:
    """One seed for the batch, from its first row. Every row still gets numbers of its own."""
    return tf.stack([tf.cast(noise[0, 0], tf.int32), salt])


def drop_features(x: Tensor, noise: Tensor, salt: int = 0) -> Tensor:
    """Dropout on [B, F] features, at the rate in `noise`. Each `salt` drops other ones."""
    keep = 1 - noise[:, 2:]
    kept = tf.random.stateless_uniform(tf.shape(x), _seed(noise, salt), alg=_GENERATOR) < keep
    return tf.where(kept, x / tf.maximum(keep, 1e-3), 0.0)


class NoisyDense(keras.layers.Layer):  # type: ignore[misc]
    """A dense layer with factorised Gaussian noise of a learned size on its weights, if `noisy`
    (Fortunato et al., 2018, arXiv:1706.10295). Each row of a batch gets its own."""

    def __init__(self, mean: Any, make: LayerFactory, *, noisy: bool) -> None:
        super().__init__(dtype="float32")
        self.mean = mean
        self._salt = make.next_seed() if noisy else None

    def build(self, x_shape: tuple[int, int]) -> None:
        self.mean.build(x_shape)
        if self._salt is not None:
            start = keras.initializers.Constant(INITIAL_SIGMA / math.sqrt(x_shape[-1]))
            self.kernel_sigma = self.add_weight((x_shape[-1], self.mean.units), start)
            self.bias_sigma = self.add_weight((self.mean.units,), start)

    def call(self, x: Tensor, noise: Tensor | None) -> Tensor:
        y = tf.cast(self.mean(x), tf.float32)
        if self._salt is None or noise is None:
            return y
        sizes = [x.shape[-1], self.mean.units]
        shape = [tf.shape(x)[-2], sum(sizes)]
        draws = tf.random.stateless_normal(shape, _seed(noise, self._salt), alg=_GENERATOR)
        before, after = tf.split(tf.sign(draws) * tf.sqrt(tf.abs(draws)), sizes, axis=-1)
        return y + noise[:, 1:2] * after * ((x * before) @ self.kernel_sigma + self.bias_sigma)
