"""Losses that train a value. Each takes [B] arrays, and returns a loss for each step."""

from coach.backend import Tensor, tf


def regression_loss(values: Tensor, targets: Tensor, huber: bool = False) -> Tensor:
    """The squared error; or Huber's, which is half of that up to 1 and linear beyond."""
    errors = tf.abs(values - tf.stop_gradient(targets))
    return tf.where(errors <= 1.0, 0.5 * errors**2, errors - 0.5) if huber else tf.square(errors)


def clipped_regression_loss(
    values: Tensor, old_values: Tensor, targets: Tensor, clip: float, huber: bool = False
) -> Tensor:
    """Stops pulling a value that has come more than `clip` from its old one towards its target."""
    clipped = old_values + tf.clip_by_value(values - old_values, -clip, clip)
    return tf.maximum(
        regression_loss(values, targets, huber), regression_loss(clipped, targets, huber)
    )


def explained_variance(values: Tensor, targets: Tensor) -> Tensor:
    """One number: 1 for a perfect critic, 0 for one no better than a constant."""
    return 1.0 - tf.math.reduce_variance(targets - values) / (
        tf.math.reduce_variance(targets) + 1e-8
    )
