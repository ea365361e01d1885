"""The Beta policy. On the range from -1 to 1, every density is half that of the usual Beta."""

from dataclasses import replace
from math import log, pi, sqrt

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import coach
from coach import ExplorationParameters, InputError
from coach.backend import tf
from coach.beta import beta_concentrations, beta_mode, beta_moments
from coach.env_spec import EnvironmentSpec
from coach.exploration.policies import Greedy, Sampling
from coach.export import export_policy
from coach.networks import Distribution
from coach.parameters.validation import validate
from tests.agents.by_hand import ENV_SPEC, KEY, linear_agent, set_slopes
from tests.export.runs import random_run
from tests.toys import Aim, small_preset

ONE = EnvironmentSpec({}, (), (True,), has_beta_policy=True)
MIXED = EnvironmentSpec(ENV_SPEC.inputs, (2,), (False, True), has_beta_policy=True)
BETA_3_2 = np.float32([[0.2, 0.4]])  # the density 12 x² (1 - x): a mean of 0.6, and a std of 0.2
BETA_2_2 = np.float32([[0, sqrt(0.2)]])  # 6 x (1 - x)
MIXED_PARAMETERS = np.float32([[0, log(3), 5, 0.2, 2, 0.4]])  # with a Gaussian of mean 5 and std 2
BETA = {"agent__policy_distribution": "Beta"}


def explore(cls, env_spec, parameters):
    policy = cls(env_spec, ExplorationParameters(), 1, training=True)
    return policy.choose(parameters, None, np.random.default_rng(0))


@pytest.mark.parametrize("compiled", [False, True])
def test_log_prob_entropy_and_kl_by_hand(compiled):
    def measures(ours, theirs, actions):
        ours, theirs = Distribution(ONE, ours), Distribution(ONE, theirs)
        return ours.log_prob(actions), ours.entropy(), ours.kl(theirs)

    function = tf.function(measures, jit_compile=True) if compiled else measures
    log_prob, entropy, kl = function(BETA_3_2, BETA_2_2, np.float32([[0.5]]))
    assert_allclose(log_prob, [log(12 * 0.75**2 * 0.25 / 2)], atol=1e-6)
    # The mean of log x is -(1/3 + 1/4), and that of log(1 - x) is -(1/2 + 1/3 + 1/4).
    assert_allclose(entropy, [-log(12 / 2) + 2 * 7 / 12 + 13 / 12], atol=1e-6)
    assert_allclose(kl, [log(2) - 7 / 12], atol=1e-6)  # the ratio of the densities is 2 x


def test_other_parts_keep_their_distributions_and_a_bound_has_a_finite_gradient():
    parameters = tf.Variable(MIXED_PARAMETERS.repeat(2, 0))
    with tf.GradientTape() as tape:
        found = Distribution(MIXED, parameters).log_prob(np.float32([[1, 9, 0.5], [0, 9, 1]]))
    gaussian = -0.5 * 2**2 - log(2) - 0.5 * log(2 * pi)
    assert_allclose(found[0], log(3 / 4) + gaussian + log(27 / 32), rtol=1e-6)
    assert np.isfinite([*found, *np.ravel(tape.gradient(found, parameters))]).all()


def test_greedy_takes_the_mode_and_samples_have_the_distribution():
    assert_allclose(explore(Greedy, MIXED, MIXED_PARAMETERS), [[1, 5, 1 / 3]], rtol=1e-5)  # x = 2/3
    actions = explore(Sampling, MIXED, MIXED_PARAMETERS.repeat(20_000, 0))
    assert_allclose([actions.mean(0)[1:], actions.std(0)[1:]], [[5, 0.2], [2, 0.4]], rtol=0.03)
    assert np.abs(actions[:, 2]).max() < 1
    assert_allclose((actions[:, 2] < 0).mean(), 5 / 16, atol=0.01)  # 4 x³ - 3 x⁴ at x = 1/2


@settings(max_examples=50)
@given(st.floats(1.01, 2000), st.floats(1.01, 2000))
def test_a_mean_and_std_in_float32_keep_the_concentrations(alpha, beta):
    mean, variance = beta_moments(np.float32(alpha), np.float32(beta))
    assert_allclose(beta_concentrations(mean, np.sqrt(variance)), [alpha, beta], rtol=1e-3)
    mode = (alpha - beta) / (alpha + beta - 2)
    assert_allclose(beta_mode(mean, np.sqrt(variance)), mode, atol=1e-4)


def test_the_head_makes_alpha_and_beta_by_a_softplus_and_acts_in_numpy():
    env_spec = replace(MIXED, discrete_sizes=(), has_beta_policy=False)
    network = linear_agent(coach.ClippedPPO, env_spec=env_spec, **BETA).network
    set_slopes(network.heads[1].parameters, [5, log(np.expm1(1.99)), 7, log(np.expm1(0.99))])
    found = network.inference({KEY: np.float32([[1]])})["policy"]
    assert_allclose(found, [[5, 0.2, 1, 0.4]], rtol=1e-5)
    assert network.inference.program is not None


@pytest.mark.parametrize("agent", [coach.SAC, coach.TD3, coach.NAF, coach.BC])
def test_an_agent_without_a_distribution_refuses_it(agent):
    with pytest.raises(InputError, match="'Beta' needs a Pi or PPO head"):
        validate(small_preset(Aim, agent, **BETA))


@pytest.mark.slow
def test_it_learns(in_tmp):
    preset = small_preset(Aim, coach.A2C, env__envs_per_worker=32, evaluation_episodes=8, **BETA)
    preset.agent.num_steps_between_gradient_updates, preset.learning_rate = 2, 0.03
    run = coach.train(preset, 6400)
    assert run.summary["evaluation_return"] > -6  # an untrained policy misses by 25


@pytest.mark.slow
def test_a_file_takes_the_mode_and_cannot_sample(tmp_path):
    preset = small_preset("unused", coach.ClippedPPO, **BETA)
    preset.exploration.evaluation_policy = "ContinuousEntropy"
    actions = spaces.Box(np.float32([2, -np.inf]), np.float32([3, np.inf]))
    run = random_run(tmp_path / "run", preset, spaces.Box(-1, 1, (3,)), actions, spread=2)
    with pytest.raises(InputError, match=r"sampling a Beta.*--greedy"):
        export_policy(run, tmp_path / "policy.onnx")
    for suffix in ("onnx", "tflite"):
        assert export_policy(run, tmp_path / f"policy.{suffix}", greedy=True).agreement.ties == 0
