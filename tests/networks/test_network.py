import numpy as np
import pytest
from numpy.testing import assert_allclose

from coach import EmbedderComplexity, InputError, InputTypes, MiddlewareTypes, OutputTypes
from coach.backend import keras, tf
from coach.env_spec import FIRST, STATE, EnvironmentSpec, Input
from coach.networks import base
from coach.networks.layers import elu
from coach.networks.network import Network
from coach.parameters.validation import validate
from coach.presets import BipedalWalker_PPOPG, Carla_A3C, Miner_PPG, Qbert_PPO
from tests.toys import small_preset

KEY = "observation/observation"
VECTOR = EnvironmentSpec(
    {"observation": Input((4,), "float32")}, discrete_sizes=(2,), is_bounded=()
)
STEERING = EnvironmentSpec(VECTOR.inputs, discrete_sizes=(), is_bounded=(True,))
DEFAULT_LAYERS = {"agent__embedder_layers": None, "agent__middleware_layers": None}


def image(*shape):
    return EnvironmentSpec(
        {"observation": Input(shape, "uint8")}, discrete_sizes=(2,), is_bounded=()
    )


def build(env_spec=VECTOR, **fields):
    return Network(validate(small_preset("", **fields)), env_spec, seed=0)


def dense(inputs, outputs):
    return (inputs + 1) * outputs


@pytest.mark.parametrize(
    ("env_spec", "fields", "count"),
    [
        (VECTOR, DEFAULT_LAYERS, dense(4, 256) + dense(256, 512) + dense(512, 3)),
        (
            VECTOR,
            DEFAULT_LAYERS | {"agent__embedder_complexity": EmbedderComplexity.Deep},
            dense(4, 128) + 2 * dense(128, 128) + dense(128, 512) + dense(512, 3),
        ),
        (
            image(84, 84, 4),
            DEFAULT_LAYERS,
            sum(map(dense, (256, 512, 576, 7 * 7 * 64, 512), (32, 64, 64, 512, 3))),
        ),
        (image(4, 5, 2), DEFAULT_LAYERS, dense(40, 256) + dense(256, 512) + dense(512, 3)),
        (image(5, 5, 2), {"agent__embedder_layers": [(4, 3, 1)]}, dense(18, 4) + dense(36, 3)),
        (VECTOR, {"agent__embedder_layers": []}, dense(4, 3)),
        (VECTOR, {"agent__use_separate_networks_per_head": True}, 2 * dense(4, 16) + dense(16, 3)),
        (
            VECTOR,
            {"agent__middleware_type": MiddlewareTypes.LSTM},
            dense(4, 16) + 4 * dense(16 + 256, 256) + dense(256, 3),
        ),
    ],
)
def test_parameter_counts(env_spec, fields, count):
    assert build(env_spec, **fields).count_trainable() == count


@pytest.mark.slow
def test_the_deep_embedder_ends_at_3_by_6_by_256_on_carla():
    env_spec = EnvironmentSpec({"observation": Input((128, 180, 4), "uint8")}, (), (True, True))
    inputs = (100, 288, 288, 576, 576, 1152, 1152, 2304, 3 * 6 * 256, 512)
    outputs = (32, 32, 64, 64, 128, 128, 256, 256, 512, 5)
    network = Network(validate(Carla_A3C()), env_spec, seed=0)
    assert network.count_trainable() == sum(map(dense, inputs, outputs))


@pytest.mark.parametrize(
    ("env_spec", "fields", "message"),
    [
        (image(84, 84, 4), DEFAULT_LAYERS | {"agent__embedder_complexity": "Deep"}, "93×93"),
        (VECTOR, {"agent__embedder_layers": [(4, 3, 1)]}, "gives no image"),
        (VECTOR, {"agent__input_types": {"observaton": InputTypes.Observation}}, "Did you mean"),
        (VECTOR, {"agent__output_types": [OutputTypes.V, OutputTypes.NAF]}, "needs continuous"),
        (VECTOR, {"agent__middleware_type": keras.layers.Dense}, "without arguments"),
        (VECTOR, {"agent__input_types": {"observation": dict}}, "no Keras layer"),
    ],
)
def test_a_network_that_cannot_be_built_is_refused(env_spec, fields, message):
    with pytest.raises(InputError, match=message):
        build(env_spec, **fields)


def test_a_stopped_head_trains_only_itself():
    network = build(agent__stop_gradients_from_head=[True, False])
    with tf.GradientTape(persistent=True) as tape:
        outputs = network({KEY: tf.ones((1, 4))})
    torso = network.encoders[0].trainable_weights
    assert tape.gradient(outputs["value"], torso) == [None, None]
    assert all(each is not None for each in tape.gradient(outputs["policy"], torso))


def test_the_std_starts_at_a_half_and_stays_within_its_bounds():
    network = build(STEERING, agent__embedder_layers=[])
    mean, std = np.asarray(
        network({KEY: tf.constant([[0.0] * 4, [1e6] * 4, [-1e6] * 4])})["policy"]
    ).T
    assert_allclose(sorted(std), [0.1, 0.5, 1.0], rtol=1e-5)
    assert abs(mean).max() > 10


def test_the_textbook_head_has_a_tanh_mean_and_a_softplus_std():
    fields = {"agent__squash_policy_mean": True, "agent__policy_std_bounds": None}
    network = build(STEERING, agent__embedder_layers=[], **fields)
    mean, std = np.asarray(
        network({KEY: tf.constant([[0.0] * 4, [1e6] * 4, [-1e6] * 4])})["policy"]
    ).T
    assert_allclose(sorted(mean), [-1, 0, 1])
    assert std[0] == pytest.approx(0.5, abs=1e-5)
    assert std.max() > 10


@pytest.mark.parametrize(("centred", "expected"), [(True, [-0.5, 0.5]), (False, [0, 1])])
def test_pixels_are_scaled_in_the_graph(centred, expected):
    (scaler,) = build(image(2), agent__center_pixels=centred).scalers
    assert_allclose(scaler(tf.constant([[0, 255]], tf.uint8)), [expected])


def test_normalisation_follows_what_was_observed_and_clips():
    network = build(env__normalize_observation=True)
    network.reader.observe({KEY: np.float32([[8] * 4, [12] * 4])})
    found = network.scalers[0](tf.constant([[10.0, 12.0, 6.0, 1e4]]))
    assert_allclose(found, [[0, 1, -2, 5]], atol=0.01)


def test_bfloat16_keeps_weights_and_outputs_in_float32(monkeypatch):
    monkeypatch.setattr(base, "has_bfloat16", lambda: True)
    pixels = {KEY: tf.constant(np.random.default_rng(0).integers(256, size=(2, 9, 9, 1)), tf.uint8)}
    fields = {"agent__embedder_layers": [(4, 3, 1), 8]}
    half, full = (build(image(9, 9, 1), precision=p, **fields) for p in ("bfloat16", "float32"))
    for pair in zip(half.get_weights(), full.get_weights(), strict=True):
        np.testing.assert_array_equal(*pair, strict=True)
    assert half(pixels)["value"].dtype == tf.float32
    assert 0 < np.abs(half(pixels)["value"] - full(pixels)["value"]).max() < 0.03


def test_an_unrolled_lstm_equals_acting_step_by_step():
    network = build(agent__middleware_type=MiddlewareTypes.LSTM)
    random = np.random.default_rng(0)
    inputs, starts = (
        np.float32(random.normal(size=(6, 4))),
        np.float32(random.normal(size=(6, 512))),
    )
    first = np.array([True, False, False, True, True, False])
    stepped = []
    for row in range(6):
        if first[row]:
            state = tf.constant(starts[row : row + 1])
        outputs = network({KEY: tf.constant(inputs[row : row + 1]), STATE: state})
        state = outputs[STATE]
        stepped.append(outputs["value"][0])
    batch = tf.nest.map_structure(tf.constant, {KEY: inputs, STATE: starts, FIRST: first})
    assert_allclose(network(batch)["value"], stepped, atol=1e-5)


def test_the_users_own_layers_take_the_place_of_coachs():
    class Three(keras.layers.Dense):
        def __init__(self):
            super().__init__(3)

    network = build(agent__input_types={"observation": Three}, agent__middleware_type=Three)
    assert network.count_trainable() == dense(4, 3) + dense(3, 3) + dense(3, 3)


def test_the_fusable_elu_has_the_gradient_of_elu():
    x = tf.Variable([-1.0, 2.0])
    with tf.GradientTape() as tape:
        y = elu(tf.convert_to_tensor(x))
    assert_allclose(y, [np.exp(-1) - 1, 2], rtol=1e-6)
    assert_allclose(tape.gradient(y, x), [np.exp(-1), 1], rtol=1e-6)


@pytest.mark.parametrize(
    ("preset", "env_spec", "count"),
    [
        (
            Qbert_PPO,
            EnvironmentSpec({"observation": Input((84, 84, 4), "uint8", 4)}, (6,), ()),
            992_775,
        ),
        (
            BipedalWalker_PPOPG,
            EnvironmentSpec({"observation": Input((24,), "float32")}, (), (True,) * 4),
            10_440,
        ),
        (
            Miner_PPG,
            EnvironmentSpec({"observation": Input((64, 64, 6), "uint8", 2)}, (15,), ()),
            2_496_849,
        ),
    ],
)
def test_the_published_experiments_have_their_sizes(preset, env_spec, count):
    assert Network(validate(preset()), env_spec, seed=0).count_trainable() == count


def test_frame_differences_are_older_less_newer():
    env_spec = EnvironmentSpec({"observation": Input((1, 1, 4), "uint8", 2)}, (2,), ())
    fields = {"agent__center_pixels": False, "agent__input_rescaler": 1}
    (scaler,) = build(env_spec, agent__frame_differences=True, **fields).scalers
    assert_allclose(
        np.ravel(scaler(tf.constant([[[[1, 9, 5, 2]]]], tf.uint8))), [1, 9, 5, 2, -4, 7]
    )


def test_initializers():
    def first_layer(kind):
        fields = {"agent__weight_initializer": kind, "agent__hidden_gain": 2}
        return build(agent__embedder_layers=[500], **fields).encoders[0].get_weights()

    kernel, bias = first_layer("normalized")
    assert_allclose(np.linalg.norm(kernel, axis=0), 2, rtol=1e-5)
    assert not bias.any()
    kernel, _ = first_layer("orthogonal")
    assert_allclose(kernel @ kernel.T, 4 * np.eye(4), atol=1e-4)
    assert_allclose([abs(each).max() for each in first_layer("uniform")], 2 / 4**0.5, rtol=0.02)


def test_the_ppo_head_has_one_std_for_all_states():
    network = build(STEERING, agent__output_types=[OutputTypes.V, OutputTypes.PPO])
    network.heads[1].log_std.assign([np.log(1.5)])
    assert_allclose(network({KEY: tf.eye(4)})["policy"][:, 1], 1.5 * 0.5, rtol=1e-6)
