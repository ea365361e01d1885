"""gSDE: the noise that acts, and the Gaussian that the losses see, are the same thing."""

from math import exp, log, pi, sqrt, tanh

import numpy as np
import pytest
from numpy.testing import assert_allclose

import coach
from coach.backend import tf
from coach.env_spec import MASK, EnvironmentSpec, Input
from coach.parameters.usage import unread_field_warnings
from coach.parameters.validation import validate
from coach.training.builder import build_agent
from tests import combinations
from tests.agents.by_hand import KEY
from tests.toys import small_preset
from tests.training.resuming import unbroken_and_resumed

MANY = 20_000
ENVS = np.arange(MANY)
INPUTS = {"observation": Input((2,), "float32")}
ONE_VALUE = EnvironmentSpec(INPUTS, (), (True,))


def noisy_agent(agent, env_spec=ONE_VALUE, **fields):
    """Its features are the observation. Each of them has a std of 0.1 in the noise."""
    fields |= {"agent__state_dependent_noise": True, "agent__initial_noise_log_std": log(0.1)}
    preset = validate(small_preset("", agent, agent__embedder_layers=[], **fields))
    return build_agent(preset, env_spec, MANY, seed=0)


def seeing(*features, rows=MANY):
    return {KEY: np.tile(np.float32(features), (rows, 1))}


def noise_in(agent, *features):
    decision = agent.actor.act(ENVS, seeing(*features))
    action = decision["action"][:, 0]
    before_tanh = np.arctanh(action) if isinstance(agent.params, coach.SAC) else action
    return before_tanh - decision["policy"][:, 0]


@pytest.mark.parametrize("kind", [coach.ClippedPPO, coach.A2C, coach.SAC])
def test_the_noise_is_linear_in_the_features_until_it_is_drawn_anew(kind):
    agent = noisy_agent(kind, exploration__noise_resampling_steps=3)
    first, second, both = noise_in(agent, 3, 0), noise_in(agent, 0, 4), noise_in(agent, 3, 4)
    assert_allclose(both, first + second, atol=1e-4)
    assert_allclose([first.std(), second.std(), both.std()], [0.3, 0.4, 0.5], rtol=0.03)
    assert_allclose(agent.network(seeing(3, 4, rows=1)).policy[0, 1], 0.5, rtol=1e-4)

    renewed = noise_in(agent, 3, 4)
    assert abs(np.corrcoef(both, renewed)[0, 1]) < 0.03
    agent.actor.start_episodes(ENVS[:100])
    has_changed = noise_in(agent, 3, 4) != renewed
    assert has_changed[:100].all() and not has_changed[100:].any()

    evaluated = agent.make_actor(MANY, seed=0).act(ENVS, seeing(3, 4))["action"]
    assert_allclose(evaluated, evaluated[0, 0], atol=1e-6)


def test_sac_learns_from_that_gaussian_with_a_clipped_mean():
    agent = noisy_agent(coach.SAC)
    agent.network.heads[-1].stack[-1].set_weights([np.float32([[1], [0]]), np.zeros(1)])
    inputs = {KEY: tf.constant([[3.0, 4.0]])}
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        actions, log_probs = agent.network.actor.sample(inputs, tf.constant([[-2.0]]))
    # The mean of 3 is clipped to 2, and the std is 0.5.
    assert_allclose(actions, [[tanh(1)]], rtol=1e-5)
    expected = log(exp(-2) / (0.5 * sqrt(2 * pi))) - log(1 - tanh(1) ** 2)
    assert_allclose(log_probs, [expected], rtol=1e-4)
    # The features learn through the std, whose slopes are 0.06 and 0.08.
    slopes = -2 * np.array([[0.06, 0.08]]) * (1 - tanh(1) ** 2)
    assert_allclose(tape.gradient(actions, inputs[KEY]), slopes, rtol=1e-4)


def test_on_policy_the_std_trains_no_features_and_masks_still_hold():
    agent = noisy_agent(coach.ClippedPPO, EnvironmentSpec(INPUTS, (3,), (True,), masked=True))
    observations = seeing(3, 4) | {MASK: np.tile([True, False, True], (MANY, 1))}
    choices = agent.actor.act(ENVS, observations)["action"][:, 0]
    assert_allclose(np.bincount(choices.astype(int)) / MANY, [0.5, 0, 0.5], atol=0.05)
    assert 1 not in choices

    inputs = {key: tf.constant(array[:1]) for key, array in observations.items()}
    with tf.GradientTape() as tape:
        tape.watch(inputs[KEY])
        std = agent.network(inputs).policy[:, -1]
    log_stds = agent.network.heads[1].noise.log_stds
    of_features, of_log_stds = tape.gradient(std, [inputs[KEY], log_stds])
    assert_allclose(of_features, 0)
    assert_allclose(of_log_stds, [0.09 / 0.5, 0.16 / 0.5], rtol=1e-4)


@pytest.mark.parametrize(("uses_it", "std"), [(False, sqrt(1 / 3)), (True, 0.05)])
def test_the_heat_up_is_uniform_unless_it_is_to_use_that_noise(uses_it, std):
    agent = noisy_agent(coach.SAC, agent__state_dependent_heatup=uses_it)
    assert_allclose(agent.act(ENVS, seeing(0.3, 0.4)).std(), std, rtol=0.03)


def test_each_branch_of_a_policy_has_its_own_noise():
    inputs = {"observation": Input((2,), "float32", options=2)}
    env_spec = EnvironmentSpec(inputs, (), (True,))
    agent = noisy_agent(coach.A2C, env_spec, agent__branch_policy_by="observation")
    agent.network.heads[1].branches[1].noise.log_stds.assign([0, log(0.7)])
    assert_allclose([noise_in(agent, 1, 0).std(), noise_in(agent, 0, 1).std()], [0.1, 0.7], 0.03)


def test_it_is_refused_with_a_beta_policy():
    with pytest.raises(coach.InputError, match="cannot go with 'Beta'"):
        noisy_agent(coach.A2C, agent__policy_distribution="Beta")


@pytest.mark.parametrize(
    ("kind", "env_spec"), [(coach.TD3, ONE_VALUE), (coach.A2C, EnvironmentSpec(INPUTS, (2,), ()))]
)
def test_it_is_reported_where_it_has_no_effect(kind, env_spec):
    warnings = unread_field_warnings(noisy_agent(kind, env_spec).preset)
    assert any(text.startswith("agent.state_dependent_noise is set") for text in warnings)


@pytest.mark.slow
def test_ppo_learns_with_it_and_resumes_exactly(in_tmp):
    preset = combinations.make_preset(combinations.Combination("ClippedPPO", "vector", "box", 0, 0))
    preset.agent.state_dependent_noise = True
    preset.stop_at_return, preset.evaluate_every_x_steps = None, 0
    whole, resumed = unbroken_and_resumed(preset, 2048, 992)  # between an episode's two steps
    assert resumed == whole
    assert whole[0]["evaluation_return"] >= 2 * combinations.PASS
