"""The loss by which an observation's novelty is measured."""

from coach.backend import Tensor, tf


def distillation_loss(predicted: Tensor, target: Tensor) -> Tensor:
    """Half the summed squared error of [B, F] features, as [B] (Burda et al., 2018).

    Only `predicted` gets a gradient.
    """
    return 0.5 * tf.reduce_sum(tf.square(predicted - tf.stop_gradient(target)), axis=-1)
