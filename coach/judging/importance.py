"""Importance sampling and the doubly robust estimate (Thomas and Brunskill, 2016), in NumPy.

The arrays are [E, T]: a row for each episode, a column for each step up to the horizon. After an
episode's end its rewards and values are 0, and its ratios 1.
"""

import numpy as np

from coach.env_spec import Array


def censoring_weights(lengths: Array, terminated: Array, steps: int) -> Array:
    """[E, steps] weights that make up for episodes that were cut short (Kaplan and Meier, 1958).

    A cut episode did not end: what followed is unknown. Its weight passes to those that are still
    running. A terminated episode keeps its weight, and earns nothing more. From a step that only
    cut episodes would have reached, all weights are 0.

    Args:
        lengths: [E] the steps of each episode.
        terminated: [E] whether it ended in a terminal state.
    """
    times = np.arange(steps)
    is_running = times < lengths[:, None]
    running = is_running.sum(axis=0)
    just_cut = np.bincount(lengths[~terminated], minlength=steps)[:steps]
    factors = np.cumprod(1 + just_cut / np.maximum(running, 1))
    at_the_end = np.where(terminated, factors[np.minimum(lengths, steps) - 1], 0.0)
    weights: Array = np.where(is_running, factors, at_the_end[:, None])
    weights[:, np.cumsum((running == 0) & (just_cut > 0)) > 0] = 0
    return weights


def importance_weights(ratios: Array, censoring: Array) -> Array:
    """The weight of each episode up to each step. A column adds up to 1, or is all 0.

    Args:
        ratios: the policy's probability of each logged action, over the behaviour's.
        censoring: the `censoring_weights`.
    """
    with np.errstate(divide="ignore"):
        logs = np.cumsum(np.log(ratios), axis=1) + np.log(censoring)
    largest = logs.max(axis=0)
    weights = np.exp(logs - np.where(np.isfinite(largest), largest, 0))
    normalized: Array = weights / np.maximum(weights.sum(axis=0), 1)
    return normalized


def weighted_return(weights: Array, rewards: Array, discount: float) -> float:
    """Per-decision weighted importance sampling: each step's rewards, averaged by its weights."""
    return float((weights * rewards).sum(axis=0) @ discount ** np.arange(rewards.shape[1]))


def doubly_robust(
    weights: Array, rewards: Array, q: Array, values: Array, next_values: Array, discount: float
) -> float:
    """The weighted doubly robust estimate: a model's estimate, plus its weighted Bellman errors.

    Args:
        weights: the `importance_weights`.
        q: the model's value of each logged action.
        values: its value of the policy in each state.
        next_values: the same in each next state; 0 after a termination and at the horizon.
    """
    errors = rewards + discount * next_values - q
    return float(values[:, 0].mean()) + weighted_return(weights, errors, discount)


def effective_sample_size(weights: Array) -> float:
    """How many equally weighted episodes the [E] weights are worth (Kish, 1965)."""
    if not weights.any():
        return 0.0
    return float(weights.sum() ** 2 / np.square(weights).sum())
