"""Returns and advantages over fragments of experience laid end to end.

Every array is [S], one entry for each step. Two things mark the ends of fragments:

- `discounts` is γ, or 0 where the step terminated its episode. A time limit keeps γ.
- `last` is true on the final step of each fragment: the next entry belongs to another.
"""

from coach.backend import Tensor, tf


def discounted_sums(terms: Tensor, factors: Tensor) -> Tensor:
    """Solves sums[t] = terms[t] + factors[t] * sums[t + 1], with 0 past the end.

    Each round doubles how far ahead every entry has looked, so S steps take log₂ S rounds.
    With terms [1, 2, 4] and factors of 0.5, the rounds give [2, 4, 4] and then [3, 4, 4].
    """

    def look_twice_as_far(reach: Tensor, sums: Tensor, factors: Tensor) -> tuple[Tensor, ...]:
        inside = tf.range(tf.size(sums)) + reach < tf.size(sums)
        sums_ahead = tf.where(inside, tf.roll(sums, -reach, 0), 0.0)
        return 2 * reach, sums + factors * sums_ahead, factors * tf.roll(factors, -reach, 0)

    start = (tf.constant(1), tf.convert_to_tensor(terms), tf.convert_to_tensor(factors))
    return tf.while_loop(lambda reach, sums, _: reach < tf.size(sums), look_twice_as_far, start)[1]


def values_after(values: Tensor, last: Tensor, final_values: Tensor) -> Tensor:
    """The value of the state that each step led to, given [F] values at the fragments' ends."""
    fragments = tf.cumsum(tf.cast(last, tf.int32), exclusive=True)
    return tf.where(last, tf.gather(final_values, fragments), tf.roll(values, -1, 0))


def generalized_advantages(
    rewards: Tensor,
    discounts: Tensor,
    last: Tensor,
    values: Tensor,
    next_values: Tensor,
    gae_lambda: float,
) -> Tensor:
    """Generalised advantage estimation, GAE (Schulman et al., 2016, arXiv:1506.02438).

    `next_values` comes from `values_after`. With λ = 1 it is the return, bootstrapped at the
    fragment's end, less the value. With λ = 0 it is the one-step TD error.
    """
    errors = rewards + discounts * next_values - values
    return discounted_sums(errors, tf.where(last, 0.0, gae_lambda * discounts))


def advantages_and_returns(
    rewards: Tensor,
    discounts: Tensor,
    last: Tensor,
    values: Tensor,
    next_values: Tensor,
    rescaler: str,
    gae_lambda: float = 1.0,
) -> tuple[Tensor, Tensor]:
    """The advantages that `agent.policy_gradient_rescaler` names, and the bootstrapped returns."""
    experience = rewards, discounts, last, values, next_values
    returns_less_values = generalized_advantages(*experience, gae_lambda=1.0)
    returns = returns_less_values + values
    match rescaler:
        case "GAE":
            return generalized_advantages(*experience, gae_lambda), returns
        case "Q_VALUE":
            return returns, returns
        case "DISCOUNTED_TD_RESIDUAL":
            return rewards + discounts * next_values - values, returns
        case "TD_RESIDUAL":
            return rewards + tf.sign(discounts) * next_values - values, returns
    return returns_less_values, returns


def standardized(x: Tensor, min_std: float = 0.0) -> Tensor:
    """Subtract the mean, and divide by the std or by `min_std`. A single value stays as it is."""
    scaled = (x - tf.reduce_mean(x)) / tf.maximum(tf.math.reduce_std(x) + 1e-8, min_std)
    return tf.where(tf.size(x) > 1, scaled, x)


def vtrace(
    rewards: Tensor,
    discounts: Tensor,
    last: Tensor,
    values: Tensor,
    next_values: Tensor,
    ratios: Tensor,
    trace_lambda: float,
) -> tuple[Tensor, Tensor]:
    """Advantages and value targets by V-trace (Espeholt et al., 2018, arXiv:1802.01561).

    `ratios` is how much likelier each action is now than when it was taken; it is cut off at 1.
    """
    weights = tf.minimum(ratios, 1.0)
    errors = weights * (rewards + discounts * next_values - values)
    targets = values + discounted_sums(
        errors, tf.where(last, 0.0, trace_lambda * weights * discounts)
    )
    next_targets = tf.where(last, next_values, tf.roll(targets, -1, 0))
    return weights * (rewards + discounts * next_targets - values), targets


def episode_returns(rewards: Tensor, discounts: Tensor, last: Tensor, rescaler: str) -> Tensor:
    """Each step's weight in REINFORCE, for fragments that are whole episodes.

    It is the return from the episode's start (`'TOTAL_RETURN'`), or from that step on, and may be
    standardised within the episode (`'FUTURE_RETURN_NORMALIZED_BY_EPISODE'`).
    """
    returns = discounted_sums(rewards, tf.where(last, 0.0, discounts))
    episodes = tf.cumsum(tf.cast(last, tf.int32), exclusive=True)

    def episode_mean(x: Tensor) -> Tensor:
        return tf.gather(tf.math.unsorted_segment_mean(x, episodes, tf.size(x)), episodes)

    if rescaler == "TOTAL_RETURN":
        firsts = tf.where(tf.roll(last, 1, 0), returns, 0.0)
        return tf.gather(tf.math.unsorted_segment_sum(firsts, episodes, tf.size(firsts)), episodes)
    if rescaler == "FUTURE_RETURN_NORMALIZED_BY_EPISODE":
        centred = returns - episode_mean(returns)
        return centred / (tf.sqrt(episode_mean(tf.square(centred))) + 1e-8)
    return returns


def sample_standardized(x: Tensor, sample: Tensor) -> Tensor:
    """Standardise by the mean of `sample` and its std with n - 1, unless it is one value."""
    count = tf.cast(tf.size(sample), tf.float32)
    scaled = (x - tf.reduce_mean(sample)) / (tf.math.reduce_std(sample) + 1e-8)
    return tf.where(count > 1, scaled * tf.sqrt((count - 1) / count), x)
