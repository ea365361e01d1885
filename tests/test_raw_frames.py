import numpy as np
import pytest
from gymnasium import spaces

from coach.raw_frames import raw_frames


@pytest.mark.parametrize(
    "space",
    [
        spaces.Box(-1, 1, (2, 3)),
        spaces.Discrete(4, start=-1),
        spaces.MultiBinary((2, 2)),
        spaces.MultiDiscrete([[2, 3], [4, 1]], start=[[0, 5], [-2, 1]]),
    ],
)
def test_it_undoes_flattening(space):
    space.seed(0)
    members = np.array([space.sample() for _ in range(8)])
    frames = np.float32([spaces.flatten(space, member) for member in members])
    np.testing.assert_array_equal(raw_frames(frames, space), members, strict=True)
