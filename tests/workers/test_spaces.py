import json

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from coach import EnvironmentParameters, GymVectorObservation, InputError
from coach.env_spec import EnvironmentSpec
from coach.preprocessing.actions import ActionCodec
from coach.preprocessing.observations import Preprocessor
from coach.preprocessing.spaces import leaves, pick, space_from_json, space_to_json

SHAPES = st.lists(st.integers(1, 4), max_size=4).map(tuple)
BOUNDS = [
    (-0.1, 0.3, np.float32),
    (0, 1e-3, np.float64),
    (-np.inf, np.inf, np.float32),
    (2, np.inf, np.float64),
    (-np.inf, -2, np.float32),
    (0, 255, np.uint8),
    (-3, 7, np.int64),
    (0, 1, np.bool_),
    (1, 1, np.float16),
]
LEAVES = st.one_of(
    st.builds(lambda b, shape: spaces.Box(*b[:2], shape, b[2]), st.sampled_from(BOUNDS), SHAPES),
    st.builds(spaces.Discrete, st.integers(1, 5), start=st.integers(-3, 3)),
    st.builds(spaces.MultiBinary, st.sampled_from([3, (2, 2)])),
    st.just(spaces.MultiDiscrete([[2, 3], [4, 1]], np.int8, start=[[-1, 0], [5, 2]])),
)
SPACES = st.recursive(
    LEAVES,
    lambda inner: (
        st.builds(spaces.Tuple, st.lists(inner, min_size=1, max_size=3))
        | st.builds(spaces.Dict, st.dictionaries(st.sampled_from("zab"), inner, min_size=1))
    ),
    max_leaves=4,
)


@given(SPACES, st.integers(0, 99), st.sampled_from([0.1, 1, 1000]))
def test_any_row_decodes_to_a_member_of_the_space(space, seed, scale):
    codec, random = ActionCodec(space), np.random.default_rng(seed)
    choices = [random.integers(size) for size in codec.choices]
    row = np.float32([*choices, *random.normal(0, scale, len(codec.bounded))])
    assert space.contains(codec.decode(row[None])[0])


@given(SPACES, st.integers(0, 99))
def test_encoding_and_decoding_undo_each_other(space, seed):
    codec = ActionCodec(space)
    space.seed(seed)
    actions = [space.sample() for _ in range(3)]
    rows = codec.encode(actions)
    assert (np.abs(rows[:, len(codec.choices) :][:, np.array(codec.bounded, bool)]) <= 1).all()
    assert_allclose(codec.encode(codec.decode(rows)), rows, rtol=1e-5, atol=1e-6)
    for action, again in zip(actions, codec.decode(rows), strict=True):
        for path, _ in leaves(space, "action"):
            assert_allclose(np.float64(pick(again, path)), pick(action, path), 1e-5, 1e-6)


@pytest.mark.parametrize(
    "action", [(3, [0]), (-1, [0]), (0.5, [0]), (0, [1.01]), (0, [np.nan]), (0, [0, 0]), (0,), None]
)
def test_an_action_outside_the_space_has_no_row(action):
    codec = ActionCodec(spaces.Tuple([spaces.Discrete(3), spaces.Box(-1, 1, (1,))]))
    with pytest.raises(InputError, match=r"is outside|does not have the form"):
        codec.encode([action])


@given(SPACES)
def test_a_space_survives_json(space):
    restored = space_from_json(json.loads(json.dumps(space_to_json(space), allow_nan=False)))
    assert restored == space
    assert repr(restored) == repr(space)


def test_each_dimension_has_its_own_bounds():
    codec = ActionCodec(spaces.Box(np.float32([0, -1, -np.inf]), np.float32([10, 3, np.inf])))
    assert_allclose(codec.decode(np.float32([[0.5, -7, -7]])), [[7.5, -1, -7]])
    assert codec.bounded == (True, True, False)


def test_masks_may_be_flat_or_nested():
    space = spaces.Dict(a=spaces.MultiDiscrete([2, 3]), b=spaces.Box(0, 1), c=spaces.Discrete(2))
    codec, expected = ActionCodec(space), [0, 1, 1, 0, 0, 1, 1]
    assert_array_equal(codec.flatten_mask(np.array(expected)), expected)
    assert_array_equal(codec.flatten_mask({"a": ([0, 1], [1, 0, 0])}), expected)
    with pytest.raises(InputError, match="has 3 entries"):
        codec.flatten_mask([1, 1, 1])
    with pytest.raises(InputError, match="allows no action"):
        codec.flatten_mask({"c": [0, 0]})


@pytest.mark.parametrize("mask", [{"gears": [1, 0]}, ([1, 0], None), {"a": [1, 0, 1], "b": [0, 1]}])
def test_a_mask_of_the_wrong_form_is_refused(mask):
    with pytest.raises(InputError, match="The action mask has"):
        ActionCodec(spaces.Dict(a=spaces.Discrete(2), b=spaces.Discrete(3))).flatten_mask(mask)


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.uint64])
def test_the_limit_of_an_integer_type_is_no_bound(dtype):
    codec = ActionCodec(spaces.Box(0, np.iinfo(dtype).max, (1,), dtype))
    low, middle, high = codec.decode(np.float32([[-9], [2], [1e30]]))
    assert (codec.bounded, low[0], middle[0]) == ((False,), 0, 4)
    assert high[0] > 2e9


def test_a_space_that_coach_cannot_use_is_named():
    with pytest.raises(InputError, match="cannot use Text"):
        ActionCodec(spaces.Dict(say=spaces.Text(5)))


def seen(space, observations, base=GymVectorObservation, labels=(), **fields):
    env = base()
    vars(env).update(fields)
    preprocessor = Preprocessor(space, env, "bilinear", labels)
    batch = EnvironmentSpec(preprocessor.inputs, (), ()).blank_observations(2)
    preprocessor.start(observations[0], batch, 1)
    for observation in observations[1:]:
        preprocessor.advance(observation, batch, 1)
    assert not any(array[0].any() for array in batch.values())
    return [array[1] for array in batch.values()]


@given(SPACES, st.integers(1, 3), st.integers(1, 5))
def test_the_stack_is_the_latest_frames_oldest_first(space, stack, count):
    space.seed(0)
    observations = [space.sample() for _ in range(count)]
    kept = ([observations[0]] * stack + observations)[-stack:]
    frames = zip(*(seen(space, [each]) for each in kept), strict=True)
    stacked = seen(space, observations, observation_stack_size=stack)
    for found, part in zip(stacked, frames, strict=True):
        assert_array_equal(found, np.concatenate(part, axis=-1))


def test_discrete_parts_become_one_hot():
    space = spaces.Tuple([spaces.Discrete(3, start=5), spaces.MultiDiscrete([2, 2])])
    first, second = seen(space, [(6, np.array([1, 0]))])
    assert (first.tolist(), second.tolist()) == ([0, 1, 0], [0, 1, 1, 0])


@pytest.mark.parametrize("channels_first", [False, True])
def test_an_image_is_cropped_resized_and_made_grey(channels_first):
    image = np.full((210, 160, 3), 255, np.uint8)
    image[34:194] = (100, 200, 50)
    image = np.moveaxis(image, -1, 0) if channels_first else image
    space = spaces.Box(0, 255, image.shape, np.uint8)
    (frame,) = seen(space, [image], EnvironmentParameters, crop_observation=True)
    assert (frame.shape, frame.dtype) == ((60, 76, 4), np.uint8)
    assert (frame == round(0.2989 * 100 + 0.587 * 200 + 0.114 * 50)).all()


def test_labels_are_not_blended():
    labels = np.uint8(np.random.default_rng(0).choice([1, 14], (90, 90)))
    space = spaces.Dict(tags=spaces.Box(0, 255, (90, 90), np.uint8))
    (frame,) = seen(space, [{"tags": labels}], EnvironmentParameters, labels={"tags"})
    assert set(frame.flat) == {1, 14}


@pytest.mark.parametrize(
    ("space", "observation", "message"),
    [
        (spaces.Box(0, 1, (3,)), np.zeros(1), r"has the shape \(1,\)"),
        (spaces.Box(0, 1, (3,)), (np.zeros(3), {}), "is not an array of numbers"),
        (spaces.Box(0, 1, (3, 3)), np.zeros((3, 4)), r"has the shape \(3, 4\)"),
        (spaces.Discrete(3), -1, "is -1"),
        (spaces.Dict(a=spaces.Discrete(3)), {"b": 0}, "'a' is missing"),
    ],
)
def test_an_observation_outside_its_space_is_named(space, observation, message):
    with pytest.raises(InputError, match=message):
        seen(space, [observation])


def test_pixels_may_have_fractions_once_they_have_been_bright():
    space = spaces.Box(0, 255, (2, 2, 1), np.uint8)
    bright, dark = np.full((2, 2, 1), 127.5), np.full((2, 2, 1), 1.5)
    assert seen(space, [bright, dark], observation_stack_size=2)[0][0, 0].tolist() == [127, 1]
    with pytest.raises(InputError, match=r"has 1\.5, which is no uint8"):
        seen(space, [dark])
