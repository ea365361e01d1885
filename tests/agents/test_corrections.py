"""Corrections that must be made exactly once, and whatever way a batch is split."""

from math import log

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import coach
from coach.backend import keras, tf
from coach.losses.policy import kl_penalty
from coach.memories import RolloutBatch
from tests.agents.by_hand import CONTINUOUS, KEY, floats, linear_agent, q_agent, step

SGD = {"agent__optimizer_type": keras.optimizers.SGD, "learning_rate": 1}
BY_STEPS = {
    "agent__step_until_collecting_full_episodes": False,
    "agent__num_consecutive_playing_steps": 2,
}


@pytest.mark.parametrize("n_step", [1, 2])
def test_a_replay_standardises_equal_rewards_equally(n_step):
    agent = linear_agent(coach.DQN, agent__standardize_rewards=True, agent__n_step=n_step)
    for time in range(1, 41):
        step(agent, [0], [0], [1], [0], terminated=time % 4 == 0, ended=time % 4 == 0)
    starts = np.arange(0, 50, 5)  # each episode has five rows
    std = np.std([1, 1.5, 1.75, 1.875])
    total = {1: 1, 2: 1.5}[n_step]
    assert_allclose(
        agent.memory.read(agent.memory.storage, starts).steps.rewards, total / std, 1e-3
    )


def test_stored_returns_follow_the_std_too():
    agent = q_agent(coach.MMC, [0, 0], [0, 0], agent__standardize_rewards=True, batch_size=99)
    for reward in (1, -1, 3, -3):
        step(agent, [0], [0], [reward], [0], terminated=True, ended=True)
        agent.learn()
    returns = agent.memory.read(agent.memory.storage, np.array([2, 4, 6])).steps.returns
    assert_allclose(returns, np.array([-1, 3, -3]) / 5**0.5, rtol=1e-3)


@settings(max_examples=25)
@given(st.lists(st.floats(0, 0.25, width=16), min_size=2, max_size=8), st.data())
def test_the_parts_of_the_kl_penalty_add_up_to_the_whole(values, data):
    kl, cut = tf.Variable(np.float32(values)), data.draw(st.integers(1, len(values) - 1))
    with tf.GradientTape(persistent=True) as tape:
        whole = tf.reduce_sum(kl_penalty(kl, 2.0, 0.01, 1000))
        parts = [kl_penalty(part, 2.0, 0.01, 1000, whole_kl=kl) for part in (kl[:cut], kl[cut:])]
        split = tf.reduce_sum(tf.concat(parts, axis=0))
    assert_allclose(split, whole, rtol=1e-4, atol=1e-4)
    assert_allclose(tape.gradient(split, kl), tape.gradient(whole, kl), rtol=1e-4)


@pytest.mark.slow
def test_ppo_makes_the_same_update_in_passes():
    """Only the last row has moved far, so each pass by itself would see another mean KL."""
    batch = RolloutBatch(
        floats(
            **{KEY: [[1]] * 4, "return": [1, 2, 3, 4]},
            policy=[[0, 0], [0, 0], [0, 0], [3, 0]],
            action=[[0], [1], [0], [1]],
            advantage=[1, -2, 3, 0],
            value=[0] * 4,
        )
    )
    weights = []
    for size in (None, 2, 3):
        fields = {"agent__max_pass_size": size, "agent__standardize_minibatch_advantages": True}
        agent = linear_agent(coach.PPO, **SGD | fields)
        agent.learner.update(agent.train_step, batch, [np.arange(4)])
        weights.append(np.concatenate([each.ravel() for each in agent.network.get_weights()]))
    assert np.abs(weights[0]).max() > 10  # the steep penalty is at work
    assert_allclose(weights[1:], [weights[0]] * 2, rtol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("clip", [0.2, None])
def test_vtrace_weighs_an_action_by_its_ratio_once(clip):
    fields = {"agent__use_vtrace": True, "agent__standardize_advantages": False}
    agent = linear_agent(agent__policy_lag_clip=clip, **SGD | fields)
    policy_head = agent.network.heads[1]
    policy_head.set_weights([np.zeros((1, 2)), np.float32([0, 99])])
    step(agent, [0], seen=[0], rewards=[4], following=[0], terminated=True)
    policy_head.set_weights([np.zeros((1, 2)), np.zeros(2)])
    agent.learn()
    # The ratio is 1/2 and the advantage 4. The slope of log π in its own logit is 1/2.
    assert_allclose(policy_head.get_weights()[1], [-0.5 * 4 * 0.5, 0.5 * 4 * 0.5], rtol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("agent", [coach.ClippedPPO, coach.PPG])
def test_a_new_value_scale_leaves_the_critics_predictions_as_they_were(agent):
    fields = {"agent__normalize_values": True, "learning_rate": 1e-12}
    built = linear_agent(agent, envs=2, agent__optimization_epochs=1, **BY_STEPS | fields)
    step(built, [0, 1], seen=[1, 1], rewards=[1, 7], following=[2, 2])
    metrics = built.learn()
    # The returns 2 and 8 have a std of 3, and the critic said 1 to both.
    assert float(built.value_scale) == pytest.approx(3, rel=1e-3)
    value = built.network({KEY: tf.constant([[1.0]])}).value
    assert_allclose(value * built.value_scale, [1], rtol=1e-5)
    assert metrics["value_loss"] == pytest.approx(((1 / 3) ** 2 + (7 / 3) ** 2) / 2, rel=1e-3)


@pytest.mark.slow
def test_sac_clips_the_gradient_of_its_temperature_apart_from_the_actors():
    fields = {"num_heatup_steps": 0, "batch_size": 1, "clip_gradients": 1e-3}
    agent = linear_agent(coach.SAC, env_spec=CONTINUOUS, **SGD | fields)
    step(agent, [0], [1], [1], [1])
    agent.learn()
    assert abs(log(float(agent.temperature))) == pytest.approx(1e-3, rel=1e-2)
