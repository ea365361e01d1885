from math import log, pi, tanh

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from coach.losses import temporal
from coach.losses.policy import cloning_loss, squashed_log_prob
from coach.memories.returns_buffer import n_step_returns

ATOMS = [0.0, 1.0, 2.0]


def test_a_projection_shares_mass_between_atoms_and_keeps_what_lands_on_one(run):
    masses, moved = [[0.8, 0.2, 0.0], [0.5, 0.25, 0.25]], [[0.25, 5.0, 0.0], [1.0, -3.0, 2.0]]
    found = run(temporal.categorical_projection, masses, moved, ATOMS)
    assert_allclose(found, [[0.6, 0.2, 0.2], [0.25, 0.5, 0.25]], rtol=1e-6)


@given(st.lists(st.floats(0, 2, width=32), min_size=3, max_size=3))
def test_a_projection_keeps_the_mass_and_the_mean(moved):
    masses = np.float32([0.5, 0.3, 0.2])
    found = temporal.categorical_projection(masses, np.float32(moved), np.float32(ATOMS)).numpy()
    assert_allclose([found.sum(), found @ ATOMS], [1, masses @ moved], atol=1e-5)


def test_the_cross_entropy(run):
    found = run(temporal.categorical_loss, [[0.0, log(3)]], [[0.5, 0.5]])
    assert_allclose(found, [0.5 * log(4) + 0.5 * log(4 / 3)], rtol=1e-6)


def test_a_quantile_has_the_level_of_its_place_and_not_of_its_rank(run):
    # The level 1/4 is at 3, too high by 3 and 0.5. The level 3/4 is at 0, too low by 0 and 2.5.
    found = run(temporal.quantile_loss, [[3.0, 0.0]], [[0.0, 2.5]])
    assert_allclose(found, [0.75 * (2.5 + 0.125) / 2 + 0.75 * (0 + 2) / 2])


def test_the_gap_to_the_best_action(run):
    assert run(temporal.action_gap, [[[1.0, 4.0]], [[5.0, 3.0]]], [0, 0]).tolist() == [[3], [0]]


def test_the_quadratic_advantage(run):
    # Lᵀ(a − μ) = (1 × 1 + 3 × 2, 2 × 2). With L in place of Lᵀ it would be (1, 7).
    found = run(temporal.quadratic_advantage, [[2.0, 2.0]], [[1.0, 0.0]], [[[1.0, 0], [3.0, 2]]])
    assert found.tolist() == [-0.5 * (49 + 16)]


def test_nearer_neighbours_weigh_more(run):
    found = run(temporal.kernel_mean, [[0.0, 0]], [[[1.0, 0], [1.0, 2]]], [[8.0, 4.0]], 1.0)
    assert_allclose(found, [(8 / 2 + 4 / 6) / (1 / 2 + 1 / 6)], rtol=1e-6)


def test_the_density_after_a_tanh_stays_finite_far_out(run):
    found = run(squashed_log_prob, [[0.5], [50.0]], [[1.0], [0.0]], [[log(2)], [0.0]])
    near = -0.5 - log(2) - log(1 - tanh(0.5) ** 2)
    assert_allclose(found + 0.5 * log(2 * pi), [near, 100 - log(4)], rtol=1e-5)


def test_cloning_adds_each_choice_and_each_value(run):
    found = run(cloning_loss, [[0.0, log(3), 0.0, 0.0, 0.5, 1.0]], [[0.0, 1.0, 1.0, -1.0]], (2, 2))
    assert_allclose(found, [log(4) + log(2) + 0.25 + 4], rtol=1e-6)


def test_n_step_returns_end_in_a_value():
    rewards, discounts, values = np.float32([1, 2, 4]), np.full(3, 0.5), np.float32([9, 9, 16, 8])
    assert n_step_returns(rewards, discounts, values, 2).tolist() == [1 + 1 + 4, 2 + 2 + 2, 4 + 4]
    assert n_step_returns(rewards, discounts, values, 99).tolist() == [4, 6, 8]
