import numpy as np
import pytest
from numpy.testing import assert_allclose

import coach
from coach import ExplorationParameters
from coach.env_spec import FORBIDDEN, EnvironmentSpec
from coach.exploration import POLICIES
from coach.exploration.policies import random_actions
from coach.exploration.values import Vote
from tests.agents.by_hand import KEY, linear_agent

MANY = 20_000
ENVS = np.arange(MANY)
THREE = EnvironmentSpec({}, (3,), ())
VALUES = EnvironmentSpec({}, (), (True, True), half_ranges=(1.0, 10.0))


def policy(name, env_spec, training=True, **fields):
    parameters = ExplorationParameters()
    vars(parameters).update(fields)
    return POLICIES[name](env_spec, parameters, MANY, training=training)


def choices(exploration, outputs, seed=0):
    outputs = np.float32([outputs]).repeat(MANY, axis=0)
    return exploration.choose(outputs, ENVS, np.random.default_rng(seed))


def shares(actions):
    return np.bincount(actions[:, 0].astype(int), minlength=3) / MANY


@pytest.mark.parametrize(
    ("training", "steps", "epsilon"),
    [(True, 0, 0.5), (True, 75, 0.2), (True, 999, 0.1), (False, 0, 0.05)],
)
def test_epsilon_decays_and_picks_only_legal_actions(training, steps, epsilon):
    exploration = policy("EGreedy", THREE, training, final_epsilon=0.1, epsilon_decay_steps=100)
    exploration.steps = steps
    found = shares(choices(exploration, [1, FORBIDDEN, 0]))
    assert_allclose(found, [1 - epsilon / 2, 0, epsilon / 2], atol=0.01)
    assert found[1] == 0


def test_boltzmann_is_a_softmax_and_obeys_masks_at_any_temperature():
    warm = policy("Boltzmann", THREE, initial_temperature=2)
    assert_allclose(
        shares(choices(warm, [0, 2 * np.log(3), FORBIDDEN])), [0.25, 0.75, 0], atol=0.01
    )
    hot = policy("Boltzmann", THREE, initial_temperature=1e12)
    assert shares(choices(hot, [0, 0, FORBIDDEN]))[2] == 0


def test_a_bootstrapped_head_acts_until_its_episode_ends():
    exploration = policy("Bootstrapped", THREE, initial_epsilon=0)
    first = choices(exploration, np.eye(3))
    assert_allclose(shares(first), 1 / 3, atol=0.01)
    exploration.start_episodes(ENVS[:100])
    changed = (choices(exploration, np.eye(3), seed=1) != first)[:, 0]
    assert changed[:100].any()
    assert not changed[100:].any()


def test_heads_vote_and_the_mean_breaks_a_tie():
    vote = Vote(THREE, ExplorationParameters(), 1, training=False)
    outputs = np.float32([[[1, 0, 0], [1, 0, 0], [0, 99, 0]], [[1, 0, 0], [0, 5, 0], [0, 0, 2]]])
    assert vote.choose(outputs, ENVS[:2], None).tolist() == [[0], [1]]


def test_additive_noise_is_a_share_of_the_range_and_differs_by_dimension():
    actions = choices(policy("AdditiveNoise", VALUES), [0.5, 0])
    assert_allclose([actions.mean(0), actions.std(0)], [[0.5, 0], [0.2, 0.2]], atol=0.01)
    assert abs(np.corrcoef(actions.T)[0, 1]) < 0.03


def test_ou_noise_is_in_the_actions_units_and_remembers_until_the_episode_ends():
    exploration = policy("OUProcess", VALUES, mu=4, theta=2, dt=0.25, sigma=1)
    first, second = choices(exploration, [0, 0]), choices(exploration, [0, 0], seed=1)
    assert_allclose([first.mean(0), first.std(0)], [[2, 0.2], [0.5, 0.05]], rtol=0.03)
    assert_allclose(np.polyfit(first[:, 0], second[:, 0], 1), [0.5, 2], atol=0.05)
    assert abs(np.corrcoef(first.T)[0, 1]) < 0.03
    exploration.start_episodes(ENVS)
    assert (choices(exploration, [0, 0]) == first).all()


@pytest.mark.parametrize(
    ("training", "steps", "sigma"),
    [(True, 0, 1), (True, 75, 0.4), (True, 999, 0.2), (False, 0, 0.2)],
)
def test_ou_noise_decays(training, steps, sigma):
    fields = {"dt": 1, "sigma": 1, "final_sigma": 0.2, "sigma_decay_steps": 100}
    exploration = policy("OUProcess", VALUES, training, **fields)
    exploration.steps = steps
    assert_allclose(choices(exploration, [0, 0])[:, 0].std(), sigma, rtol=0.03)


def test_random_actions_are_uniform_and_legal():
    legal = np.array([[1, 0, 1]] * MANY, bool)
    actions = random_actions(
        EnvironmentSpec({}, (3,), (True,)), MANY, legal, np.random.default_rng(0)
    )
    assert_allclose([*shares(actions), actions[:, 1].var()], [0.5, 0, 0.5, 1 / 3], atol=0.01)


@pytest.mark.parametrize(
    "fields",
    [
        {"agent__noisy_layers": True, "exploration__policy": "Greedy"},
        {
            "exploration__policy": "ApproximatedThompsonSamplingUsingDropout",
            "exploration__initial_keep_probability": 0.5,
        },
    ],
)
def test_noise_in_the_network_differs_by_environment_and_evaluation_has_none(fields):
    agent = linear_agent(coach.DQN, envs=MANY, **fields)
    seen = {KEY: np.ones((MANY, 1), np.float32)}
    noisy, plain = agent.actor.act(ENVS, seen)["q"], agent.make_actor(MANY, 0).act(ENVS, seen)["q"]
    assert (noisy.std(axis=0) > 0.01).all()
    assert (plain == plain[0]).all()
    assert_allclose(noisy.mean(axis=0), plain[0], atol=0.03)
