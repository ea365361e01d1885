"""Statistics for a small number of runs: interquartile means, intervals and p-values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from coach.env_spec import Array

CONFIDENCE = 0.95
SIGNIFICANCE = 0.05
RESAMPLES = 9999


@dataclass(frozen=True)
class Estimate:
    """An interquartile mean with its confidence interval. A single run gives no interval."""

    value: float
    low: float | None
    high: float | None


def interquartile_mean(scores: Sequence[float] | Array, axis: int = -1) -> Array:
    """The mean without the lowest and the highest quarter, each rounded down to whole runs."""
    means: Array = stats.trim_mean(scores, 0.25, axis=axis)
    return means


def estimate(scores: Sequence[float]) -> Estimate:
    """The interquartile mean, with a bootstrap interval that is always the same for these scores.

    A percentile interval of few runs is too narrow. This one is widened to where Student's t
    would put it (the expanded percentile interval of Hesterberg, 2014, arXiv:1411.5279).
    """
    value = float(interquartile_mean(scores))
    count = len(scores)
    if count < 2:
        return Estimate(value, None, None)
    z = math.sqrt(count / (count - 1)) * stats.t.ppf((1 + CONFIDENCE) / 2, count - 1)
    low, high = stats.bootstrap(
        (np.sort(scores),),
        interquartile_mean,
        n_resamples=RESAMPLES,
        confidence_level=min(1 - 2 * stats.norm.sf(z), 1 - 1e-9),
        method="percentile",
        rng=np.random.default_rng(0),
    ).confidence_interval
    return Estimate(value, float(low), float(high))


def probability_of_improvement(a: Sequence[float], b: Sequence[float]) -> float:
    """The chance that a run of `a` scores more than a run of `b`. A tie counts half."""
    return float(np.mean(np.sign(np.subtract.outer(a, b))) + 1) / 2


def p_value(a: Sequence[float], b: Sequence[float]) -> float:
    """The p-value of a two-sided Mann-Whitney test that `a` and `b` share a distribution.

    It is computed by permutation, which stays valid with ties and with few runs.
    """
    if min(len(a), len(b)) < 2:
        return 1.0
    ranks = stats.rankdata([*a, *b])
    result = stats.permutation_test(
        (np.sort(ranks[: len(a)]), np.sort(ranks[len(a) :])),
        lambda first, _, axis: np.abs(np.sum(first - ranks.mean(), axis=axis)),
        vectorized=True,
        n_resamples=RESAMPLES,
        alternative="greater",
        rng=np.random.default_rng(0),
    )
    return float(result.pvalue)


def can_ever_tell(runs_of_a: int, runs_of_b: int) -> bool:
    """Whether groups of these sizes can differ significantly at all.

    The best case is that every run of one group beats every run of the other.
    """
    orders = math.comb(runs_of_a + runs_of_b, runs_of_a)
    return min(runs_of_a, runs_of_b) > 1 and 2 / orders <= SIGNIFICANCE
