"""Every cell of an observation can reach the policy."""

import json

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import example, given, settings
from hypothesis import strategies as st

import coach
from coach.backend import keras, tf
from coach.networks.coverage import count_unseen, padding, smallest_image
from coach.networks.input_kinds import PICTURE_LAYERS
from coach.networks.network import Network
from coach.parameters.validation import validate
from coach.preprocessing.interface import Interface
from coach.presets import Carla_A3C, Carla_A3C_Small
from tests.toys import Spaces, small_preset

KEY = "observation/observation"
BOXES = {
    "pixels": (0, 255, np.uint8),
    "flags": (0, 1, bool),
    "codes": (0, 10, np.int64),
    "scaled pixels": (0, 1, np.float32),
    "table": (-np.inf, np.inf, np.float32),
}


def box(kind, *shape):
    low, high, dtype = BOXES[kind]
    return spaces.Box(low, high, shape, dtype)


def network_for(space, preset=None, **fields):
    fields = {"agent__embedder_layers": None, "precision": "float32"} | fields
    preset = validate(preset or small_preset("", **fields))
    interface = Interface(space, spaces.Discrete(2), masked=False, label_images=frozenset())
    _, _, env_spec = interface.translators(preset.env, "bilinear")
    network = Network(preset, env_spec, seed=0)
    return network, env_spec, network.coverage_warnings(env_spec, preset.agent)


def kernels(network):
    return [weight.shape[0] for weight in network.weights if len(weight.shape) == 4]


def cells_reached(network, env_spec):
    """[H, W] whether the encoder's output has a gradient for that cell."""
    shape = env_spec.inputs["observation"].shape
    x = tf.constant(np.random.default_rng(0).normal(size=(2, *shape)), tf.float32)
    with tf.GradientTape() as tape:
        tape.watch(x)
        features = network.encoders[0].embedders([x])
    return np.abs(tape.gradient(features, x)).sum(axis=(0, 3)) > 0


@pytest.mark.slow
@settings(max_examples=15)
@given(
    st.sampled_from(list(BOXES)),
    st.integers(3, 70),
    st.integers(3, 70),
    st.sampled_from([(), (1,), (3,)]),
    st.just("Shallow"),
)
@example("table", 40, 40, (), "Shallow")
@example("pixels", 43, 96, (3,), "Shallow")
@example("pixels", 94, 108, (1,), "Deep")
@example("codes", 5, 19, (), "Shallow")
@example("flags", 18, 35, (3,), "Deep")
def test_a_default_network_sees_every_cell(kind, height, width, channels, complexity):
    network, env_spec, warnings = network_for(
        box(kind, height, width, *channels),
        agent__embedder_complexity=complexity,
        agent__hidden_layers_activation_function="tanh",
    )
    assert cells_reached(network, env_spec).all()
    assert not warnings


@pytest.mark.parametrize("layers", PICTURE_LAYERS.values())
def test_the_padding_is_the_least_that_covers_any_side(layers):
    for side in range(smallest_image(layers), 400):
        zeros = sum(padding(side, layers))
        unseen = [count_unseen(side + extra, layers) for extra in range(zeros + 1)]
        assert unseen[-1] == 0
        assert all(unseen[:-1])


@pytest.mark.parametrize(
    ("space", "expected"),
    [
        (box("table", 40, 40), []),
        (box("table", 60, 50, 5), []),
        (box("scaled pixels", 40, 40), []),
        (box("scaled pixels", 40, 40, 3), [8, 4, 3]),
        (box("pixels", 40, 40), [8, 4, 3]),
        (box("pixels", 7, 7, 3), [3]),
        (box("flags", 10, 10, 4), [3]),
        (box("codes", 19, 19), [3, 4]),
        (box("codes", 3, 3), []),
    ],
)
def test_pictures_grids_and_tables_get_their_own_layers(space, expected):
    assert kernels(network_for(space)[0]) == expected


def test_small_codes_stay_apart_unless_the_preset_scales_them():
    codes = tf.constant([0, 1, 8, 255], tf.uint8)
    (scaler,) = network_for(box("pixels", 7, 7, 3))[0].scalers
    np.testing.assert_allclose(scaler(codes), np.log([1, 2, 9, 256]) / 2, rtol=1e-6)
    (scaler,) = network_for(box("pixels", 7, 7, 3), agent__input_rescaler=10)[0].scalers
    np.testing.assert_allclose(scaler(codes), [-12.75, -12.65, -11.95, 12.75], rtol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("preset", "features"), [(Carla_A3C, 3 * 6 * 256), (Carla_A3C_Small, 1792)]
)
def test_the_driving_presets_keep_their_published_networks(preset, features):
    network, _, warnings = network_for(box("pixels", 256, 360, 3), preset())
    assert network.encoders[0].middleware.weights[0].shape == (features, 512)
    assert not warnings


@pytest.mark.parametrize(
    ("layers", "rows", "columns"),
    [([(4, 8, 4), (4, 4, 2)], 4, 0), ([(4, 2, 3)], 14, 14), ([(4, 4, 4)], 0, 0)],
)
def test_own_convolutions_that_drop_cells_get_a_warning(layers, rows, columns):
    network, env_spec, warnings = network_for(
        box("pixels", 40, 44),
        agent__embedder_layers=layers,
        agent__hidden_layers_activation_function="tanh",
    )
    reached = cells_reached(network, env_spec)
    assert ((~reached.any(axis=1)).sum(), (~reached.any(axis=0)).sum()) == (rows, columns)
    words = f"never see {rows} of the 40 rows and {columns} of the 44 columns"
    assert [words in warning for warning in warnings] == ([True] if rows else [])


@pytest.mark.parametrize(("mode", "count"), [("valid", 1), ("same", 0)])
def test_an_own_keras_layer_that_drops_an_edge_gets_a_warning(mode, count):
    arguments = {"filters": 2, "kernel_size": 4, "strides": 4, "padding": mode}
    *_, warnings = network_for(
        box("pixels", 9, 8),
        agent__input_types={"observation": keras.layers.Conv2D},
        agent__layer_arguments={"observation": arguments},
    )
    assert ["Conv2D never sees the last row of" in each for each in warnings] == [True] * count


class Corner(gymnasium.Env):
    """Only the last cell of a table says which action pays."""

    observation_space = box("table", 40, 40)
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.table = np.zeros((40, 40), np.float32)
        self.table[-1, -1] = self.np_random.choice([-1, 1])
        return self.table, {}

    def step(self, action):
        return self.table, float(action == (self.table[-1, -1] > 0)), True, False, {}


@pytest.mark.slow
def test_the_last_cell_of_a_table_is_learned_from(tmp_path):
    preset = small_preset(
        Corner, agent__embedder_layers=None, env__envs_per_worker=8, evaluation_episodes=20
    )
    run = coach.train(preset, steps=240, experiment_path=tmp_path / "run")
    assert run.summary["evaluation_return"] == 1


def grid_and_picture():
    parts = spaces.Dict(grid=box("pixels", 9, 19, 3), picture=box("pixels", 39, 37))
    return Spaces(parts, spaces.Discrete(2))


@pytest.mark.slow
def test_padding_and_the_scale_of_codes_are_exported(cli):
    preset = small_preset(grid_and_picture, agent__embedder_layers=None, evaluation_episodes=0)
    result = cli("export", coach.train(preset, steps=0).path, "-o", "policy.onnx")
    assert result.returncode == 0, result.stderr  # which includes the check against the policy


def odd_pictures():
    return Spaces(box("pixels", 40, 40), spaces.Discrete(2))


@pytest.mark.slow
def test_an_older_run_keeps_its_network_whichever_preset_it_is_given(cli, in_tmp):
    fields = {"agent__embedder_layers": None, "precision": "float32", "evaluation_episodes": 0}
    older = small_preset(odd_pictures, agent__legacy_embedders=True, **fields)
    run = coach.train(older, steps=0, experiment_path="older")
    config = json.loads((run.path / "config.json").read_text())
    del config["preset"]["agent"]["legacy_embedders"]
    (run.path / "config.json").write_text(json.dumps(config))

    todays = small_preset(odd_pictures, **fields)
    assert coach.load_policy(run, preset=todays).act(np.zeros((40, 40), np.uint8)) in (0, 1)
    todays.checkpoint_restore_dir = run.path
    copy = coach.train(todays, steps=0, experiment_path="copy")
    assert copy.summary["weights_sha256"] == run.summary["weights_sha256"]
    resumed = cli("--resume", run.path, "--steps", 10)
    assert resumed.returncode == 0
    assert "never see 4 of the 40 rows" in resumed.stderr
