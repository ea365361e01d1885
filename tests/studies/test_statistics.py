import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from coach.studies import significance
from coach.studies.significance import Estimate, estimate, p_value, probability_of_improvement

scores = st.lists(st.integers(-5, 5).map(float), min_size=1, max_size=6)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, 2, 9], 4),  # a quarter of three runs is none
        ([1000, 1, 3, 2], 2.5),
        ([-100, 1, 2, 6, 100], 3),
        ([0, 0, 1, 2, 3, 6, 50, 99], 3),
    ],
)
def test_the_interquartile_mean(values, expected):
    assert estimate(values).value == expected


def test_intervals_that_can_be_worked_out():
    assert estimate([3.0]) == Estimate(3, None, None)
    assert estimate([500.0] * 5) == Estimate(500, 500, 500)
    # A resample of two is 0, 5 or 10, and each end has a chance of a quarter.
    assert estimate([0.0, 10.0]) == Estimate(5, 0, 10)


def test_the_probability_of_improvement_counts_pairs():
    # Of the six pairs, 3 > 2, 5 > 2 and 5 > 3 are wins, and 3 = 3 is half of one.
    assert probability_of_improvement([1, 3, 5], [2, 3]) == pytest.approx(3.5 / 6)


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ([1, 2, 3], [4, 5, 6], 2 / 20),  # 2 of the 20 ways to choose three are this extreme
        ([1, 2, 3, 4], [5, 6, 7, 8], 2 / 70),
        ([1, 2, 3, 5], [4, 6, 7, 8], 4 / 70),
        ([1, 1], [2, 2, 2], 1 / 10),  # no two of the ties can be as high as these are low
        ([7, 7, 7], [7, 7, 7], 1),
        ([1], [2, 3], 1),
    ],
)
def test_the_p_value(a, b, expected):
    assert p_value(a, b) == pytest.approx(expected)


@pytest.mark.parametrize(("a", "b"), [(3, 3), (3, 4), (3, 5), (4, 4), (2, 7), (2, 8), (1, 50)])
def test_how_many_runs_can_tell(a, b):
    apart = p_value(list(range(a)), list(range(a, a + b)))
    assert significance.can_ever_tell(a, b) == (apart <= significance.SIGNIFICANCE)


@settings(max_examples=30)
@given(scores, scores)
@pytest.mark.slow
def test_the_order_of_sides_and_of_runs_does_not_matter(a, b):
    assert probability_of_improvement(a, b) + probability_of_improvement(b, a) == pytest.approx(1)
    assert p_value(a, b) == pytest.approx(p_value(b[::-1], a))
    found = estimate(a)
    assert found == estimate(a[::-1])
    assert len(a) == 1 or min(a) <= found.low <= found.value <= found.high <= max(a)


@pytest.mark.parametrize("runs", [5, 10])
@pytest.mark.parametrize("truth", [stats.norm(), stats.expon()], ids=["normal", "skewed"])
@pytest.mark.slow
def test_the_interval_covers_the_truth(runs, truth, monkeypatch):
    monkeypatch.setattr(significance, "RESAMPLES", 999)
    true_mean = truth.ppf(np.linspace(0.25, 0.75, 10_001)).mean()
    found = map(estimate, truth.rvs((400, runs), random_state=0))
    coverage = np.mean([each.low <= true_mean <= each.high for each in found])
    assert 0.9 <= coverage <= 0.99


@pytest.mark.slow
def test_equal_presets_are_seldom_told_apart_and_distant_ones_mostly():
    def share_told(distance):
        samples = np.random.default_rng(0).normal(size=(200, 2, 5))
        return np.mean([p_value(a, b + distance) <= significance.SIGNIFICANCE for a, b in samples])

    assert share_told(0) <= 0.05
    assert share_told(3) >= 0.9
