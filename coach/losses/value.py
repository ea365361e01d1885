"""Losses that train a value. Each takes [B] arrays, and returns a loss for each step."""

from coach.backend import Tensor, tf


def regression_loss(values: Tensor, targets: Tensor, huber: bool = False) -> Tensor:
    """The squared error; or Huber's, which is half of that up to 1 and linear beyond."""
    errors = tf.abs(values - tf.stop_gradient(targets))
    return tf.where(errors <= 1.0, 0.5 * errors**2, errors - 0.5) if huber else tf.square(errors)


def explained_variance(values: Tensor, targets: Tensor) -> Tensor:
    """One number: 1 for a perfect critic, 0 for one no better than a constant."""
    return 1.0 - tf.math.reduce_variance(targets - values) / (
        tf.math.reduce_variance(targets) + 1e-8
    )
