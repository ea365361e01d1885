"""The actor's and the critics' own layers and rates; dropout, SimBa and batch renormalisation."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import coach
from coach import InputError
from coach.backend import tf
from coach.env_spec import NOISE
from coach.memories import RolloutBatch, Transitions
from coach.memories.sequences import ReplaySample
from coach.networks import LayerFactory
from coach.networks.middleware import Middleware
from coach.networks.parts import named_parts, variables_of
from coach.networks.renormalization import BatchRenormalization
from coach.parameters.usage import unread_field_warnings
from coach.parameters.validation import validate
from coach.training.builder import build_agent
from tests.agents.by_hand import CONTINUOUS, KEY, floats, linear_agent, set_slopes
from tests.toys import small_preset

OWN = {"agent__actor_layers": [3], "agent__critic_layers": [5, 7]}


def widths(agent, part):
    """The sizes of the dense layers in a named part of the agent's network."""
    weights = variables_of(named_parts(agent.network)[part])
    return [weight.shape[1] for weight in weights if len(weight.shape) == 2]


def built(agent, **fields):
    preset = validate(small_preset("", agent, agent__embedder_layers=[], **fields))
    return build_agent(preset, CONTINUOUS, 1, seed=0)


@pytest.mark.parametrize("agent", [coach.TD3, coach.ClippedPPO])
def test_own_layers_replace_a_middleware_of_ones_own(agent):
    agent = built(agent, agent__critic_normalization="layer", **OWN)
    assert (widths(agent, "policy/middleware"), widths(agent, "value/middleware")) == ([3], [5, 7])
    parts = named_parts(agent.network)
    # Only the critic's layers have a normalisation's two weights, beside their own two.
    assert [len(variables_of(parts[f"{name}/middleware"])) for name in ("policy", "value")] == [
        2,
        8,
    ]


def test_own_layers_follow_a_shared_middleware():
    fields = {"agent__middleware_layers": [4], "agent__critic_normalization": "layer"}
    agent = built(coach.A2C, agent__critic_dropout=0.1, **OWN | fields)
    found = [widths(agent, part) for part in ("middleware", "policy/head", "value/head")]
    assert found == [[4], [3, 2], [5, 7, 1]]
    warnings = " ".join(unread_field_warnings(agent.preset))
    assert "agent.critic_dropout" in warnings and "agent.critic_normalization" in warnings


@pytest.mark.parametrize("eager", [False, True])
def test_an_on_policy_actor_has_its_own_learning_rate(eager):
    agent = built(
        coach.A2C, agent__middleware_layers=[2], agent__actor_learning_rate=0.002, eager=eager
    )
    batch = floats(**{KEY: [[1]], "return": [5]}, action=[[2]], policy=[[0, 1]], advantage=[1])
    parts = {name: variables_of(pieces) for name, pieces in named_parts(agent.network).items()}
    biases = {name: variables[1].numpy() for name, variables in parts.items()}
    agent.learner.update(agent.train_step, RolloutBatch(batch), [np.arange(1)])
    # Adam's first step is as long as its rate.
    moves = {name: np.abs(parts[name][1] - bias).max() for name, bias in biases.items()}
    expected = {"middleware": 0.01, "value/head": 0.01, "policy/head": 0.002}
    assert moves == pytest.approx(expected, rel=0.01)


def test_dropout_is_in_the_critics_and_their_targets_and_follows_the_seed():
    fields = {"agent__critic_layers": [1], "agent__critic_dropout": 0.25}
    agent = linear_agent(coach.TD3, env_spec=CONTINUOUS, **fields)
    for network in (agent.network, agent.target.network):
        for critic in network.critics.towers:
            set_slopes(critic.middleware, [3, 0])
            set_slopes(critic.head, [1])
    ones, ids = np.ones((4000, 1), np.float32), np.arange(4000)
    steps = Transitions({KEY: ones, f"next/{KEY}": ones, "action": ones})
    batch, _ = agent.prepare(ReplaySample(steps, ids, ids, None))
    batch = Transitions({key: tf.constant(value) for key, value in batch.items()})

    values = agent.network(batch).value.numpy()
    assert set(values.flat) == {0, 4}
    assert_allclose((values == 0).mean(axis=0), 0.25, atol=0.03)
    assert_allclose((values == 0).all(axis=1).mean(), 0.25**2, atol=0.02)  # each has its own
    assert (agent.network(batch).value.numpy() == values).all()
    assert_allclose(np.mean(agent.next_values(batch) == 0), 1 - 0.75**2, atol=0.03)
    del batch[NOISE]
    assert set(agent.network(batch).value.numpy().flat) == {3}


def test_simba_is_a_linear_layer_and_residual_blocks_and_a_normalisation():
    agent = linear_agent(coach.DQN, agent__simba_blocks=True, agent__middleware_layers=[3, 3])
    middleware = agent.network.encoders[0].middleware
    kernels = [weight.numpy() for weight in middleware.weights if len(weight.shape) == 2]
    assert [kernel.shape[1] for kernel in kernels] == [3, 12, 3, 12, 3]

    def norm(x):
        return (x - x.mean()) / np.sqrt(x.var() + 1e-3)

    x = np.float32([[2]]) @ kernels[0]
    for wide, linear in (kernels[1:3], kernels[3:]):
        x = x + np.maximum(norm(x) @ wide, 0) @ linear
    assert_allclose(middleware(tf.constant([[2.0]]), None, None)[0], norm(x), atol=1e-5)


def test_dropout_and_renormalisation_work_in_bfloat16():
    fields = {"agent__critic_dropout": 0.5, "agent__critic_normalization": "renorm"}
    fields |= {"agent__middleware_layers": [8, 8], "agent__residual_middleware": True}
    agent = validate(small_preset("", coach.SAC, **fields)).agent
    make = LayerFactory(agent, "mixed_bfloat16", seed=0)
    middleware = Middleware(agent, make, "critic", may_drop=True)
    # bfloat16 would not tell these seeds apart.
    first, second = (
        middleware(tf.ones((2, 3)), None, None, tf.constant([[seed, 0, 0.5]] * 2))[0]
        for seed in (1e6, 1e6 + 1)
    )
    assert not np.array_equal(first, second)


def test_renormalisation_starts_as_batch_normalisation_and_then_corrects_within_limits():
    layer = BatchRenormalization(warmup=1)
    x = tf.constant([[1.0, 90.0], [5.0, 110.0]])  # the means are 3 and 100, the stds 2 and 10
    assert_allclose(layer(x, training=True), [[-1, -1], [1, 1]], atol=1e-3)
    assert_allclose(layer.running_mean, [0.03, 1], rtol=1e-5)
    assert_allclose(layer.running_variance, [1.03, 1.99], rtol=1e-5)

    in_inference = layer(x).numpy()
    assert_allclose(in_inference[:, 0], np.array([0.97, 4.97]) / np.sqrt(1.031), rtol=1e-5)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = layer(x, training=True)
    assert_allclose(y[:, 0], in_inference[:, 0], rtol=1e-5)
    assert_allclose(y[:, 1], [5 - 3, 5 + 3], rtol=1e-4)  # both corrections are at their limits
    # The corrections are constants, so no input can move the sum of a batch.
    assert_allclose(tape.gradient(y, x), 0, atol=1e-5)


@settings(max_examples=20)
@given(st.integers(0, 2**31), st.floats(-3, 3), st.floats(0.5, 2))
def test_within_its_limits_renormalisation_trains_as_it_infers(seed, mean, std):
    x = np.random.default_rng(seed).normal(size=(8, 2))
    x = np.float32(mean + std * (x - x.mean(axis=0)) / x.std(axis=0))
    layer = BatchRenormalization(warmup=0)
    in_inference = layer(x)
    assert_allclose(layer(x, training=True), in_inference, atol=1e-4)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"agent__simba_blocks": True, "agent__middleware_layers": [4]} | OWN, r"is \[5, 7\]"),
        ({"agent__simba_blocks": True, "agent__critic_dropout": 0.1}, "no place for"),
        ({"agent__critic_dropout": 0.1}, "critic_dropout has no layer to act on"),
        ({"agent__residual_middleware": True} | OWN, r"actor_layers is \[3\]"),
        ({"agent__critic_layers": [10**6]}, "the limit is 65,536"),
    ],
)
def test_layers_that_cannot_be_built_are_refused(fields, reason):
    with pytest.raises(InputError, match=reason):
        validate(small_preset("", coach.SAC, **fields))
