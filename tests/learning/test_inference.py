"""Acting in NumPy gives what Keras gives."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import coach
from coach.backend import keras, tf
from coach.env_spec import MASK, STATE, EnvironmentSpec, Input
from coach.learning.xla import FIRST_XLA_UPDATE
from coach.parameters.validation import validate
from coach.training.builder import build_agent
from tests.agents.by_hand import KEY, linear_agent, step
from tests.toys import small_preset

INPUTS = {"observation": Input((3,), "float32"), "pixels": Input((2, 2, 2), "uint8", 2)}
DISCRETE = EnvironmentSpec(INPUTS, (3, 2), (), masked=True)
MIXED = EnvironmentSpec(INPUTS, (3,), (True, False), masked=True)
BOUNDED = EnvironmentSpec(INPUTS, (), (True, True))
LSTM = {"agent__middleware_type": coach.MiddlewareTypes.LSTM, "agent__lstm_units": 4}
GSDE = {"agent__state_dependent_noise": True}
ACTIVATION = "agent__hidden_layers_activation_function"


class Cumulative(keras.layers.Layer):
    def call(self, x):
        return tf.cumsum(x, axis=1)


def compared(agent, env_spec, **fields):
    """The agent, after its acting was held against its Keras layers, with random weights."""
    built = build_agent(validate(small_preset("", agent, **fields)), env_spec, envs=5, seed=0)
    network, random = built.network, np.random.default_rng(0)
    inputs = {
        key: (3 * random.normal(size=blank.shape) % 200 - 1).astype(blank.dtype)
        for key, blank in env_spec.blank_observations(5).items()
    }
    inputs[KEY] = random.normal(size=(5, 3)).astype(np.float32)
    if env_spec.masked:
        inputs[MASK] = random.random(inputs[MASK].shape) < 0.7
    if network.state_size:
        inputs[STATE] = random.normal(size=(5, network.state_size)).astype(np.float32)
    for _ in range(2):  # the second time, the copy must follow
        for weight in network.trainable_weights:
            weight.assign(0.5 * random.normal(size=weight.shape))
        network.reader.observe(inputs)
        expected, found = (
            network(tf.nest.map_structure(tf.constant, inputs)),
            network.inference(inputs),
        )
        assert found.keys() == expected.keys()
        for key, value in expected.items():
            assert found[key].dtype == np.float32
            assert_allclose(found[key], value, rtol=1e-4, atol=1e-5, err_msg=key)
    return built


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "env_spec", "fields"),
    [
        (coach.ActorCritic, MIXED, {"env__normalize_observation": True, ACTIVATION: "elu"}),
        (coach.ActorCritic, MIXED, LSTM | {"agent__frame_differences": True}),
        (coach.ClippedPPO, MIXED, {"agent__squash_policy_mean": True}),
        (coach.PPG, DISCRETE, {ACTIVATION: "selu"}),
        (coach.DuelingDQN, DISCRETE, {"agent__dueling_units": 8}),
        (coach.BootstrappedDQN, DISCRETE, {ACTIVATION: tf.nn.leaky_relu}),
        (coach.CategoricalDQN, DISCRETE, {}),
        (coach.QuantileRegressionDQN, DISCRETE, {}),
        (coach.TD3, BOUNDED, LSTM),
        (coach.SAC, BOUNDED, {}),
        (coach.SAC, DISCRETE, {"agent__simba_blocks": True, "agent__middleware_layers": [4]}),
        (
            coach.CrossQ,
            BOUNDED,
            GSDE | {"agent__middleware_layers": [4], "agent__critic_layers": [4]},
        ),
        (coach.A2C, MIXED, GSDE),
    ],
)
def test_numpy_acts_as_keras_does(agent, env_spec, fields):
    assert compared(agent, env_spec, **fields).network.inference.program


def test_a_layer_that_numpy_lacks_acts_through_its_graph():
    agent = compared(coach.ActorCritic, MIXED, agent__middleware_type=Cumulative)
    assert agent.network.inference.program is None


@pytest.mark.slow
@pytest.mark.parametrize("updates", [0, FIRST_XLA_UPDATE])
def test_acting_sees_each_update_at_once(updates):
    agent = linear_agent(coach.DQN, num_heatup_steps=0, batch_size=1)
    agent.compile_training()
    agent.learner.updates, inputs, seen = updates, {KEY: np.ones((1, 1), np.float32)}, []
    for _ in range(3):
        step(agent, [0], [1], [5], [1])
        assert agent.learn() and not agent.network.inference.is_stale
        seen.append(agent.network.inference(inputs)["q"])
        assert_allclose(seen[-1], agent.network(inputs)["q"], rtol=1e-6)
    assert not np.array_equal(seen[0], seen[-1])


def test_numpy_inference_can_be_turned_off():
    assert (
        compared(coach.ActorCritic, MIXED, numpy_inference=False).network.inference.program is None
    )
