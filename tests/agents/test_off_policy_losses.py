"""Each agent's whole loss, on networks of one layer whose weights are set by hand."""

from math import log, pi, tanh

import numpy as np
import pytest
from numpy.testing import assert_allclose

import coach
from coach import InputTypes
from coach.backend import tf
from coach.env_spec import EnvironmentSpec, Input
from coach.memories import Transitions
from coach.memories.sequences import ReplaySample
from tests.agents.by_hand import (
    CONTINUOUS,
    ENV_SPEC,
    KEY,
    floats,
    linear_agent,
    q_agent,
    set_slopes,
    step,
)

# From the observation 1, action 0 earned 1 and led to the observation 2.
BATCH = floats(**{KEY: [[1]], f"next/{KEY}": [[2]]}, action=[[0]], reward=[1], discount=[0.5])


def prepared(agent, rows):
    """What the agent adds to so many sampled transitions."""
    ids = np.arange(rows)
    return agent.prepare(ReplaySample(Transitions(action=np.zeros((rows, 1))), ids, ids, None))[0]


@pytest.fixture(params=["eager", "graph"])
def losses(request):
    def call(agent, batch, loss=None):
        def compute(batch):
            return loss(Transitions(batch)) if loss else agent.loss(batch, agent.network(batch))

        compiled = tf.function(compute, autograph=False) if request.param == "graph" else compute
        return compiled({key: tf.constant(value) for key, value in batch.items()})

    return call


@pytest.mark.parametrize(
    ("agent", "fields", "target"),
    [
        (coach.DQN, {}, 1 + 0.5 * 12),
        (coach.DDQN, {}, 1 + 0.5 * 4),  # the online network picks action 0
        (coach.DQN, {"agent__double_targets": True}, 3),
        (coach.MMC, {}, 0.9 * 3 + 0.1 * 20),
        (coach.PAL, {}, 0.9 * (3 - 0.9 * (6 - 2)) + 0.1 * 20),
    ],
)
def test_q_targets(losses, agent, fields, target):
    built = q_agent(agent, online=[5, 1], target=[2, 6], **fields)
    found = losses(built, BATCH | floats(**{"return": [20]}))["q"]
    assert_allclose(found, [(5 - target) ** 2], rtol=1e-5)


def test_persistent_advantage_learning_takes_the_next_gap_of_the_same_action(losses):
    fields = {"agent__persistent_advantage_learning": True, "agent__monte_carlo_mixing_rate": 0}
    agent = q_agent(coach.PAL, [5, 1], [2, 6], agent__pal_alpha=0.5, **fields)
    batch = {key: np.repeat(value, 2, axis=0) for key, value in BATCH.items()}
    batch |= floats(**{f"next/{KEY}": [[0.5], [0.5]], "return": [0, 0]}, discount=[0.5, 0])
    # The gap is 4 now and 2 next. After a terminal step there is no next one.
    targets = np.array([1 + 0.5 * 1 - 0.5 * 2, 1 - 0.5 * 4])
    assert_allclose(losses(agent, batch)["q"], (5 - targets) ** 2)


@pytest.mark.parametrize("agent", [coach.DQN, coach.DDQN])
def test_a_target_ignores_masked_actions(losses, agent):
    built = q_agent(
        agent, [5, 9], [2, 6], env_spec=EnvironmentSpec(ENV_SPEC.inputs, (2,), (), masked=True)
    )
    masks = {"action_mask": np.ones((1, 2), bool), "next/action_mask": np.array([[True, False]])}
    assert_allclose(losses(built, BATCH | masks)["q"], [(5 - 3) ** 2])


def test_each_bootstrapped_head_has_its_own_target_and_its_own_data(losses):
    fields = {"agent__num_output_head_copies": 3, "exploration__architecture_num_q_heads": 3}
    agent = q_agent(coach.BootstrappedDQN, [5, 0, 4, 0, 99, 0], [2, 6, 1, 0, 0, 0], **fields)
    found = losses(agent, BATCH | floats(bootstrap_mask=[[1, 1, 0]]))["q"]
    assert_allclose(found, [((5 - 7) ** 2 + (4 - 2) ** 2) / 3], rtol=1e-6)
    shares = prepared(agent, 20_000)["bootstrap_mask"]
    assert_allclose(shares.mean(axis=0), 0.1, atol=0.01)


def test_dueling_centres_the_advantages_within_each_state():
    agent = linear_agent(coach.DuelingDQN, agent__dueling_units=1)
    head = agent.network.heads[0]
    for tower, slopes in ((head.actions, [1, 5]), (head.state, [10])):
        set_slopes(tower.hidden, [1])
        set_slopes(tower.last, slopes)
    assert agent.network({KEY: tf.constant([[1.0], [2.0]])})["q"].numpy().tolist() == [
        [8, 12],
        [16, 24],
    ]


def test_the_categorical_loss(losses):
    fields = {"agent__v_min": 0, "agent__v_max": 4, "agent__atoms": 2}
    agent = q_agent(coach.CategoricalDQN, [0, log(3), 0, 0], [0, 0, 0, log(3)], **fields)
    # Next, action 1 has 0.1 on 0 and 0.9 on 4. They move to 1 and 3, which makes 0.3 and 0.7.
    assert_allclose(losses(agent, BATCH)["categorical"], [0.3 * log(4) + 0.7 * log(4 / 3)], 1e-5)


def test_the_quantile_loss(losses):
    agent = q_agent(coach.QuantileRegressionDQN, [2, 2, 0, 0], [0, 4, 2, 3], agent__atoms=2)
    # Next, action 1 has the better mean. The targets are 3 and 4, and the errors 1 and 2.
    assert_allclose(losses(agent, BATCH)["quantile"], [(0.25 + 0.75) * (0.5 + 1.5) / 2])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("horizon", "returns"), [("N-Step", [1 + 0.5 * 11, 2 + 0.5 * 18]), ("1-Step", [7, 11])]
)
def test_n_step_q(losses, horizon, returns):
    fields = {"agent__targets_horizon": horizon, "agent__num_steps_between_gradient_updates": 2}
    agent = q_agent(coach.NStepQ, [5, 5], [2, 6], **fields)
    step(agent, [0], [1], [1], [2])
    step(agent, [0], [2], [2], [3])
    batch, _ = agent.prepare(agent.memory.pop_rollout())
    assert_allclose(losses(agent, batch)["q"], (np.array([5, 10]) - returns) ** 2)


@pytest.mark.slow
def test_nec_regresses_its_neighbours_and_moves_them(losses):
    fields = {"agent__number_of_knn": 2, "agent__l2_norm_added_delta": 1, "batch_size": 1}
    agent = linear_agent(coach.NEC, **fields)
    first, other = agent.network.heads[0].dictionaries
    limits = {"size": 3, "rate": 0.25, "threshold": 0}
    first.write(np.float32([[1], [2], [9], [1]]), [4, 2, 99, 8], now=1, **limits)
    assert first.values.numpy().tolist() == [5, 2, 99]  # a known key moves by a quarter

    batch = BATCH | floats(**{"return": [7]}, rate=[0.25]) | {"now": np.array([2])}
    # The weights are 1 and 1/2, so the value is 4, and the loss has a slope of -6.
    assert_allclose(losses(agent, batch)["episodic"], [9], rtol=1e-6)
    assert first.values.numpy().tolist() == [5, 2, 99]  # a loss changes nothing
    agent.learner.update(agent.train_step, Transitions(batch), [np.arange(1)])
    assert_allclose(first.values.numpy(), [5 + 1, 2 + 0.5, 99], rtol=1e-6)
    first.write(np.float32([[7]]), [0], now=3, **limits)
    assert first.keys.numpy()[2] == 7  # in place of the one that was no neighbour
    assert other.values.numpy().size == 0


def test_dfp_predicts_changes_from_one_step_on_and_skips_what_is_unknown(losses):
    env_spec = EnvironmentSpec({"measurements": Input((1,), "float32")}, (2,), ())
    fields = {"agent__num_predicted_steps_ahead": 3, "agent__goal_vector": [2]}
    fields["agent__input_types"] = {"measurements": InputTypes.Measurements}
    agent = linear_agent(coach.DFP, env_spec=env_spec, agent__measurement_scale=10, **fields)
    agent.network.set_weights([0 * weight for weight in agent.network.get_weights()])
    replay = agent.memory.storage
    for discounts in ([1, 1, 0], [1, 1, 1], [0, 1, 1]):  # an end, a time limit, a lost life
        steps = floats(action=[[0]] * 3, reward=[0] * 3, discount=discounts)
        replay.add_episode({"observation/measurements": np.float32([[0], [10], [30], [40]])}, steps)
    batch = agent.prepare(agent.memory.read(replay, np.array([0, 4, 8])))[0]
    assert_allclose(losses(agent, batch)["prediction"], [1 + 9 + 16, 1 + 9, 1 + 1 + 1])


def test_naf(losses):
    agent = linear_agent(coach.NAF, env_spec=CONTINUOUS)
    head = agent.network.heads[0]
    for layer, slope in ((head.best, 0.5), (head.value, 3), (head.triangle, log(2))):
        set_slopes(layer, [slope])
    set_slopes(agent.target.network.heads[0].value, [4])
    assert_allclose(losses(agent, BATCH)["naf"], [(3 - 2 * tanh(0.5) ** 2 - 5) ** 2], rtol=1e-5)


def actor_critic(agent, online, target, **fields):
    """The slopes of each critic, by the observation and the action, and then the actor's."""
    built = linear_agent(agent, env_spec=CONTINUOUS, **fields)
    for network, slopes in ((built.network, online), (built.target.network, target)):
        for head, each in zip(network.heads, slopes, strict=True):
            set_slopes(head, each)
    return built


def test_ddpg(losses):
    agent = actor_critic(coach.DDPG, [[3, 2], [0.5]], [[1, 4], [-0.1]])
    batch = BATCH | floats(action=[[0.5]])
    target = 1 + 0.5 * (2 + 4 * tanh(-0.2))
    assert_allclose(losses(agent, batch)["value"], [(4 - target) ** 2], rtol=1e-5)
    assert_allclose(losses(agent, batch, agent.actor_loss), [-3 - 2 * tanh(0.5)], 1e-5)


def test_td3_takes_the_lower_critic_at_a_noisy_action_within_the_bounds(losses):
    agent = actor_critic(coach.TD3, [[3, 0], [6, 0], [0]], [[1, 4], [2, 0.5], [9]])
    batch = BATCH | floats(**{"next/action_noise": [[0.5]]})
    target = 1 + 0.5 * min(2 + 4, 4 + 0.5)
    assert_allclose(losses(agent, batch)["value"], [(3 - target) ** 2 + (6 - target) ** 2])
    noise = prepared(agent, 9999).next_action_noise
    assert_allclose([noise.std(), noise.max()], [0.2, 0.5], atol=0.01)


def test_sac(losses):
    online, target = [[3, 0], [1, 1], [0.25, 0]], [[1, 4], [9, 0], [9, 9]]
    agent = actor_critic(coach.SAC, online, target, agent__initial_entropy_temperature=2)
    batch = BATCH | floats(**{"action_noise": [[1]], "next/action_noise": [[0]]})

    def log_prob(sample, draw):
        return -0.5 * draw**2 - 0.5 * log(2 * pi) - log(1 - tanh(sample) ** 2)

    # The online actor picks the next action, and the target critics value it.
    aim = 1 + 0.5 * (2 + 4 * tanh(0.5) - 2 * log_prob(0.5, 0))
    assert_allclose(losses(agent, batch)["value"], [(3 - aim) ** 2 + (1 - aim) ** 2], rtol=1e-5)
    actor_loss, metrics = losses(agent, batch, agent.actor_loss)
    assert_allclose(actor_loss, [2 * log_prob(1.25, 1) - (1 + tanh(1.25))], rtol=1e-5)
    assert_allclose(metrics["entropy"], [-log_prob(1.25, 1)], rtol=1e-5)
    # The target entropy is -1, so an entropy of 3 is 4 too high.
    assert_allclose(losses(agent, floats(entropy=[3]), agent.temperature_loss), [4 * log(2)], 1e-5)


def test_bc(losses):
    mixed = EnvironmentSpec(ENV_SPEC.inputs, (2,), (True,))
    agent = linear_agent(coach.BC, env_spec=mixed, agent__load_memory_from_file_path="unused")
    set_slopes(agent.network.heads[0], [0, log(3), 0.5])
    assert_allclose(
        losses(agent, floats(**{KEY: [[1]]}, action=[[0, -1]]))["policy"], log(4) + 2.25
    )
