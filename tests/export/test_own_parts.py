"""A user's own agent, layer or exploration exports, or is refused with the reason."""

import dataclasses
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces

import coach
from coach.agents import ActionTransform, ActorCriticAgent, Exploration
from coach.agents.parts.actor import Actor
from coach.backend import keras, tf
from coach.catalog import find_preset
from coach.export import export_policy
from tests.export.runs import SUFFIXES, open_file, random_run
from tests.toys import small_preset

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples"
VECTOR, THREE, WHEEL = spaces.Box(-1, 1, (3,)), spaces.Discrete(3), spaces.Box(-1, 1, (1,))


class InPython(keras.layers.Layer):
    def call(self, x):
        return tf.ensure_shape(tf.numpy_function(np.sin, [x], tf.float32), x.shape)


class Jittery(keras.layers.Layer):
    def call(self, x):
        return x + tf.random.normal(tf.shape(x))


class Bessel(keras.layers.Layer):
    def call(self, x):
        return tf.math.bessel_i0e(x)


class Usual(keras.layers.Layer):
    def __init__(self):
        super().__init__()
        self.stack = [
            keras.layers.Dense(8, "gelu"),
            keras.layers.LayerNormalization(),
            keras.layers.Dropout(0.5),
            keras.layers.Dense(8, "selu"),
            keras.layers.BatchNormalization(),
            keras.layers.Dense(8, "silu"),
        ]

    def call(self, x):
        for layer in self.stack:
            x = layer(x)
        return x


class Contrary(Exploration):
    def choose(self, outputs, envs, random):
        return self.best(-outputs, outputs[:, self.means])


class Mirrored(ActorCriticAgent):
    def finish(self, chosen):
        return 2 - chosen


class Softsign(ActionTransform):
    def __call__(self, chosen):
        return chosen / (1 + np.abs(chosen))

    def graph(self, chosen):
        return chosen / (1 + tf.abs(chosen))


class SoftsignOrTanh(Softsign):
    def graph(self, chosen):
        return tf.tanh(chosen)


class Squashed(ActorCriticAgent):
    action_transform = Softsign()


class Inconsistent(ActorCriticAgent):
    action_transform = SoftsignOrTanh()


class NumpyOnly(ActorCriticAgent):
    action_transform = staticmethod(lambda chosen: chosen / 2)


class StickyActor(Actor):
    def choose(self, envs, outputs):
        return 0 * super().choose(envs, outputs)


class Sticky(ActorCriticAgent):
    def make_actor(self, *arguments, **options):
        actor = super().make_actor(*arguments, **options)
        return StickyActor(*(getattr(actor, field.name) for field in dataclasses.fields(actor)))


def run_with(folder, actions=THREE, **fields):
    return random_run(folder / "run", small_preset("unused", **fields), VECTOR, actions)


def embedder(layer):
    return {"agent__input_types": {"observation": layer}, "agent__embedder_layers": None}


@pytest.mark.parametrize("name", ["custom_embedder", "new_algorithm"])
def test_the_examples_export(tmp_path, name):
    run = random_run(tmp_path / "run", find_preset(f"{EXAMPLES / name}.py"), VECTOR, THREE)
    assert export_policy(run, tmp_path / "policy.onnx").agreement.score_difference < 1e-4


@pytest.mark.parametrize("suffix", [".onnx", ".tflite"])
def test_common_keras_layers_export(tmp_path, suffix):
    done = export_policy(run_with(tmp_path, **embedder(Usual)), tmp_path / f"policy{suffix}")
    assert done.agreement.score_difference < 1e-4


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_agents_own_action_transform_is_inside(tmp_path, suffix):
    # Without bounds, the greedy choice is the mean itself, and the action is not scaled.
    run = run_with(tmp_path, spaces.Box(-np.inf, np.inf, (1,)), agent__type=Squashed)
    done = export_policy(run, tmp_path / f"policy{suffix}")
    assert done.agreement.ties == 0

    observation = np.float32([1, -1, 1])
    outputs = open_file(done.path)(observation=observation[np.newaxis])
    mean = outputs["scores"][0, 0]
    assert abs(mean) > 0.05  # so that the transform changes it
    assert outputs["action"][0, 0] == pytest.approx(mean / (1 + abs(mean)), abs=1e-5)
    assert outputs["action"][0] == pytest.approx(coach.load_policy(run).act(observation), abs=1e-5)


def test_an_action_transform_whose_two_forms_differ_fails_the_check(tmp_path):
    run = run_with(tmp_path, WHEEL, agent__type=Inconsistent)
    with pytest.raises(coach.RunError, match="The actions differ"):
        export_policy(run, tmp_path / "policy.onnx")
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


def test_a_finish_hook_that_renumbers_the_options_is_inside(tmp_path):
    done = export_policy(run_with(tmp_path, agent__type=Mirrored), tmp_path / "policy")
    outputs = open_file(done.path)(observation=np.float32([[1, 1, 1], [-1, -1, -1], [1, -1, 0]]))
    assert outputs["action"].tolist() == (2 - outputs["scores"].argmax(axis=1)).tolist()
    assert set(outputs["action"]) != {1}


@pytest.mark.parametrize(
    ("fields", "suffix", "reason"),
    [
        (embedder(InPython), "", r"calls back into Python .* in .*in_python"),
        (embedder(Jittery), "", r"draws random numbers .* in .*jittery"),
        (embedder(Bessel), ".onnx", "ONNX .* TensorFlow's BesselI0e.* SavedModel"),
        (embedder(Bessel), ".tflite", "TFLite .* TensorFlow's BesselI0e.* SavedModel"),
        ({"exploration__evaluation_policy": Contrary}, "", "Contrary .* --greedy"),
        ({"agent__type": Mirrored, "actions": WHEEL}, "", r"Mirrored\.finish changes"),
        ({"agent__type": NumpyOnly, "actions": WHEEL}, "", r"NumpyOnly.*\.ActionTransform"),
        ({"agent__type": Sticky}, "", r"StickyActor\.choose acts in Python"),
    ],
)
def test_what_cannot_be_exported_is_named(tmp_path, capfd, fields, suffix, reason):
    with pytest.raises(coach.InputError, match=reason):
        export_policy(run_with(tmp_path, **fields), tmp_path / f"policy{suffix}")
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
    assert capfd.readouterr() == ("", "")


def test_the_refusals_advice_works(tmp_path):
    run = run_with(tmp_path, **embedder(Bessel), exploration__evaluation_policy=Contrary)
    assert export_policy(run, tmp_path / "policy", greedy=True).agreement.ties == 0
