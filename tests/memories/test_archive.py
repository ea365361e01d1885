import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from coach.env_spec import EnvironmentSpec, Input
from coach.memories.augmentation import augment
from coach.memories.fragments import Rollout
from coach.memories.rollout_archive import RolloutArchive

KEY = "observation/observation"


@given(st.lists(st.lists(st.integers(1, 5), min_size=1, max_size=3), min_size=1), st.integers(1, 4))
def test_stacks_come_back_whole_from_frames_stored_once(rollouts, stack):
    random = np.random.default_rng(0)
    archive = RolloutArchive(
        EnvironmentSpec({"observation": Input((2, 2, 3 * stack), "uint8", stack)}, (2,), ())
    )
    stacks = []
    for lengths in rollouts:
        start = len(stacks)
        for length in lengths:
            frames = random.integers(256, size=(length + stack - 1, 2, 2, 3), dtype=np.uint8)
            stacks += [np.concatenate(frames[at : at + stack], axis=-1) for at in range(length)]
        fields = {KEY: np.array(stacks[start:]), "row": np.arange(start, len(stacks))}
        archive.add(Rollout(fields, {}, np.array(lengths)), fields)

    rows = random.permutation(len(archive))
    assert_array_equal(archive[rows][KEY], np.array(stacks)[rows])
    assert_array_equal(archive[rows]["row"], rows)
    frames = len(stacks) + (stack - 1) * sum(map(len, rollouts))
    assert archive.nbytes <= 12 * frames + 16 * len(stacks)


def test_augmentation_leaves_a_third_alone_and_keeps_frames_aligned():
    images = np.full((900, 64, 64, 6), 255, np.uint8)
    augment(images, np.random.default_rng(0))
    changed = images != 255
    assert (changed == changed[..., :1]).all()
    shifted = changed[:, [0, -1], [0, -1], 0].any(axis=1)
    untouched = ~changed.any(axis=(1, 2, 3))
    assert 250 < shifted.sum() < 350
    assert 250 < untouched.sum() < 350
    areas = changed[~shifted & ~untouched, ..., 0].sum(axis=(1, 2))
    assert 10 * 10 <= areas.min() < areas.max() <= 29 * 29
