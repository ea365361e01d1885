"""Functions of the normal distribution, built from operations that every runtime has."""

import math

from coach.backend import Tensor, tf

_WIDE_STD = 100.0
"""Beyond this, the exact mean of a clipped Gaussian is a small difference of large numbers."""
_ERFC = (
    0.17087277, -0.82215223, 1.48851587, -1.13520398, 0.27886807,
    -0.18628806, 0.09678418, 0.37409196, 1.00002368, -1.26551223,
)  # fmt: skip
"""The Chebyshev fit of erfc from Numerical Recipes, with a relative error of 1.2e-7."""


def _upper_tail(z: Tensor) -> Tensor:
    """Return the probability that a standard normal exceeds z ≥ 0.

    It uses a polynomial fit, as TFLite has no error function.
    """
    t = 1 / (1 + z / math.sqrt(8))
    return 0.5 * t * tf.exp(tf.math.polyval(list(_ERFC), t) - 0.5 * z * z)


def cdf(z: Tensor) -> Tensor:
    """Return the probability that a standard normal is below z. It makes normal noise uniform."""
    tail = _upper_tail(tf.abs(z))
    return tf.where(z < 0, tail, 1 - tail)


def to_gumbel(noise: Tensor) -> Tensor:
    """Convert standard normal noise z to Gumbel noise: -log(-log(cdf(z)))."""
    z = tf.clip_by_value(noise, -10, 10)
    tail = _upper_tail(tf.abs(z))
    # For a large z the cdf rounds to 1, so use the series of -log(1 - tail) there.
    exponential = tf.where(z > 3, tail + 0.5 * tail * tail, -tf.math.log(cdf(z)))
    return -tf.math.log(exponential)


def clipped_mean(means: Tensor, stds: Tensor) -> Tensor:
    """Return the mean of a Gaussian whose samples are clipped to ±1."""

    def mean_overshoot(bound: float) -> Tensor:
        """The mean distance by which a sample lands across a bound from the Gaussian's mean."""
        z = tf.minimum(tf.abs(means - bound) / stds, 10)
        return stds * (tf.exp(-0.5 * z * z) / math.sqrt(2 * math.pi) - z * _upper_tail(z))

    exact = tf.clip_by_value(means, -1, 1) - mean_overshoot(1) + mean_overshoot(-1)
    # Nearly every sample of a wide Gaussian is clipped, to 1 or to -1.
    return tf.where(stds < _WIDE_STD, exact, 2 * cdf(means / stds) - 1)
