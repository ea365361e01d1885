"""Losses that train a value. Each takes [B] arrays, and returns a loss for each step."""

from coach.backend import Tensor, tf


def regression_loss(values: Tensor, targets: Tensor, huber: bool = False) -> Tensor:
    """The squared error; or Huber's, which is half of that up to 1 and linear beyond."""
    errors = tf.abs(values - tf.stop_gradient(targets))
    return tf.where(errors <= 1.0, 0.5 * errors**2, errors - 0.5) if huber else tf.square(errors)


def critic_losses(values: Tensor, targets: Tensor, huber: bool = False) -> tuple[Tensor, Tensor]:
    """For C critics' [B, C] values: the [B] sum of their losses, and their mean absolute error."""
    targets = targets[:, tf.newaxis]
    losses = tf.reduce_sum(regression_loss(values, targets, huber), axis=-1)
    return losses, tf.reduce_mean(tf.abs(targets - values), axis=-1)


def clipped_regression_loss(
    values: Tensor, old_values: Tensor, targets: Tensor, clip: float, huber: bool = False
) -> Tensor:
    """PPO's clipped value loss: no gradient once a value has moved `clip` towards its target."""
    clipped = old_values + tf.clip_by_value(values - old_values, -clip, clip)
    return tf.maximum(
        regression_loss(values, targets, huber), regression_loss(clipped, targets, huber)
    )


def explained_variance(values: Tensor, targets: Tensor) -> Tensor:
    """One number: 1 for a perfect critic, 0 for one no better than a constant."""
    return 1.0 - tf.math.reduce_variance(targets - values) / (
        tf.math.reduce_variance(targets) + 1e-8
    )
