"""The losses that keep a policy, or a critic, near to what a dataset holds."""

from coach.backend import Tensor, tf


def expectile_loss(values: Tensor, targets: Tensor, expectile: float) -> Tensor:
    """[B] squared errors, times `expectile` where the target is higher, and else 1 − `expectile`.

    Kostrikov et al., 2021, arXiv:2110.06169, equation 5. Only `values` is trained.
    """
    errors = tf.stop_gradient(targets) - values
    return tf.where(errors > 0, expectile, 1 - expectile) * tf.square(errors)


def advantage_weights(advantages: Tensor, sharpness: float, most: float) -> Tensor:
    """[B] min(exp(β A), `most`), without a gradient: equation 7 of the same paper."""
    exponents = tf.minimum(sharpness * advantages, tf.math.log(float(most)))
    return tf.stop_gradient(tf.exp(exponents))


def regularized_actor_loss(
    values: Tensor, actions: Tensor, logged_actions: Tensor, value_weight: float
) -> tuple[Tensor, Tensor]:
    """TD3+BC's −λ Q + (π − a)², and the second term alone, both [B].

    λ = α / mean |Q| is held constant, so the scale of the rewards does not matter (Fujimoto and Gu,
    2021, arXiv:2106.06860, equation 5).

    Args:
        values: [B] Q of `actions`.
        actions: [B, D] the policy's.
        logged_actions: [B, D] the dataset's.
        value_weight: α.
    """
    scale = tf.stop_gradient(value_weight / (tf.reduce_mean(tf.abs(values)) + 1e-8))
    cloning_errors = tf.reduce_mean(tf.square(actions - logged_actions), axis=-1)
    return cloning_errors - scale * values, cloning_errors


def conservative_penalty(scores: Tensor, logged_values: Tensor) -> Tensor:
    """[B] the sum over C critics of logsumexp(`scores`) − Q(s, a).

    It lowers the highest values, and raises that of the logged action (Kumar et al., 2020,
    arXiv:2006.04779, equation 4).

    Args:
        scores: [B, C, N] for discrete actions each one's value, with `FORBIDDEN` where it is
            masked. For sampled actions, the value less the log density with which it was drawn.
        logged_values: [B, C] the values of the dataset's actions.
    """
    return tf.reduce_sum(tf.reduce_logsumexp(scores, axis=-1) - logged_values, axis=-1)
