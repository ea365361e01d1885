from math import log, pi

import numpy as np
from numpy.testing import assert_allclose

from coach import ExplorationParameters
from coach.env_spec import EnvironmentSpec
from coach.exploration.policies import Greedy, Sampling
from coach.networks.distributions import Distribution

MIXED = EnvironmentSpec({}, discrete_sizes=(2, 3), is_bounded=(True,))
# Probabilities (1/4, 3/4) and (1/2, 0, 1/2), and a Gaussian with mean 1 and std 2.
PARAMETERS = np.float32([[0, log(3), 0, -1e9, 0, 1, 2]])


def test_log_prob_adds_up_the_parts():
    found = Distribution(MIXED, PARAMETERS).log_prob(np.float32([[1, 2, 5]]))
    gaussian = -0.5 * 2**2 - log(2) - 0.5 * log(2 * pi)
    assert_allclose(found, [log(3 / 4) + log(1 / 2) + gaussian], rtol=1e-6)


def test_entropy_leaves_out_a_forbidden_option():
    first, gaussian = log(4) / 4 + 3 / 4 * log(4 / 3), log(2) + 0.5 * log(2 * pi) + 0.5
    assert_allclose(Distribution(MIXED, PARAMETERS).entropy(), [first + log(2) + gaussian], 1e-6)


def test_kl():
    other = Distribution(MIXED, np.float32([[0, 0, 0, -1e9, 0, 0, 1]]))
    first, gaussian = log(1 / 2) / 4 + 3 / 4 * log(3 / 2), log(1 / 2) + (4 + 1) / 2 - 0.5
    assert_allclose(Distribution(MIXED, PARAMETERS).kl(other), [first + gaussian], rtol=1e-6)


def test_samples_follow_the_distribution():
    random = np.random.default_rng(0)
    actions = Sampling(MIXED, ExplorationParameters(), 1, training=True).choose(
        PARAMETERS.repeat(20000, 0), None, random
    )
    assert_allclose(actions.mean(axis=0), [0.75, 1, 1], atol=0.03)
    assert_allclose(actions[:, 2].std(), 2, atol=0.03)
    assert set(actions[:, 1]) == {0, 2}


def test_greedy_is_the_mode_of_a_choice_and_the_mean_of_an_unbounded_value():
    greedy = Greedy(
        EnvironmentSpec({}, MIXED.choices, (False,)), ExplorationParameters(), 1, training=True
    )
    assert greedy.choose(PARAMETERS, None, None).tolist() == [[1, 0, 1]]


def test_greedy_is_the_mean_of_a_bounded_value_after_clipping():
    env_spec, random = EnvironmentSpec({}, (), (True,)), np.random.default_rng(0)
    parameters = np.float32([[1, 0.1], [0.7, 0.8], [-3, 2], [0.3, 1e-6], [0, 1]])
    found = Greedy(env_spec, ExplorationParameters(), 1, training=True).choose(
        parameters, None, None
    )[:, 0]
    # On the bound, half the samples lie inside, by 0.1 × √(2/π) on average.
    assert_allclose(found[0], 1 - 0.05 * (2 / pi) ** 0.5)
    assert_allclose(found, random.normal(*parameters.T, (99_999, 5)).clip(-1, 1).mean(0), atol=0.01)
