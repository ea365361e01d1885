"""The tensor forms of preprocessing and choosing, against the NumPy code that they stand for."""

import math

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import example, given, settings
from hypothesis import strategies as st

from coach import ExplorationParameters, GymVectorObservation, InputError
from coach.backend import tf
from coach.env_spec import EnvironmentSpec
from coach.exploration.noise import OUProcess
from coach.exploration.policies import Greedy
from coach.exploration.values import Bootstrapped, Dropout, EGreedy
from coach.export import actions, exploration, normal
from coach.export.images import ImageGraph
from coach.preprocessing.actions import ActionCodec
from coach.preprocessing.observations import Preprocessor

FILTERS = ["area", "bicubic", "bilinear", "lanczos", "nearest"]


def both_frames(shape, size, interpolation, *, dtype=np.uint8, grey=True, crop=False):
    env = GymVectorObservation()
    env.desired_observation_height, env.desired_observation_width = size
    env.grayscale, env.crop_observation = grey, crop
    space = spaces.Box(0, 255, shape, dtype, seed=1)
    preprocessor, image = Preprocessor(space, env, interpolation), space.sample()
    env_spec = EnvironmentSpec(preprocessor.inputs, (2,), ())
    preprocessor.start(image, batch := env_spec.blank_observations(1), 0)
    graph = ImageGraph(shape, env_spec.inputs["observation"], env, interpolation)
    found = graph(tf.cast(image[np.newaxis], tf.float32)).numpy()
    return found, batch["observation/observation"], graph.is_exact


@pytest.mark.parametrize(
    ("shape", "size", "interpolation", "crop"),
    [
        ((256, 360, 3), (128, 180), "bilinear", False),  # the town
        ((210, 160), (84, 84), "area", False),  # Atari
        ((210, 160, 3), (84, 84), "area", True),
        ((240, 320, 3), (60, 76), "bilinear", False),  # Doom
        ((240, 320, 1), (60, 76), "nearest", False),
    ],
)
def test_the_shipped_simulators_frames_are_exact(shape, size, interpolation, crop):
    found, wanted, is_exact = both_frames(shape, size, interpolation, crop=crop)
    np.testing.assert_array_equal(found, wanted)
    assert is_exact


sides = st.integers(7, 30)


@pytest.mark.slow
@settings(max_examples=25)
@given(
    st.tuples(sides, sides),
    st.sampled_from(["HW", "HW1", "HW3", "3HW", "HW6", "2HW3", "23HW"]),
    st.tuples(sides, sides),
    st.sampled_from(FILTERS),
    st.sampled_from([np.uint8, np.float32]),
    st.booleans(),
)
@example((10, 30), "HW3", (20, 7), "area", np.uint8, False)
def test_any_image_is_within_a_level(old, layout, size, interpolation, dtype, grey):
    shape = tuple(old["HW".index(axis)] if axis in "HW" else int(axis) for axis in layout)
    found, wanted, _ = both_frames(shape, size, interpolation, dtype=dtype, grey=grey)
    np.testing.assert_allclose(found, wanted, atol=1 if dtype is np.uint8 else 0.01, rtol=0)


class Prepared(EGreedy):
    def prepare(self):
        super().prepare()


class Overriding(EGreedy):
    def choose(self, outputs, envs, random):
        return super().choose(-outputs, envs, random)


class ChildOfOverriding(Overriding):
    pass


class ChildOfDropout(Dropout):
    pass


def evaluation_policy(cls):
    return cls(EnvironmentSpec({}, (3,), ()), ExplorationParameters(), 1, training=False)


def test_a_subclass_that_keeps_choose_inherits_the_graph_form():
    assert type(exploration.graph_form(evaluation_policy(Prepared))) is exploration.EGreedyGraph


@pytest.mark.parametrize(
    "cls", [Overriding, ChildOfOverriding, Bootstrapped, OUProcess, Dropout, ChildOfDropout]
)
def test_a_policy_that_chooses_otherwise_has_no_graph_form(cls):
    with pytest.raises(InputError, match=f"policy {cls.__name__} chooses in Python"):
        exploration.graph_form(evaluation_policy(cls))


def test_the_clipped_mean_holds_for_any_std():
    means, stds = np.meshgrid([-300, -1.5, -1, -0.2, 0, 0.9, 4], np.logspace(-9, 9, 37))
    scores = np.float32([means.ravel(), stds.ravel()]).T
    greedy = Greedy(EnvironmentSpec({}, (), (True,)), ExplorationParameters(), 1, training=False)
    found = normal.clipped_mean(*tf.unstack(scores, axis=1))
    np.testing.assert_allclose(found, greedy.choose(scores, None, None)[:, 0], atol=1e-4)


def test_normal_noise_becomes_gumbel_noise_far_into_the_tails():
    z = np.linspace(-6, 6, 241)
    wanted = [-math.log(-math.log(0.5 * math.erfc(-each / math.sqrt(2)))) for each in z]
    np.testing.assert_allclose(normal.to_gumbel(tf.cast(z, tf.float32)), wanted, atol=1e-4)


@settings(max_examples=60)
@given(
    st.sampled_from([np.float32, np.float64, np.int16, np.int64]),
    st.floats(-1000, 1000),
    st.floats(1, 1000),
)
def test_an_action_never_leaves_its_box(dtype, low, width):
    box = spaces.Box(
        np.array([low]).astype(dtype), np.array([low + width]).astype(dtype), dtype=dtype
    )
    rows = np.float32([[-1e30], [-1], [-0.3141], [0], [0.7071], [1], [1e30]])
    found = actions.decode(box, tf.constant(rows))["action"].numpy()
    assert all(map(box.contains, found))
    np.testing.assert_allclose(found, ActionCodec(box).decode(rows), atol=3e-4, rtol=0)
