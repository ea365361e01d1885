"""Munchausen targets, IQN and PQN, on networks whose weights are set by hand."""

from math import log

import numpy as np
import pytest
from numpy.testing import assert_allclose

import coach
from coach.backend import tf
from coach.env_spec import EnvironmentSpec
from coach.memories import Transitions
from coach.memories.sequences import ReplaySample
from tests.agents.by_hand import ENV_SPEC, KEY, floats, linear_agent, q_agent, set_slopes, step

# From the observation 1, action 0 earned 1 and led to the observation 2.
BATCH = floats(**{KEY: [[1]], f"next/{KEY}": [[2]]}, action=[[0]], reward=[1], discount=[0.5])
MUNCHAUSEN = {
    "agent__munchausen_targets": True,
    "agent__munchausen_weight": 0.5,
    "agent__munchausen_temperature": 2,
    "agent__munchausen_clip": 9,
}
# With these values and τ = 2, π is (1/4, 3/4) at the observation 1, and (0.1, 0.9) at 2.
SLOPES = [0, 2 * log(3)]
BONUS = 0.5 * 2 * log(1 / 4)
NEXT_ENTROPY = -0.1 * log(0.1) - 0.9 * log(0.9)


def losses(agent, batch):
    batch = Transitions({key: tf.constant(value) for key, value in batch.items()})
    return agent.loss(batch, agent.network(batch))


@pytest.mark.parametrize(
    ("agent", "fields", "target"),
    [
        # The soft value of s′ is τ log Σ exp(Q / τ).
        (coach.DQN, {}, 1 + BONUS + 0.5 * 2 * log(1 + 9)),
        (coach.DQN, {"agent__munchausen_clip": 1}, 1 - 0.5 + 0.5 * 2 * log(10)),
        # The online network values both actions alike, so π(s′) is even.
        (coach.DDQN, {}, 1 + BONUS + 0.5 * (4 * log(3) / 2 + 2 * log(2))),
    ],
)
def test_the_munchausen_target(agent, fields, target):
    built = q_agent(agent, online=[5, 5], target=SLOPES, **MUNCHAUSEN | fields)
    assert_allclose(losses(built, BATCH)["q"], [(5 - target) ** 2], rtol=1e-5)


def test_a_munchausen_target_ignores_masked_actions():
    masked = EnvironmentSpec(ENV_SPEC.inputs, (2,), (), masked=True)
    agent = q_agent(coach.DQN, [5, 5], [2, 6], env_spec=masked, **MUNCHAUSEN)
    masks = dict.fromkeys(["action_mask", "next/action_mask"], np.array([[True, False]]))
    # The only legal action is certain: it costs nothing, and there is no entropy.
    assert_allclose(losses(agent, BATCH | masks)["q"], [(5 - (1 + 0.5 * 4)) ** 2])


def test_munchausen_quantiles_are_mixed_level_by_level():
    slopes = [-1, 1, 0, 4 * log(3)]  # their means are SLOPES
    agent = q_agent(coach.QuantileRegressionDQN, [0] * 4, slopes, agent__atoms=2, **MUNCHAUSEN)
    mixed = np.array([0.1 * -2, 0.1 * 2 + 0.9 * 8 * log(3)])
    targets = 1 + BONUS + 0.5 * (mixed + 2 * NEXT_ENTROPY)
    # They are -0.16 and 3.99. The weights of both levels add up to 1, on either side.
    expected = (0.5 * targets[0] ** 2 + targets[1] - 0.5) / 2
    assert_allclose(losses(agent, BATCH)["quantile"], [expected], rtol=1e-5)


def test_munchausen_probabilities_are_mixed_and_their_atoms_moved():
    fields = MUNCHAUSEN | {"agent__v_min": 0, "agent__v_max": 4, "agent__atoms": 2}
    fields["agent__munchausen_temperature"] = temperature = 1.6 / log(3)
    agent = q_agent(coach.CategoricalDQN, [0, log(3), 0, 0], [0, 0, 0, log(3)], **fields)
    # Now the values are 2 and 3. Next they are 2 and 3.6, so π(s′) is (1/4, 3/4).
    bonus = -0.5 * temperature * log(1 + 3 ** (1 / 1.6))
    entropy = log(4) / 4 + 3 / 4 * log(4 / 3)
    mean = 1 + bonus + 0.5 * (2 / 4 + 3.6 * 3 / 4 + temperature * entropy)
    upper = mean / 4  # no atom leaves the support, so the projection keeps the mean
    expected = (1 - upper) * log(4) + upper * log(4 / 3)
    assert_allclose(losses(agent, BATCH)["categorical"], [expected], rtol=1e-5)


def iqn(**fields):
    """Its quantiles are x (2 + cos πτ) times a slope for each action."""
    sizes = {"agent__atoms": 2, "agent__quantile_cosines": 2, "agent__quantile_head_units": 1}
    agent = linear_agent(coach.IQN, **sizes | fields)
    for network, slopes in ((agent.network, [1, 0]), (agent.target.network, [1, 3])):
        head = network.heads[0]
        set_slopes(head.embedding, [2, 1])
        set_slopes(head.hidden[0], [1])
        set_slopes(head.actions, slopes)
    return agent


def test_iqn_acts_by_evenly_spaced_levels_and_in_numpy():
    inference = iqn().network.inference
    outputs = inference({KEY: np.float32([[1], [2]])})
    quantiles = 2 + np.cos(np.pi * np.array([0.25, 0.75]))
    assert_allclose(outputs["q_atoms"][:, 0, 0], [quantiles, 2 * quantiles], rtol=1e-6)
    assert_allclose(outputs["q"], [[2, 0], [4, 0]], rtol=1e-6)
    assert inference.program is not None


def test_the_loss_of_iqn_weighs_each_quantile_by_its_own_level():
    levels = floats(levels=[[1 / 3, 1 / 2]], **{"next/levels": [[1, 2 / 3]]})
    # The quantiles are 2.5 and 2. Those of the next action 1 are 6 and 9, so the targets are 4
    # and 5.5. Each error is above 1, where the Huber loss is the error less 1/2.
    expected = (1 + 2.5) / 2 / 3 + (1.5 + 3) / 2 / 2
    assert_allclose(losses(iqn(), BATCH | levels)["quantile"], [expected], rtol=1e-5)


def test_iqn_draws_uniform_levels_and_others_for_its_target():
    ids = np.arange(2000)
    batch, _ = iqn().prepare(ReplaySample(Transitions(), ids, ids, None))
    own, of_target = batch.observations["levels"], batch.next_observations["levels"]
    for levels in (own, of_target):
        assert_allclose(np.quantile(levels, [0.1, 0.5, 0.9]), [0.1, 0.5, 0.9], atol=0.03)
    assert abs(np.corrcoef(own.ravel(), of_target.ravel())[0, 1]) < 0.1


def test_all_levels_of_a_row_share_the_noise_of_noisy_layers():
    agent = linear_agent(coach.IQN, agent__noisy_layers=True, agent__atoms=3)
    embedding = agent.network.heads[0].embedding
    embedding.set_weights([np.zeros((64, 1)), np.ones(1)])  # the level then changes nothing
    inputs = {KEY: tf.ones((2, 1))} | agent.learning_noise(2)
    atoms = agent.network(inputs).q_atoms.numpy()[:, 0, 0]
    assert_allclose(atoms, atoms[:, :1].repeat(3, axis=1), rtol=1e-5)
    assert atoms[0, 0] != pytest.approx(atoms[1, 0])


@pytest.mark.parametrize(
    ("ending", "last_return"), [({"ended": True}, 2 + 0.5 * 18), ({"terminated": True}, 2)]
)
def test_pqn_regresses_on_lambda_returns(ending, last_return):
    fields = {"agent__num_consecutive_playing_steps": 3, "agent__q_lambda": 0.25, "eager": True}
    fields |= {"agent__middleware_normalization": None, "exploration__policy": "Greedy"}
    agent = linear_agent(coach.PQN, **fields)
    set_slopes(agent.network.heads[0], [2, 6])
    step(agent, [0], [1], [1], [2])
    step(agent, [0], [2], [2], [3], **ending)
    step(agent, [0], [1], [7], [4])  # a new episode, which the rollout's end cuts
    batch, _ = agent.prepare(agent.memory.pop_rollout())
    returns = [1 + 0.5 * (0.25 * last_return + 0.75 * 12), last_return, 7 + 0.5 * 24]
    assert_allclose(batch.returns, returns)
    found = agent.loss(batch, agent.network(batch))["q"]
    assert_allclose(found, (np.array([6, 12, 6]) - returns) ** 2)
    assert agent.learner.targets == []


def test_pqn_can_collect_whole_episodes():
    fields = {"agent__step_until_collecting_full_episodes": True, "agent__episodes_per_rollout": 1}
    agent = linear_agent(coach.PQN, agent__middleware_normalization=None, eager=True, **fields)
    assert agent.acting_envs(np.arange(1)).tolist() == [0]
    step(agent, [0], [1], [1], [2])
    assert agent.memory.pop_rollout() is None
    step(agent, [0], [2], [2], [3], terminated=True)
    assert len(agent.memory.pop_rollout()) == 2
