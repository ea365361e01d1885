"""The losses of TQC, CrossQ and SAC for discrete actions, on weights that are set by hand."""

from math import log, pi, sqrt, tanh

import numpy as np
import pytest
from numpy.testing import assert_allclose

import coach
from coach import InputError
from coach.agents import DiscreteSACAgent
from coach.backend import tf
from coach.env_spec import MASK, EnvironmentSpec
from coach.memories import Transitions
from coach.parameters.usage import unread_field_warnings
from tests.agents.by_hand import CONTINUOUS, ENV_SPEC, KEY, floats, linear_agent, set_slopes

# From the observation 1, action 0 earned 1 and led to the observation 2.
BATCH = floats(**{KEY: [[1]], f"next/{KEY}": [[2]]}, action=[[0]], reward=[1], discount=[0.5])
BATCH |= floats(**{"action_noise": [[1]], "next/action_noise": [[0]]})
TEMPERATURE_2 = {"agent__initial_entropy_temperature": 2}
MASKED = EnvironmentSpec(ENV_SPEC.inputs, (3,), (), masked=True)


def tensors(batch):
    return Transitions({key: tf.constant(value) for key, value in batch.items()})


def with_slopes(agent, online, target=None):
    """Set the slopes of each critic's head, and then of the actor's."""
    for head, slopes in zip(agent.network.heads, online, strict=True):
        set_slopes(head, slopes)
    if target:
        for head, slopes in zip(agent.target.network.critics.towers, target, strict=True):
            set_slopes(head.head, slopes)
    return agent


def squashed_log_prob(sample, draw):
    """With a std of 1."""
    return -0.5 * draw**2 - 0.5 * log(2 * pi) - log(1 - tanh(sample) ** 2)


def test_tqc_pools_the_targets_and_drops_the_highest():
    fields = {"agent__atoms": 2, "agent__dropped_quantiles": 1} | TEMPERATURE_2
    agent = with_slopes(
        linear_agent(coach.TQC, env_spec=CONTINUOUS, **fields),
        # Two quantiles' slopes by the observation, and then by the action.
        online=[[0, 9, 0, 0], [8, 10, 4, 4], [0.25, 0]],
        target=[[3, 1, 0, 0], [50, 4, 0, 0]],
    )
    batch = tensors(BATCH)
    # Of 6, 2, 100 and 8 the lowest two remain, although both are the first critic's.
    targets = 1 + 0.5 * (np.array([2, 6]) - 2 * squashed_log_prob(0.5, 0))
    assert_allclose(targets, [2.679, 4.679], atol=1e-3)
    # All errors exceed 1. The quantile at 1/4 weighs 1/4 below the targets, and 3/4 above.
    mean = targets.mean()
    first = 0.25 * (mean - 0.5) + 0.25 * (9 - mean - 0.5)
    second = 0.75 * (8 - mean - 0.5) + 0.25 * (10 - mean - 0.5)
    terms = agent.loss(batch, agent.network(batch))
    assert_allclose(terms["value"], [(first + second) / 4], rtol=1e-5)
    assert_allclose(terms["td_error"], [(4.5 + 9) / 2 - mean], rtol=1e-5)

    # The actor climbs the mean of all quantiles, and not the lower critic's 4.5.
    value = (4.5 + 9 + 4 * tanh(1.25)) / 2
    assert_allclose(agent.actor_loss(batch)[0], [2 * squashed_log_prob(1.25, 1) - value], 1e-5)
    assert_allclose(agent.network.critics.minimum(batch, batch.actions), [4.5])


def test_crossq_normalises_both_ends_of_a_transition_together_and_has_no_target():
    fields = TEMPERATURE_2 | {
        "agent__middleware_normalization": None,
        "agent__critic_normalization": "renorm",
        "agent__critic_layers": [1],
        "agent__hidden_layers_activation_function": "none",
    }
    agent = with_slopes(
        linear_agent(coach.CrossQ, env_spec=CONTINUOUS, **fields), [[3], [1], [0.25, 0]]
    )
    for critic in agent.network.critics.towers:
        set_slopes(critic.middleware.stack[1], [1, 0])  # it reads the observation alone
    with tf.GradientTape() as tape:
        losses, _ = agent.critic_loss(tensors(BATCH))

    # The observations 1 and 2 become -z and z. Each by itself would become 0.
    once = 0.5 / sqrt(0.25 + 1e-3)
    z = once / sqrt(once**2 + 1e-3)
    target = 1 + 0.5 * (min(3 * z, z) - 2 * squashed_log_prob(0.5, 0))
    assert_allclose(losses["value"], [((-3 * z - target) ** 2 + (-z - target) ** 2) / 2], 1e-5)
    # The lower critic gets no gradient through the target.
    gradient = tape.gradient(losses["value"], agent.network.heads[1].weights[0])
    assert_allclose(gradient, [[(-z - target) * -z]], rtol=1e-5)
    assert not agent.learner.targets

    # The actor's loss uses the running moments, and leaves them alone.
    norm = agent.network.critics.towers[0].middleware.stack[0]
    agent.actor_loss(tensors(BATCH))
    assert_allclose(norm.running_mean, [0.01 * 1.5, 0.01 * tanh(0.5) / 2], rtol=1e-5)


@pytest.mark.parametrize("compiled", [False, True])
def test_discrete_sac_sums_over_the_legal_actions(compiled):
    agent = with_slopes(
        linear_agent(coach.SAC, env_spec=MASKED, **TEMPERATURE_2),
        online=[[3, 8, 99], [5, 4, 99], [0, log(3), 9]],
        target=[[1, 6, 99], [2, 5, 99]],
    )
    assert type(agent) is DiscreteSACAgent
    legal = np.array([[True, True, False]])

    def everything(batch):
        batch = Transitions(batch)
        with tf.GradientTape() as tape:
            actor_loss, metrics = agent.actor_loss(batch)
        return (
            agent.loss(batch, agent.network(batch))["value"],
            actor_loss,
            tape.gradient(actor_loss, agent.network.heads[2].weights[1]),
            agent.temperature_loss(batch | metrics),
        )

    call = tf.function(everything, autograph=False) if compiled else everything
    value_loss, actor_loss, gradient, temperature_loss = call(
        dict(tensors(BATCH | {MASK: legal, f"next/{MASK}": legal}))
    )
    # Next, the probabilities are 0.1 and 0.9, and the lower target values 2 and 10.
    target = 1 + 0.5 * (0.1 * (2 - 2 * log(0.1)) + 0.9 * (10 - 2 * log(0.9)))
    assert_allclose(value_loss, [(3 - target) ** 2 + (5 - target) ** 2], rtol=1e-5)
    # Now they are 1/4 and 3/4, and the lower values 3 and 4.
    entropy = 0.25 * log(4) + 0.75 * log(4 / 3)
    assert_allclose(actor_loss, [-2 * entropy - 3.75], rtol=1e-5)
    slope = 0.25 * 0.75 * (2 * log(3) - 1)
    assert_allclose(gradient, [-slope, slope, 0], atol=1e-5)
    assert_allclose(temperature_loss, [log(2) * (entropy - 0.89 * log(2))], rtol=1e-4)


def test_discrete_sac_values_each_combination_of_choices():
    two_choices = EnvironmentSpec(ENV_SPEC.inputs, (2, 2), (), masked=True)
    agent = with_slopes(
        linear_agent(coach.SAC, env_spec=two_choices, agent__target_entropy=1.0),
        online=[[1, 2, 3, 4], [5, 6, 7, 8], [0, log(3), 0, log(4)]],
    )
    masks = np.array([[1, 1, 1, 1], [1, 1, 1, 0], [0, 0, 0, 0]], bool)  # the last has ended
    batch = tensors(floats(**{KEY: [[1]] * 3}, action=[[1, 0], [0, 0], [0, 1]]) | {MASK: masks})
    assert_allclose(agent.network(batch).value, [[3, 7], [1, 5], [2, 6]])
    assert_allclose(
        np.exp(agent.network.actor.log_probs(batch)),
        [[0.05, 0.2, 0.15, 0.6], [0.25, 0, 0.75, 0], [0.25] * 4],
        rtol=1e-5,
    )
    assert_allclose(agent.entropy_target(batch), [1, log(2), 0], rtol=1e-6)


def test_the_actor_the_critics_and_the_temperature_have_their_own_rates():
    fields = {"agent__actor_learning_rate": 0.002, "agent__temperature_learning_rate": 0.3}
    agent = linear_agent(coach.SAC, env_spec=CONTINUOUS, eager=True, **fields)
    before = agent.network.get_weights()
    agent.learner.update(agent.train_step, Transitions(BATCH), [np.arange(1)])
    # Adam's first step is as long as its rate. The weights are α, then 2 for each head.
    moves = [
        np.abs(new - old).max()
        for new, old in zip(agent.network.get_weights(), before, strict=True)
    ]
    assert_allclose(moves, [0.3, *[0.01] * 4, 0.002, 0.002], rtol=1e-3)


@pytest.mark.parametrize(
    ("agent", "env_spec", "fields", "reason"),
    [
        (coach.SAC, EnvironmentSpec(ENV_SPEC.inputs, (2,), (True,)), {}, "Use ClippedPPO"),
        (coach.SAC, EnvironmentSpec(ENV_SPEC.inputs, (2,) * 13, ()), {}, "more than 4,096"),
        (coach.SAC, ENV_SPEC, {"agent__target_entropy": -1}, "between 0 and 0.693"),
        (coach.TQC, ENV_SPEC, {}, "must be continuous.*SAC or DQN"),
        (coach.TQC, CONTINUOUS, {"agent__atoms": 2}, "leaves none of the 2"),
    ],
)
def test_what_has_no_sense_is_refused(agent, env_spec, fields, reason):
    with pytest.raises(InputError, match=reason):
        linear_agent(agent, env_spec=env_spec, **fields).compile_training()


def test_crossq_reports_a_setting_of_the_target_network():
    fields = {"agent__middleware_layers": [2], "agent__critic_layers": [2]}
    fields["agent__rate_for_copying_weights_to_target"] = 0.5
    agent = linear_agent(coach.CrossQ, env_spec=CONTINUOUS, **fields)
    assert any("rate_for_copying" in text for text in unread_field_warnings(agent.preset))
