import math

from numpy.testing import assert_allclose

from coach.backend import tf
from coach.losses.policy import (
    clipped_ratio_loss,
    kl_penalty,
    likelihood_ratio,
    out_of_bounds_loss,
    policy_gradient_loss,
)
from coach.losses.value import clipped_regression_loss, explained_variance, regression_loss


def gradient(loss, argument=0):
    def of(*args):
        with tf.GradientTape() as tape:
            tape.watch(args[argument])
            value = loss(*args)
        return tape.gradient(value, args[argument], unconnected_gradients="zero")

    return of


def test_policy_gradient(run):
    args = [-1.0, -2.0], [3.0, -0.5]
    assert_allclose(run(policy_gradient_loss, *args), [3, -1])
    assert_allclose(run(gradient(policy_gradient_loss), *args), [-3, 0.5])
    assert_allclose(run(gradient(policy_gradient_loss, 1), *args), [0, 0])


def test_likelihood_ratio_stays_finite(run):
    found = run(likelihood_ratio, [math.log(0.6), 0.0], [math.log(0.3), -500.0])
    assert_allclose(found, [2, math.exp(20)], rtol=1e-5)


def test_the_clip_only_stops_a_ratio_that_moved_the_way_its_advantage_wants(run):
    args = [1.5, 1.5, 0.5, 0.5, 1.1], [2.0, -2.0, 2.0, -2.0, 2.0], 0.2
    # Clipped to 1.2 × 2; unclipped; unclipped; clipped to 0.8 × -2; inside the range.
    assert_allclose(run(clipped_ratio_loss, *args), [-2.4, 3, -1, 1.6, -2.2], rtol=1e-6)
    assert_allclose(run(gradient(clipped_ratio_loss), *args), [0, 2, -2, 0, -2])


def test_only_bounded_means_beyond_their_bounds_are_penalised(run):
    means = [[0.9, -3.0, 50.0], [1.5, 0.0, 50.0]]
    assert_allclose(run(out_of_bounds_loss, means, [True, True, False]), [4, 0.25])


def test_regression(run):
    args = [1.0, 5.0], [1.5, 2.0]
    assert_allclose(run(regression_loss, *args), [0.25, 9])
    assert_allclose(run(regression_loss, *args, True), [0.125, 2.5])
    assert_allclose(run(gradient(regression_loss), *args), [-1, 6])
    assert_allclose(run(gradient(regression_loss, 1), *args), [0, 0])


def test_explained_variance(run):
    # The targets vary by 4, and the errors, -1 and 1, by 1.
    assert_allclose(run(explained_variance, [1.0, 3.0], [0.0, 4.0]), 0.75)


def test_kl_penalty(run):
    assert_allclose(run(kl_penalty, [0.1, 0.2], 2.0, 0.1, 100.0), [0.2, 0.4], rtol=1e-6)
    # The mean, 0.3, is 0.1 past twice the target: 100 × 0.1² more.
    assert_allclose(run(kl_penalty, [0.1, 0.5], 2.0, 0.1, 100.0), [1.2, 2.0], rtol=1e-5)


def test_the_value_clip_only_stops_a_value_that_came_towards_its_target(run):
    # From 0 towards 4, with a range of 1: too far, the wrong way, and inside.
    args = [3.0, -3.0, 0.5], [0.0] * 3, [4.0] * 3, 1.0
    assert_allclose(run(clipped_regression_loss, *args), [3**2, 7**2, 3.5**2])
    assert_allclose(run(gradient(clipped_regression_loss), *args), [0, -14, -7])
