"""Losses that train a policy. Each takes [B] arrays, and returns a loss for each step."""

from coach.backend import Tensor, tf

_MAX_LOG_RATIO = 20.0
"""Keeps a ratio finite after the policy has moved far from an old action."""


def policy_gradient_loss(log_probs: Tensor, advantages: Tensor) -> Tensor:
    """REINFORCE (Williams, 1992). Only `log_probs` is trained."""
    return -log_probs * tf.stop_gradient(advantages)


def likelihood_ratio(log_probs: Tensor, acting_log_probs: Tensor) -> Tensor:
    """How much likelier each action is now than when it was taken."""
    return tf.exp(tf.minimum(log_probs - tf.stop_gradient(acting_log_probs), _MAX_LOG_RATIO))


def clipped_ratio_loss(ratios: Tensor, advantages: Tensor, clip: Tensor) -> Tensor:
    """PPO's surrogate (Schulman et al., 2017, arXiv:1707.06347, equation 7).

    A step stops pulling once its ratio has moved more than `clip` the way its advantage wants.
    At a ratio of 1 the gradient is that of `policy_gradient_loss`.
    """
    advantages = tf.stop_gradient(advantages)
    clipped = tf.clip_by_value(ratios, 1.0 - clip, 1.0 + clip)
    return -tf.minimum(ratios * advantages, clipped * advantages)


def out_of_bounds_loss(means: Tensor, bounded: Tensor) -> Tensor:
    """The squared distance of [B, D] means beyond ±1, over the dimensions that are `bounded`.

    Out there all samples clip to the same action, so the policy gradient cannot bring it back.
    """
    excess = tf.nn.relu(tf.abs(means) - 1.0)
    return tf.reduce_sum(tf.cast(bounded, tf.float32) * tf.square(excess), axis=-1)


def kl_penalty(kl: Tensor, coefficient: Tensor, target: float, high_coefficient: float) -> Tensor:
    """PPO's penalty (equation 8), and a steep one where the mean KL passes twice its target.

    The second is from Heess et al., 2017, arXiv:1707.02286.
    """
    excess = tf.nn.relu(tf.reduce_mean(kl) - 2 * target)
    return coefficient * kl + high_coefficient * tf.square(excess)
