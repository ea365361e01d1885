"""Losses on action values. Each returns a loss for each transition, and trains only its first
argument. A `discount` is γ, or 0 where the episode terminated. A time limit keeps γ."""

from coach.backend import Tensor, tf


def select_actions(atoms: Tensor, actions: Tensor) -> Tensor:
    """From [B, K, A, Z] the [B, K, Z] of one action, given as [B] or as [B, K] indices."""
    if actions.shape.rank == 1:
        actions = actions[:, tf.newaxis]
    chosen = tf.one_hot(actions, atoms.shape[2])[..., tf.newaxis]
    return tf.reduce_sum(chosen * atoms, axis=2)


def bellman_backup(rewards: Tensor, discounts: Tensor, next_values: Tensor) -> Tensor:
    """r + γ × value, for [B] or [B, K] rewards, [B] discounts, and [B, K, Z] values."""
    if len(rewards.shape) == 1:
        rewards = rewards[:, tf.newaxis]
    return rewards[..., tf.newaxis] + discounts[:, None, None] * next_values


def mix_actions(atoms: Tensor, policy: Tensor) -> Tensor:
    """From [B, K, A, Z] the [B, K, Z] mean over actions with these [B, K, A] probabilities."""
    return tf.reduce_sum(policy[..., tf.newaxis] * atoms, axis=2)


def munchausen_bonus(q: Tensor, actions: Tensor, temperature: float, clip: float) -> Tensor:
    """[B, K] τ log π of [B] actions, and −`clip` at least, for π = softmax([B, K, A] q / τ).

    It is never above 0 (Vieillard et al., 2020, arXiv:2007.14430).
    """
    log_probs = tf.gather(tf.nn.log_softmax(q / temperature), actions, axis=-1, batch_dims=1)
    return tf.maximum(temperature * log_probs, -clip)


def categorical_projection(probabilities: Tensor, moved: Tensor, atoms: Tensor) -> Tensor:
    """Share each mass between the two atoms around it (Bellemare et al., 2017, equation 7).

    On the atoms [0, 1, 2], a mass of 0.8 at 0.25 and one of 0.2 at 5 become [0.6, 0.2, 0.2].

    Args:
        probabilities: [..., Z] the masses.
        moved: [..., Z] where they lie.
        atoms: [Z] evenly spaced, rising.
    """
    moved = tf.clip_by_value(moved, atoms[0], atoms[-1])
    shares = tf.nn.relu(1 - tf.abs(moved[..., tf.newaxis] - atoms) / (atoms[1] - atoms[0]))
    return tf.reduce_sum(probabilities[..., tf.newaxis] * shares, axis=-2)


def categorical_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """The cross-entropy over the last axis."""
    return -tf.reduce_sum(tf.stop_gradient(targets) * tf.nn.log_softmax(logits), axis=-1)


def quantile_loss(quantiles: Tensor, targets: Tensor, levels: Tensor | None = None) -> Tensor:
    """The quantile Huber loss with κ = 1 (Dabney et al., 2018, arXiv:1710.10044, equation 10).

    Each of the [..., N] `quantiles` learns its own of the [..., N] `levels`, whatever its rank now.
    By default, level i is (i + ½) / N. The loss is summed over the quantiles, and averaged over the
    [..., M] `targets`.
    """
    if levels is None:
        count = quantiles.shape[-1]
        levels = (tf.range(count, dtype=tf.float32) + 0.5) / count
    levels = levels[..., tf.newaxis]
    errors = tf.stop_gradient(targets)[..., tf.newaxis, :] - quantiles[..., tf.newaxis]
    huber = tf.where(tf.abs(errors) <= 1.0, 0.5 * tf.square(errors), tf.abs(errors) - 0.5)
    weighted = tf.where(errors < 0, 1 - levels, levels) * huber
    return tf.reduce_sum(tf.reduce_mean(weighted, axis=-1), axis=-1)


def action_gap(q: Tensor, actions: Tensor) -> Tensor:
    """[B, ...] how far each of [B] actions falls short of the best in [B, ..., A] values."""
    return tf.reduce_max(q, axis=-1) - tf.gather(q, actions, axis=-1, batch_dims=1)


def quadratic_advantage(actions: Tensor, best: Tensor, triangle: Tensor) -> Tensor:
    """−½ (a − μ)ᵀ L Lᵀ (a − μ), for [B, D] actions and [B, D, D] L (Gu et al., 2016)."""
    turned = tf.reduce_sum((actions - best)[..., tf.newaxis] * triangle, axis=1)
    return -0.5 * tf.reduce_sum(tf.square(turned), axis=-1)


def kernel_mean(keys: Tensor, neighbours: Tensor, values: Tensor, delta: float) -> Tensor:
    """[B] the mean of [B, K] values, weighted by 1 / (distance² + δ) (Pritzel et al., 2017).

    `keys` is [B, D] and `neighbours` [B, K, D]. With no neighbours it is 0.
    """
    weights = 1 / (tf.reduce_sum(tf.square(keys[:, tf.newaxis] - neighbours), axis=-1) + delta)
    return tf.math.divide_no_nan(tf.reduce_sum(weights * values, 1), tf.reduce_sum(weights, 1))
