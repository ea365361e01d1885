from math import log

import numpy as np
import pytest
from numpy.testing import assert_allclose

import coach
from coach import InputError, MiddlewareTypes
from coach.agents import ActorCriticAgent, Agent, Head, PolicyOptimizationAgent
from coach.agents.on_policy.policy_optimization import next_rate_factor
from coach.backend import keras
from coach.env_spec import EnvironmentSpec, Steps
from coach.memories.rewards import RewardScaler
from coach.parameters.validation import validate
from coach.runs.checkpoints import Checkpoint
from tests.agents.by_hand import ENV_SPEC, KEY, linear_agent, step
from tests.toys import Aim, Doors, Forever, Recall, small_preset


def test_the_agent_tree():
    assert ActorCriticAgent.__bases__ == (PolicyOptimizationAgent,)
    assert PolicyOptimizationAgent.__bases__ == (Agent,)
    for name in ("PPO", "PPG", "DDPG", "TD3", "SAC"):
        assert issubclass(getattr(coach.agents, f"{name}Agent"), ActorCriticAgent)
    classes = [getattr(coach.agents, name) for name in coach.agents.__all__]
    agents = [cls for cls in classes if issubclass(cls, Agent) and cls is not Agent]
    assert {len(cls.__bases__) for cls in agents} == {1}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fields", "advantages", "returns"),
    [
        ({}, [3, 4, 3, -2], [4, 6, 5, 4]),
        ({"agent__use_vtrace": True}, [3, 4, 3, -2], [4, 6, 5, 4]),  # no lag, so no correction
        ({"agent__policy_gradient_rescaler": "Q_VALUE"}, [4, 6, 5, 4], [4, 6, 5, 4]),
        ({"agent__policy_gradient_rescaler": "TD_RESIDUAL"}, [2, 8, 7, -2], [4, 6, 5, 4]),
        (
            {"agent__policy_gradient_rescaler": "DISCOUNTED_TD_RESIDUAL"},
            [1, 4, 4, -2],
            [4, 6, 5, 4],
        ),
        ({"agent__policy_gradient_rescaler": "GAE"}, [2, 4, 3.5, -2], [4, 6, 5, 4]),
        (
            {"agent__policy_gradient_rescaler": "GAE", "agent__estimate_value_using_gae": True},
            [2, 4, 3.5, -2],
            [3, 6, 5.5, 4],
        ),
        ({"agent__standardize_advantages": True}, np.array([1, 2, 1, -4]) / 5.5**0.5, [4, 6, 5, 4]),
    ],
)
def test_targets_from_interleaved_environments(fields, advantages, returns):
    """The case of test_returns.py: one environment hits a time limit, and the other terminates."""
    fields = {"agent__standardize_advantages": False, "agent__gae_lambda": 0.5} | fields
    agent = linear_agent(envs=2, **fields)
    step(agent, [0, 1], seen=[1, 2], rewards=[1, 3], following=[2, 6])
    step(agent, [0], seen=[2], rewards=[2], following=[8], ended=True)
    assert agent.memory.pop_rollout() is None
    step(agent, [1], seen=[6], rewards=[4], following=[99], terminated=True, ended=True)
    batch, _ = agent.prepare(agent.memory.pop_rollout())
    assert_allclose(batch["advantage"], advantages, rtol=1e-6)
    assert_allclose(batch["return"], returns)


@pytest.mark.parametrize(
    ("clip", "surrogate"), [(0.2, [-2.4, -1]), (None, [2 * log(4 / 3), 2 * log(4)])]
)
def test_the_loss(clip, surrogate):
    agent = linear_agent(agent__beta_entropy=0.1, agent__policy_lag_clip=clip)
    # The policy was (1/2, 1/2) and is (1/4, 3/4), so the two actions have ratios 1.5 and 0.5.
    batch = {"policy": [[0, 0]] * 2, "action": [[1], [0]], "advantage": [2, 2], "return": [4, 1]}
    outputs = {"policy": [[0, log(3)]] * 2, "value": [1, 2]}
    losses = agent.loss(*({k: np.float32(v) for k, v in each.items()} for each in (batch, outputs)))
    entropy = log(4) / 4 + 3 / 4 * log(4 / 3)
    assert_allclose(losses["policy"], np.array(surrogate) - 0.1 * entropy, rtol=1e-5)
    assert_allclose(losses["value"], [9, 1])


def test_a_mean_beyond_the_bounds_is_penalised():
    agent = linear_agent(
        env_spec=EnvironmentSpec(ENV_SPEC.inputs, (), (True,)), agent__action_bounds_penalty=3
    )
    batch = {"policy": [[3, 1]], "action": [[3]], "advantage": [0], "return": [0], "value": [0]}
    batch = {key: np.float32(value) for key, value in batch.items()}
    assert_allclose(agent.loss(batch, batch)["policy"], [3 * 2**2])


def test_fragments_are_joined_into_updates():
    fields = {"agent__num_steps_between_gradient_updates": 2}
    agent = linear_agent(envs=3, agent__apply_gradients_every_x_episodes=2, **fields)
    for _ in range(4):
        assert agent.memory.pop_rollout() is None
        step(agent, [0, 1, 2], seen=[0] * 3, rewards=[0] * 3, following=[0] * 3)
    minibatches = agent.memory.minibatches(agent.memory.pop_rollout())
    assert [rows.tolist() for rows in minibatches] == np.arange(12).reshape(3, 4).tolist()


def scaled(rewards, **fields):
    scaler = RewardScaler(validate(small_preset("", **fields)), envs=2)
    no = np.zeros(2, bool)
    steps = [Steps(np.arange(2), {}, np.array(each, float), no, no) for each in rewards]
    return [scaler.standardized(scaler.observe(each)) for each in steps]


def test_rewards_are_divided_and_then_clipped():
    fields = {"env__reward_scaling": 10, "env__reward_clipping_min": 0}
    assert_allclose(scaled([[-30, 30]], agent__standardize_rewards=False, **fields), [[0, 3]])


def test_rewards_are_divided_by_the_std_of_the_discounted_return():
    # The returns are ±2, and then 0.5 × ±2 ± 13 = ±14: a std of 2, and then of 10.
    found = scaled([[-2, 2], [-13, 13]], agent__discount=0.5)
    assert_allclose(found, [[-1, 1], [-1.3, 1.3]], rtol=1e-3)


def test_an_exploration_policy_that_the_agent_cannot_learn_from_is_refused():
    with pytest.raises(InputError, match="takes 'Categorical'"):
        linear_agent(exploration__policy="EGreedy")


def trained(level, steps, **fields):
    fields = {"env__envs_per_worker": 16, "evaluation_episodes": 20} | fields
    return coach.train(small_preset(level, **fields), steps=steps)


@pytest.mark.slow
@pytest.mark.parametrize(("terminates", "value"), [(False, 10), (True, 1.45)])
def test_the_critic_bootstraps_through_time_limits(terminates, value, in_tmp):
    """1 a step at γ = 0.9 is worth 10. Two steps and a true end are worth 1.9 and 1."""
    run = trained(
        Forever,
        4000,
        env__arguments={"length": 2, "terminates": terminates},
        agent__discount=0.9,
        agent__standardize_rewards=False,
        agent__embedder_layers=[],
        learning_rate=0.03,
    )
    bias = Checkpoint.read(run.path, "latest").weights[1]
    assert bias.item() == pytest.approx(value, abs=0.2)


@pytest.mark.slow
def test_it_learns_continuous_actions_with_uneven_bounds(in_tmp):
    run = trained(Aim, 8000, agent__apply_gradients_every_x_episodes=32)
    assert run.summary["evaluation_return"] > -5  # the middle of the ranges earns -25


@pytest.mark.slow
def test_it_learns_the_best_legal_action(in_tmp):
    run = trained(Doors, 4000, agent__apply_gradients_every_x_episodes=32)
    assert run.summary["evaluation_return"] == 1
    policy = coach.load_policy(run.path)
    assert [policy.act(0, mask) for mask in (None, [1, 1, 0, 0], [1, 0, 0, 0])] == [4, 2, 1]


@pytest.mark.slow
def test_an_lstm_remembers(in_tmp):
    fields = {"agent__apply_gradients_every_x_episodes": 16, "learning_rate": 0.003}
    run = trained(Recall, 5000, agent__middleware_type=MiddlewareTypes.LSTM, **fields)
    assert run.summary["evaluation_return"] == 1
    policy = coach.load_policy(run.path)
    for cue in (0, 1, 1, 0):
        policy.reset()
        assert [policy.act(seen) for seen in (cue, 2, 3)][-1] == cue


def test_vtrace_weighs_down_an_action_that_has_become_less_likely():
    agent = linear_agent(agent__use_vtrace=True, agent__standardize_advantages=False)
    agent.network.heads[1].set_weights([np.zeros((1, 2)), np.float32([0, 99])])
    step(agent, [0], seen=[1], rewards=[5], following=[0], terminated=True)
    agent.network.heads[1].set_weights([np.zeros((1, 2)), np.zeros(2)])
    batch, _ = agent.prepare(agent.memory.pop_rollout())
    assert_allclose([batch["advantage"], batch["return"]], [[0.5 * 4], [1 + 0.5 * 4]])


def test_the_learning_rate_is_paced_by_the_kl():
    assert next_rate_factor(0.5, kl=0.02, max_kl=0.01) == pytest.approx(0.5 / 2**0.125)
    assert [next_rate_factor(0.5, kl, max_kl=0.01) for kl in (0, 0.01, 9)] == pytest.approx(
        [0.6, 0.5, 0.4]
    )
    assert (next_rate_factor(1, 0, max_kl=0.01), next_rate_factor(0.05, 9, max_kl=0.01)) == (
        1,
        0.05,
    )


class OwnValue(Head):
    output_name = "value"

    def __init__(self, env_spec, agent, make):
        super().__init__(env_spec, agent, make)
        self.layer = keras.layers.Dense(1, kernel_initializer="ones", kernel_regularizer="l1")

    def call(self, features, legal):
        return self.layer(features)[:, 0]


class OwnPolicy(Head):
    """Prefers the second action, whatever the mask."""

    output_name = "policy"

    def call(self, features, legal):
        return features * [0.0, 50.0]


@pytest.mark.slow
def test_own_heads_are_masked_and_their_regularisers_count():
    masked = EnvironmentSpec(ENV_SPEC.inputs, (2,), (), masked=True)
    heads = {"agent__output_types": [OwnValue, OwnPolicy], "agent__loss_weights": [0, 0]}
    agent = linear_agent(env_spec=masked, agent__policy_gradient_rescaler="GAE", **heads)
    seen = {KEY: np.ones((1, 1), np.float32), "action_mask": np.array([[True, False]])}
    assert agent.act(np.arange(1), seen).tolist() == [[0]]
    batch, _ = agent.prepare(agent.example_experience())
    assert agent.learner.update(agent.train_step, batch, [np.arange(1)]).metrics[
        "loss"
    ] == pytest.approx(0.01)
    with pytest.raises(InputError, match="need 5 logits"):
        linear_agent(env_spec=EnvironmentSpec(ENV_SPEC.inputs, (5,), ()), **heads)


def test_vtrace_leaves_the_acting_policy_to_the_loss():
    agent = linear_agent(agent__use_vtrace=True)
    rollout = agent.example_experience().with_steps(policy=np.float32([[7, 0]]))
    assert agent.prepare(rollout)[0]["policy"].tolist() == [[7, 0]]
