import json
from math import log

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import coach
from coach import A2C, PPG, PPO, ClippedPPO, InputError, MiddlewareTypes, OutputTypes
from coach.backend import tf
from coach.learning.compiled_step import UpdateResult
from coach.memories import RolloutBatch
from coach.memories.rollout_buffers import shuffled_minibatches
from coach.networks import NetworkOutputs
from coach.training.best_weights import BestWeights
from tests.agents.by_hand import floats, linear_agent, step
from tests.toys import Counter, Lottery, Recall, small_preset

BY_STEPS = {
    "agent__step_until_collecting_full_episodes": False,
    "agent__num_consecutive_playing_steps": 2,
}
NO_CRITIC = {
    "agent__output_types": [OutputTypes.PPO],
    "agent__loss_weights": [1],
    "agent__stop_gradients_from_head": [False],
    "agent__policy_gradient_rescaler": "FUTURE_RETURN",
}
# The policy was (1/2, 1/2) and is (1/4, 3/4), so the two actions have ratios 1.5 and 0.5.
BATCH = floats(policy=[[0, 0]] * 2, action=[[1], [0]], advantage=[2, 4], value=[0, 0])
BATCH["return"] = np.float32([4, 1])
OUTPUTS = floats(policy=[[0, log(3)]] * 2, value=[3, 2], auxiliary_value=[0, 0])
KL = 0.5 * log(2) + 0.5 * log(2 / 3)


@pytest.mark.parametrize(
    ("agent", "fields", "policy", "value"),
    [
        (ClippedPPO, {}, [-1.2 * 2, -0.5 * 4], [1, 1]),
        (ClippedPPO, {"agent__value_clip_range": 1}, [-2.4, -2], [9, 1]),
        (
            ClippedPPO,
            {"agent__standardize_minibatch_advantages": True},  # the advantages become ∓1/√2
            np.array([1.5, -0.5]) / 2**0.5,
            [1, 1],
        ),
        (
            PPO,
            {"agent__initial_kl_coefficient": 3},
            np.array([-1.5 * 2, -0.5 * 4]) + 3 * KL + 1000 * (KL - 0.02) ** 2,
            [1, 1],
        ),
    ],
)
def test_the_loss(agent, fields, policy, value):
    losses = linear_agent(agent, agent__beta_entropy=0, **fields).loss(BATCH, OUTPUTS)
    assert_allclose(losses["policy"], policy, rtol=1e-5)
    assert_allclose(losses["value"], value)


def test_the_auxiliary_loss():
    losses = linear_agent(PPG, agent__policy_cloning_weight=2).auxiliary_loss(
        RolloutBatch(BATCH), NetworkOutputs(OUTPUTS)
    )
    assert_allclose(losses["policy"], [2 * KL] * 2, rtol=1e-5)
    assert_allclose([losses["value"], losses["auxiliary_value"]], [[1, 1], [16, 1]])


def test_schedules_reach_a_loss_that_is_already_compiled():
    fields = {"agent__final_clip_epsilon": 0, "agent__final_beta_entropy": 0, "num_env_steps": 4}
    agent = linear_agent(ClippedPPO, agent__beta_entropy=1, final_learning_rate=0.002, **fields)
    loss = tf.function(lambda: agent.loss(BATCH, OUTPUTS)["policy"][0], autograph=False)
    entropy = log(4) / 4 + 3 / 4 * log(4 / 3)
    for agent.steps, left in ((0, 1), (3, 0.25), (9, 0)):
        agent.anneal()
        assert_allclose(loss(), -(1 + 0.2 * left) * 2 - left * entropy, rtol=1e-5)
        assert agent.learner.rate == pytest.approx(0.002 + 0.008 * left)
    with pytest.raises(InputError, match="give --steps"):
        linear_agent(ClippedPPO, final_learning_rate=0).compile_training()


def test_a_schedule_moves_without_one_for_the_learning_rate():
    agent = linear_agent(ClippedPPO, agent__final_clip_epsilon=0, agent__beta_entropy=0)
    agent.preset.num_env_steps = 4
    loss = tf.function(lambda: agent.loss(BATCH, OUTPUTS)["policy"][0], autograph=False)
    for agent.steps, clip in ((1, 0.15), (3, 0.05)):
        agent.anneal()
        assert_allclose([loss(), loss()], -(1 + clip) * 2, rtol=1e-5)


def batches_learned_from(agent):
    """Learns from two steps, while each update only sets the critic's weight to 2."""
    batches = []

    def update(loss, batch, minibatches):
        batches.append(batch)
        agent.network.heads[0].set_weights([np.float32([[2]]), np.float32([0])])
        return UpdateResult({"kl": 0.02})

    agent.learner.update = update
    step(agent, [0, 1], seen=[1, 1], rewards=[1, 7], following=[2, 2])
    agent.learn()
    return batches


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fields", "values", "returns"),
    [
        ({}, [1, 1], [2, 8]),
        ({"agent__recompute_advantages": True}, [2, 2], [3, 9]),
        # The returns 2 and 8 have a std of 3, so the output 4 then stands for 12.
        (
            {
                "agent__recompute_advantages": True,
                "agent__normalize_values": True,
                "agent__rescale_value_head": False,
            },
            [2, 2],
            [7 / 3, 13 / 3],
        ),
    ],
)
def test_the_second_epochs_targets(fields, values, returns):
    agent = linear_agent(ClippedPPO, envs=2, agent__optimization_epochs=2, **BY_STEPS, **fields)
    first, second = batches_learned_from(agent)
    assert_allclose([first["value"], first["return"]], [[1, 1], [2, 8]])
    assert_allclose([second["value"], second["return"]], [values, returns], rtol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(("target", "coefficient"), [(0.01, 1.5), (0.02, 1), (0.03, 1 / 1.5)])
def test_the_kl_coefficient_follows_the_kl(target, coefficient):
    agent = linear_agent(PPO, envs=2, agent__target_kl_divergence=target, **BY_STEPS)
    batches_learned_from(agent)
    assert float(agent.kl_coefficient) == pytest.approx(coefficient)


@given(st.integers(1, 60), st.integers(1, 20), st.integers(1, 5))
def test_an_epoch_covers_every_row_in_full_minibatches(count, size, run):
    minibatches = shuffled_minibatches(count, size, run, np.random.default_rng(0))
    assert set(np.concatenate(minibatches)) == set(range(count))
    assert [len(set(rows)) for rows in minibatches] == [min(size, count)] * -(-count // size)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "fields", "updates"),
    [
        (A2C, {}, 120 // (4 * 5)),
        (ClippedPPO, {"agent__optimization_epochs": 3}, 3 * 3 * 4),
        # One auxiliary phase: 6 epochs over 80 steps in minibatches of 40.
        (
            PPG,
            {"agent__rollouts_per_auxiliary_phase": 2, "agent__auxiliary_batch_size": 40},
            12 + 12,
        ),
    ],
)
def test_update_counts(agent, fields, updates, in_tmp):
    fields |= BY_STEPS | {"agent__num_consecutive_playing_steps": 40, "batch_size": 10}
    preset = small_preset(Lottery, agent, env__envs_per_worker=4, evaluation_episodes=0, **fields)
    assert coach.train(preset, steps=120).summary["updates"] == updates


@pytest.mark.slow
def test_exactly_so_many_whole_episodes_make_a_rollout(in_tmp):
    fields = {"agent__episodes_per_rollout": 5, "env__envs_per_worker": 3, "num_episodes": 10}
    preset = small_preset(
        Counter, ClippedPPO, agent__optimization_epochs=1, batch_size=1, **fields, **NO_CRITIC
    )
    run = coach.train(preset)
    assert run.summary["env_steps"] == run.summary["updates"] == 50
    assert "value_loss" not in json.loads((run.path / "signals.jsonl").read_text())


@pytest.mark.slow
def test_shuffled_sequences_teach_an_lstm(in_tmp):
    fields = {"agent__num_consecutive_playing_steps": 192, "agent__optimization_epochs": 3}
    preset = small_preset(Recall, PPG, agent__middleware_type=MiddlewareTypes.LSTM, **fields)
    preset.env.envs_per_worker, preset.evaluation_episodes, preset.learning_rate = 32, 20, 0.003
    preset.agent.rollouts_per_auxiliary_phase, preset.agent.auxiliary_epochs = 5, 1
    assert coach.train(preset, steps=2500).summary["evaluation_return"] == 1


def test_buffers_that_cannot_fit_are_refused(in_tmp):
    with pytest.raises(InputError, match="GB is for rollouts"):
        coach.train(small_preset(Counter, PPG, agent__rollouts_per_auxiliary_phase=10**12))


def test_the_best_weights_are_those_that_played_the_best_episodes():
    network = linear_agent().network
    best = BestWeights(network)
    for played_by, score in ((1, 5), (2, 9), (3, 7)):
        for _ in range(100):
            best.add_episode(score)
        network.heads[0].set_weights([np.float32([[played_by + 1]]), np.float32([0])])
        best.note_update()
    best.load_best()
    assert network.heads[0].get_weights()[0].item() == 2
