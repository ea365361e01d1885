import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from coach.losses.returns import (
    discounted_sums,
    episode_returns,
    generalized_advantages,
    sample_standardized,
    standardized,
    values_after,
    vtrace,
)


def test_discounted_sums_of_the_docstring(run):
    assert_allclose(run(discounted_sums, [1.0, 2.0, 4.0], [0.5] * 3), [3, 4, 4])


@pytest.mark.slow
@given(st.lists(st.tuples(st.floats(-10, 10), st.sampled_from([0, 0.5, 0.99, 1])), min_size=1))
def test_discounted_sums_equal_the_plain_loop(steps):
    expected, following = [], 0.0
    for term, factor in reversed(steps):
        following = term + factor * following
        expected.insert(0, following)
    terms, factors = np.float32(steps).T
    assert_allclose(discounted_sums(terms, factors), expected, atol=1e-3)


def test_a_fragment_ends_in_its_own_final_value(run):
    last = [False, True, True, False, True]
    found = run(values_after, [1.0, 2.0, 3.0, 4.0, 5.0], last, [10.0, 20.0, 30.0])
    assert_allclose(found, [2, 10, 20, 5, 30])


def test_gae_bootstraps_a_time_limit_but_not_a_termination(run):
    # Two fragments of two steps, γ = 0.5. The first hits a time limit, the second terminates.
    experience = (
        [1.0, 2.0, 3.0, 4.0],  # rewards
        [0.5, 0.5, 0.5, 0.0],  # discounts
        [False, True, False, True],
        [1.0, 2.0, 2.0, 6.0],  # values
        [2.0, 8.0, 6.0, 99.0],  # next values
    )
    # TD errors: 1 + 1 - 1 = 1;  2 + 4 - 2 = 4;  3 + 3 - 2 = 4;  4 + 0 - 6 = -2.
    assert_allclose(run(generalized_advantages, *experience, 0.0), [1, 4, 4, -2])
    # γλ = 0.25: 1 + 0.25 × 4 and 4 + 0.25 × -2. Nothing crosses between the fragments.
    assert_allclose(run(generalized_advantages, *experience, 0.5), [2, 4, 3.5, -2])
    # Returns: 1 + 0.5 × (2 + 0.5 × 8) = 4 and 3 + 0.5 × 4 = 5; less the values 1 and 2.
    assert_allclose(run(generalized_advantages, *experience, 1.0), [3, 4, 3, -2])


def test_standardized(run):
    assert_allclose(run(standardized, [1.0, 5.0]), [-1, 1])
    assert_allclose(run(standardized, [2.0, 2.0]), [0, 0])
    assert_allclose(run(standardized, [3.0]), [3])


def test_standardized_with_a_floor_and_by_the_sample_std(run):
    assert_allclose(run(standardized, [1.0, 1.5], 0.5), [-0.5, 0.5])
    assert_allclose(
        run(sample_standardized, [1.0, 3.0, 5.0], [1.0, 3.0, 5.0]), [-1, 0, 1], rtol=1e-6
    )


def test_vtrace(run):
    # One fragment with γ = 0.5 and a time limit. The ratios 0.5 and 3 become weights 0.5 and 1.
    args = [1.0, 2.0], [0.5, 0.5], [False, True], [1.0, 2.0], [2.0, 8.0], [0.5, 3.0], 1.0
    advantages, targets = run(vtrace, *args)
    # Weighted errors: 0.5 × (1 + 1 - 1) and 1 × (2 + 4 - 2). The first adds 0.5 × 0.5 × 4.
    assert_allclose(targets, [1 + 0.5 + 1, 2 + 4])
    assert_allclose(advantages, [0.5 * (1 + 0.5 * 6 - 1), 2 + 0.5 * 8 - 2])


@pytest.mark.parametrize(
    ("rescaler", "expected"),
    [
        ("FUTURE_RETURN", [2, 2, 6, 8, 3]),
        ("TOTAL_RETURN", [2, 2, 6, 6, 3]),
        ("FUTURE_RETURN_NORMALIZED_BY_EPISODE", [0, 0, -1, 1, 0]),
    ],
)
def test_episode_returns(run, rescaler, expected):
    # Three episodes with γ = 0.5: 1 + 0.5 × 2, 2 + 0.5 × 8, and 3.
    args = [1.0, 2.0, 2.0, 8.0, 3.0], [0.5] * 5, [False, True, False, True, True]
    assert_allclose(run(episode_returns, *args, rescaler), expected, atol=1e-6)
