"""Losses that train a policy. Each takes [B] arrays, and returns a loss for each step."""

import math

from coach.backend import Tensor, tf

_MAX_LOG_RATIO = 20.0
"""Keeps a ratio finite after the policy has moved far from an old action."""


def policy_gradient_loss(log_probs: Tensor, advantages: Tensor) -> Tensor:
    """REINFORCE (Williams, 1992). Only `log_probs` is trained."""
    return -log_probs * tf.stop_gradient(advantages)


def likelihood_ratio(log_probs: Tensor, old_log_probs: Tensor) -> Tensor:
    """How much likelier each action is now than when it was taken."""
    return tf.exp(tf.minimum(log_probs - tf.stop_gradient(old_log_probs), _MAX_LOG_RATIO))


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


def kl_penalty(
    kl: Tensor,
    coefficient: Tensor,
    target: float,
    high_coefficient: float,
    whole_kl: Tensor | None = None,
) -> Tensor:
    """PPO's penalty (equation 8), and a steep one where the mean KL passes twice its target.

    The second is from Heess et al., 2017, arXiv:1707.02286.

    Args:
        kl: [B] the KL of each step from the policy that acted.
        whole_kl: if `kl` is only a part of its minibatch, the KL of each step in all of that. Then
            the parts' losses and gradients add up to those of the whole.
    """
    if whole_kl is None:
        excess = tf.nn.relu(tf.reduce_mean(kl) - 2 * target)
        return coefficient * kl + high_coefficient * tf.square(excess)
    mean_kl = tf.stop_gradient(tf.reduce_mean(whole_kl))
    excess = tf.nn.relu(mean_kl - 2 * target)
    tangent = tf.square(excess) + 2 * excess * (kl - mean_kl)  # of the square, at the mean
    return coefficient * kl + high_coefficient * tangent


def squashed_log_prob(samples: Tensor, draws: Tensor, log_stds: Tensor) -> Tensor:
    """[B] log density of tanh(samples), for [B, D] samples = mean + std × draws.

    Haarnoja et al., 2018, arXiv:1801.01290, equation 21, in a form that is exact for large samples.
    """
    gaussian = -0.5 * tf.square(draws) - log_stds - 0.5 * math.log(2 * math.pi)
    log_slopes = 2 * (math.log(2) - samples - tf.nn.softplus(-2 * samples))
    return tf.reduce_sum(gaussian - log_slopes, axis=-1)


def cloning_loss(
    outputs: Tensor, actions: Tensor, choices: tuple[int, ...], *, absolute: bool = False
) -> Tensor:
    """The cross-entropy of each choice, plus the squared or `absolute` error of each value.

    `outputs` is [B, P]: the logits of every choice, then the values.
    """
    *logits, values = tf.split(outputs, [*choices, actions.shape[1] - len(choices)], axis=-1)
    errors = values - actions[:, len(choices) :]
    total = tf.reduce_sum(tf.abs(errors) if absolute else tf.square(errors), axis=-1)
    for column, each in enumerate(logits):
        chosen = tf.cast(actions[:, column], tf.int32)
        total += tf.nn.sparse_softmax_cross_entropy_with_logits(chosen, each)
    return total
