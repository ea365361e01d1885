"""The losses of IQL, TD3+BC and CQL, on weights that are set by hand; and the mixed replay."""

from math import exp, log, pi, tanh

import numpy as np
import pytest
from numpy.testing import assert_allclose

import coach
from coach import InputError
from coach.backend import tf
from coach.env_spec import FIRST, MASK, Demonstration, EnvironmentSpec
from tests.agents.by_hand import CONTINUOUS, ENV_SPEC, KEY, floats, linear_agent, set_slopes, step
from tests.agents.test_sac_family import MASKED, squashed_log_prob, tensors

# From the observation 1 to 2: the action 0.5 earns 1, and the action -1 earns 0 and terminates.
BATCH = floats(**{KEY: [[1], [1]], f"next/{KEY}": [[2], [2]]}, action=[[0.5], [-1]])
BATCH |= floats(reward=[1, 0], discount=[0.5, 0])
# Of three actions, the second earns 1. The third is masked now, and the first in the next state.
CHOICE = floats(**{KEY: [[1]], f"next/{KEY}": [[2]]}, action=[[1]], reward=[1], discount=[0.5])
CHOICE |= {MASK: [[True, True, False]], f"next/{MASK}": [[False, True, True]]}


def offline_agent(cls, env_spec=CONTINUOUS, **fields):
    return linear_agent(cls, env_spec=env_spec, agent__load_memory_from_file_path="logs", **fields)


def with_slopes(agent, critics, targets, actor, value=None):
    """A continuous critic has a slope by the observation, and then one by the action."""
    network = agent.network
    towers = [*network.critics.towers, *agent.target.network.critics.towers, *network.actor.towers]
    for tower, slopes in zip(towers, [*critics, *targets, actor], strict=True):
        set_slopes(tower.head.stack[-1], slopes)
    if value:
        set_slopes(network.state_value.towers[0].head, [value])
    return agent


def test_iql_takes_an_expectile_and_clones_by_advantage():
    agent = offline_agent(coach.IQL, agent__max_advantage_weight=10)
    with_slopes(agent, [[1, 2], [3, 0]], [[4, 0], [2, 2]], actor=[0.25], value=2)
    batch = agent.with_target_q(tensors(BATCH))
    assert_allclose(batch["target_q"], [3, 0])  # the lower of 4 and 3, and of 4 and 0

    # V(s) = 2 and V(s') = 4, so the critics' targets are 3 and 0. They say 2 and 3; -1 and 3.
    terms = agent.loss(batch, agent.network(batch))
    assert_allclose(terms["expectile_error"], [0.7 * 1**2, 0.3 * 2**2], rtol=1e-6)
    assert_allclose(terms["value"], [1 + 0 + 0.7, 1 + 9 + 1.2], rtol=1e-6)

    # The advantages are 1 and -2, and exp(3) is over the cap. An action at a bound has a density.
    minus_log_probs = 0.5 * (np.array([0.5, -1]) - tanh(0.25)) ** 2 + 0.5 * log(2 * pi)
    assert_allclose(agent.actor_loss(batch)[0], [10, exp(-6)] * minus_log_probs, rtol=1e-5)


def test_discrete_iql_shares_probability_among_the_legal_actions():
    agent = offline_agent(coach.IQL, MASKED)
    with_slopes(agent, [[0, 2, 0], [0, 4, 0]], [[9, 1.5, 9], [9, 5, 9]], [0, log(3), 50], value=1)
    batch = agent.with_target_q(tensors(CHOICE))
    # The target is 1 + 0.5 × 2, and the advantage 1.5 - 1.
    assert_allclose(agent.loss(batch, agent.network(batch))["value"], [0 + 4 + 0.7 * 0.25], 1e-6)
    assert_allclose(agent.actor_loss(batch)[0], [-exp(1.5) * log(3 / 4)], rtol=1e-5)


def test_td3_bc_scales_the_value_by_its_size_without_a_gradient():
    agent = with_slopes(offline_agent(coach.TD3BC), [[-4, 2], [9, 9]], [[0, 0]] * 2, actor=[0])
    kernel = agent.network.heads[-1].stack[-1].kernel
    with tf.GradientTape() as tape:
        losses, _ = agent.actor_loss(tensors(BATCH))
    # The actor's action is 0, whose Q is -4. So λ = 2.5 / 4.
    assert_allclose(losses, [2.5 + 0.25, 2.5 + 1], rtol=1e-6)
    # In each row, -λ × 2 + 2 × (0 - action). Through λ, the first term would cancel.
    assert_allclose(tape.gradient(losses, kernel), [[(-1.25 - 1) + (-1.25 + 2)]], rtol=1e-5)


def test_cql_weighs_each_sampled_action_by_its_density():
    fields = {"agent__conservative_samples": 1, "agent__conservative_weight": 3}
    agent = offline_agent(coach.CQL, **fields)
    with_slopes(agent, [[1, 2], [3, 0]], [[4, 0], [2, 2]], actor=[0.25, 0])
    draws = floats(
        uniform_actions=[[[0.5]], [[-0.5]]],
        policy_noise=[[[1]], [[1]]],
        next_policy_noise=[[[-1]], [[-1]]],
        **{"next/action_noise": [[0], [0]]},
    )
    batch = tensors(BATCH | draws)
    terms = agent.loss(batch, agent.network(batch))

    # The policy's means are 0.25 now and 0.5 next. All three actions are valued in this state.
    log_densities = np.array([log(0.5), squashed_log_prob(1.25, 1), squashed_log_prob(-0.5, -1)])
    penalties = []
    for uniform, logged in ((0.5, 0.5), (-0.5, -1)):
        first = 1 + 2 * np.array([uniform, tanh(1.25), tanh(-0.5)])
        penalty = log(np.exp(first - log_densities).sum()) - (1 + 2 * logged)
        penalties.append(penalty + log(np.exp(3 - log_densities).sum()) - 3)
    assert_allclose(terms["conservative_penalty"], penalties, rtol=1e-5)

    target = 1 + 0.5 * (4 + 2 * tanh(0.5))  # with no entropy in it
    errors = np.array([(2 - target) ** 2 + (3 - target) ** 2, 1 + 9])
    assert_allclose(terms["value"], errors + 3 * np.array(penalties), rtol=1e-5)


def test_discrete_cql_leaves_masked_actions_out_of_the_penalty_and_the_target():
    agent = offline_agent(coach.CQL, MASKED, agent__conservative_weight=2)
    critics, targets = [[1, 2, 90], [0, 0, 90]], [[90, 1, 5], [90, 2, 3]]
    with_slopes(agent, critics, targets, actor=[90, 0, log(3) / 2])
    batch = tensors(CHOICE)
    # The next actions have the odds 1 to 3, and the values 2 and 6. So the target is 3.5.
    penalty = log(exp(1) + exp(2)) - 2 + log(2)
    expected = 1.5**2 + 3.5**2 + 2 * penalty
    assert_allclose(agent.loss(batch, agent.network(batch))["value"], [expected], rtol=1e-5)


@pytest.mark.parametrize(
    ("cls", "discrete", "bounded", "message"),
    [
        (coach.IQL, (2,), (True,), "all discrete, or all continuous"),
        (coach.IQL, (), (False,), "both bounds"),
        (coach.TD3BC, (2,), (), "must be continuous"),
        (coach.CQL, (2,), (True,), "must be continuous"),
    ],
)
def test_other_action_spaces_are_refused(cls, discrete, bounded, message):
    with pytest.raises(InputError, match=message):
        offline_agent(cls, EnvironmentSpec(ENV_SPEC.inputs, discrete, bounded))


def test_iql_may_explore_with_noise_in_place_of_its_own_std():
    agent = offline_agent(coach.IQL, exploration__policy="AdditiveNoise")
    actor = agent.make_actor(1000, seed=0, training=True)
    actions = actor.act(np.arange(1000), floats(**{KEY: [[0]] * 1000}))["action"]
    assert actions.std() == pytest.approx(0.2, rel=0.1)  # a tenth of the range; its own std is 1
    with pytest.raises(InputError, match="the actions are discrete"):
        offline_agent(coach.IQL, MASKED, exploration__policy="AdditiveNoise")


def logged_episode(first, steps):
    """Its observations count down from `first`, and it ends at a time limit."""
    actions = np.zeros((steps, 1), np.float32)
    frames = {KEY: first - np.arange(steps + 1, dtype=np.float32)[:, None]}
    return Demonstration(frames, actions, actions, np.zeros(steps), np.zeros(steps, bool))


def fine_tuner(**fields):
    """It has logs of negative observations, and then plays positive ones."""
    fields |= {"agent__collect_new_data": True, "agent__held_out_share": 0}
    agent = offline_agent(coach.IQL, ENV_SPEC, agent__dataset_share=0.25, **fields)
    agent.load_dataset([logged_episode(-100 * n, 7) for n in range(1, 11)], [7] * 10)
    for time in range(1, 60):
        step(agent, [0], [time], [0.0], [time + 1], ended=time % 5 == 0)
    return agent


def test_each_batch_has_its_share_of_a_dataset_that_streams_past_the_new_steps():
    memory = fine_tuner(batch_size=8, agent__num_transitions_in_experience_replay=30).memory
    episodes_seen = set()
    for _ in range(4):
        memory._rounds = 0  # all 59 updates are due again
        for sample in memory.take():
            seen, following = sample.steps[KEY][:, 0], sample.steps[f"next/{KEY}"][:, 0]
            assert {int((seen[rows] < 0).sum()) for rows in memory.minibatches(sample)} == {2}
            assert_allclose(following, seen + np.sign(seen))
            assert_allclose(sample.steps.discounts, 0.5)  # time limits bootstrap
            episodes_seen |= set(-seen[seen < 0] // 100)
    assert len(episodes_seen) > 4  # which is all that it holds at once


def test_sequences_stay_whole_in_a_mixed_batch():
    lstm = {"agent__middleware_type": coach.MiddlewareTypes.LSTM, "agent__lstm_units": 2}
    memory = fine_tuner(batch_size=12, agent__sequence_length=3, **lstm).memory
    sample = memory.sample(5, np.random.default_rng(0))
    assert np.flatnonzero(sample.steps[FIRST]).tolist() == sample.bounds[:-1].tolist()
    sequences = np.split(sample.steps[KEY][:, 0], sample.bounds[1:-1])
    assert [each[0] < 0 for each in sequences] == [False, False, False, True] * 5
    assert all((np.diff(np.abs(each)) == 1).all() for each in sequences)


def test_a_prioritized_replay_cannot_be_mixed():
    with pytest.raises(InputError, match=r"Set agent\.dataset_share to None"):
        fine_tuner(agent__prioritized_replay=True)
