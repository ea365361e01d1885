"""TRPO's step, against a Fisher matrix that is written out."""

from math import log, sqrt

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import coach
from coach.learning.trust_region import conjugate_gradient
from coach.memories import RolloutBatch
from coach.parameters.validation import validate
from tests.agents.by_hand import CONTINUOUS, KEY, floats, linear_agent, messages, step
from tests.toys import small_preset


@given(st.integers(1, 6), st.integers(0, 2**32))
def test_conjugate_gradients_solve_a_system_in_as_many_steps_as_it_has_rows(size, seed):
    random = np.random.default_rng(seed)
    root, target = random.normal(size=(size, size)), random.normal(size=size)
    matrix = root @ root.T + np.eye(size)
    found = conjugate_gradient(matrix.dot, target, size)
    assert_allclose(found, np.linalg.solve(matrix, target), atol=1e-4)


def test_the_first_conjugate_gradient_step_is_the_best_one_along_the_target():
    # Along (1, 1) the curvature is 1 + 3, and the slope 2.
    assert_allclose(conjugate_gradient(np.diag([1.0, 3.0]).dot, np.ones(2), 1), [0.5, 0.5])


def test_the_loss_has_no_clip():
    # The policy was (1/2, 1/2) and is (1/4, 3/4), so the two actions have ratios 1.5 and 0.5.
    batch = floats(policy=[[0, 0]] * 2, action=[[1], [0]], advantage=[2, 4], **{"return": [4, 1]})
    losses = linear_agent(coach.TRPO).loss(batch, floats(policy=[[0, log(3)]] * 2, value=[3, 4]))
    assert_allclose([losses["policy"], losses["value"]], [[-3, -2], [1, 9]], rtol=1e-6)


def gaussian_agent(**fields):
    """Its policy is N(w x + b, exp s), and the weights (s, w, b) are all 0."""
    agent = linear_agent(coach.TRPO, env_spec=CONTINUOUS, **{"eager": True} | fields)
    head = agent.network.heads[1]
    head.set_weights([0 * weight for weight in head.get_weights()])
    return agent


def policy_weights(agent):
    return np.concatenate([weight.ravel() for weight in agent.network.heads[1].get_weights()])


def rollout(seen, actions, advantages):
    columns = floats(**{KEY: seen}, action=actions)
    return RolloutBatch(
        {key: values[:, None] for key, values in columns.items()}
        | floats(policy=[[0, 1]] * len(seen), advantage=advantages, **{"return": advantages})
    )


@pytest.mark.parametrize("fields", [{}, {"eager": False, "agent__max_pass_size": 2}])
def test_the_step_is_the_natural_gradient_at_the_length_of_the_kl_limit(fields):
    seen, actions, advantages = np.array([[1, 2, -1], [2, -0.5, 1], [-1, 2, 0.5]])
    # For each row, the gradient of log π by (s, w, b) is (a² − 1, a x, a).
    gradient = np.mean(advantages * [actions**2 - 1, actions * seen, actions], axis=1)
    fisher = np.array([[2, 0, 0], [0, np.mean(seen**2), seen.mean()], [0, seen.mean(), 1]])
    fisher += 0.1 * np.eye(3)
    direction = np.linalg.solve(fisher, gradient)
    full_step = direction * sqrt(2 * 0.01 / (direction @ fisher @ direction))

    def true_kl(s, w, b):
        return s + (np.mean(1 + (w * seen + b) ** 2) * np.exp(-2 * s) - 1) / 2

    assert true_kl(*full_step) > 0.01 > true_kl(*0.8 * full_step)

    agent = gaussian_agent(**fields)
    metrics = agent.policy_optimizer.step(rollout(seen, actions, advantages))
    assert_allclose(policy_weights(agent), 0.8 * full_step, rtol=1e-4)
    assert metrics["trust_region/step_share"] == 0.8
    assert metrics["trust_region/gradient_norm"] == pytest.approx(np.linalg.norm(gradient), 1e-5)


@pytest.mark.parametrize(("tries", "share"), [(3, 0.64), (2, 0)])
def test_the_line_search_shortens_a_step_whose_true_kl_is_too_high(tries, share):
    # Only s has a gradient. The estimate s² of the KL is 1 at s = -1, but the true KL is
    # s + (exp(-2 s) - 1) / 2: 2.19 there, 1.18 at -0.8, and 0.66 at -0.64.
    fields = {"agent__target_kl_divergence": 1, "agent__conjugate_gradient_damping": 0}
    agent = gaussian_agent(agent__line_search_steps=tries, **fields)
    metrics = agent.policy_optimizer.step(rollout([1], [0], [1]))
    assert metrics["trust_region/step_share"] == pytest.approx(share)
    assert_allclose(policy_weights(agent), [-share, 0, 0], rtol=1e-5)


def test_the_line_search_shortens_a_step_that_overshoots():
    # Only b has a gradient, and the full step is b = 4. But the action 1 is likelier than it was
    # only while b is below 2.
    fields = {"agent__target_kl_divergence": 8, "agent__conjugate_gradient_damping": 0}
    agent = gaussian_agent(agent__line_search_factor=0.6, **fields)
    agent.policy_optimizer.step(rollout([0], [1], [1]))
    assert_allclose(policy_weights(agent), [0, 0, 4 * 0.6**2], rtol=1e-5)


def test_without_a_gradient_the_policy_stays_and_with_no_finite_one_the_run_ends():
    agent = gaussian_agent()
    assert agent.policy_optimizer.step(rollout([1], [1], [0]))["trust_region/step_share"] == 0
    assert_allclose(policy_weights(agent), 0)
    with pytest.raises(coach.CoachError, match="gradient is no longer finite"):
        agent.policy_optimizer.step(rollout([1], [1], [np.inf]))


def test_the_critics_epochs_leave_shared_layers_and_so_the_policy_alone():
    fields = {"agent__use_separate_networks_per_head": False, "agent__middleware_layers": [1]}
    fields |= {"agent__num_consecutive_playing_steps": 2, "agent__optimization_epochs": 3}
    agent = linear_agent(coach.TRPO, envs=2, eager=True, agent__l2_regularization=1, **fields)
    agent.compile_training()
    agent.policy_optimizer.step = lambda batch: {}
    inputs = {KEY: np.float32([[1]])}
    before = agent.network.inference(inputs)
    step(agent, [0, 1], seen=[1, 1], rewards=[1, 7], following=[2, 2])
    agent.learn()
    after = agent.network.inference(inputs)
    assert after["policy"].tolist() == before["policy"].tolist()
    assert after["value"] > before["value"]
    assert (agent.num_updates, messages(agent)) == (3, [])


def test_the_step_trains_the_size_of_state_dependent_noise_within_the_limit():
    fields = {"agent__state_dependent_noise": True, "agent__middleware_layers": [1]}
    agent = linear_agent(coach.TRPO, env_spec=CONTINUOUS, eager=True, **fields)
    log_stds = agent.network.heads[1].noise.log_stds
    inputs = {KEY: np.float32([[1], [-2]])}
    before, log_stds_before = agent.network.inference(inputs)["policy"].copy(), log_stds.numpy()
    # Both actions are the mean and have an advantage, so only less noise makes them likelier.
    columns = floats(policy=before, action=before[:, :1], advantage=[1, 1], **{"return": [1, 1]})
    agent.policy_optimizer.step(RolloutBatch(inputs | columns))

    assert (log_stds.numpy() < log_stds_before).all()
    after = agent.network.inference(inputs)["policy"]
    assert_allclose(after[:, 0], before[:, 0], atol=1e-6)
    ratios = before[:, 1] / after[:, 1]
    assert 0.001 < np.mean((ratios**2 - 1) / 2 - np.log(ratios)) <= 0.01
    assert all(weight is not log_stds for weight in agent.main_optimizer.weights)


def test_the_kl_field_of_other_agents_is_refused():
    with pytest.raises(coach.InputError, match=r"limit is agent\.target_kl_divergence"):
        validate(small_preset("", coach.TRPO, agent__max_policy_kl=0.01))


@pytest.mark.parametrize("kind", ["batch", "renorm"])
def test_running_statistics_are_refused_in_the_policy_and_allowed_in_the_critic(kind):
    layers = {"agent__middleware_layers": [2]}
    validate(small_preset("", coach.TRPO, agent__critic_normalization=kind, **layers))
    with pytest.raises(coach.InputError, match="beyond its limit on the KL"):
        validate(small_preset("", coach.TRPO, agent__middleware_normalization=kind, **layers))
