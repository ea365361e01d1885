import cmath
import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coach.environments.driving.cameras import CameraSpec
from coach.environments.driving.geometry import Pose
from coach.environments.town.camera import ColourCamera
from coach.environments.town.ground import ASPHALT, MARKING
from coach.environments.town.scenery import Panel, Scenery
from coach.environments.town.town import load_town
from coach.environments.town.weather import Weather

RED, BLUE = (255, 0, 0), (0, 0, 255)


def capture(lens, heading, scenery=None, size=(256, 360)):
    town = load_town("town1")
    camera = ColourCamera(CameraSpec(*size, ahead=0), Weather())
    return camera.capture(town.ground, scenery or town.scenery, Pose(lens, heading))


def test_the_ground_is_in_perspective_and_distinct_in_grey():
    # The focal length is 180 pixels. Row 163 is 35.5 below the horizon, where a metre is
    # 35.5 / 1.4 pixels wide. From the lane's centre, the kerb is 2 m to the right.
    picture = capture(40 + 98j, 1)
    road, line, sidewalk, grass = (
        picture[163, round(179.5 + right * 35.5 / 1.4)] for right in (0, 1.75, 4, 6.5)
    )
    assert tuple(road) == ASPHALT
    greys = np.array([road, line, sidewalk, grass]) @ [0.2989, 0.5870, 0.1140]
    assert min(abs(a - b) for a, b in itertools.combinations(greys, 2)) > 40


def test_the_centre_line_is_on_the_left():
    rows, columns = np.nonzero((capture(40 + 98j, 1)[150:] == MARKING).all(axis=-1))
    right = (columns - 179.5) * 1.4 / (rows + 150 - 127.5)
    assert np.median(right) == pytest.approx(-2, abs=0.05)


def test_a_near_wall_hides_a_far_one_and_has_its_true_size():
    near = Panel(50 + 100j, 50 + 97j, 0, 3.4, RED)
    far = Panel(55 + 104j, 55 + 92j, 0, 9, BLUE)
    picture = capture(40 + 98j, 1, Scenery([[near], [far]]))
    rows, columns = np.nonzero((picture[..., 0] > 240) & (picture[..., 1] < 20))
    # At 10 m a metre is 18 pixels: 2 m left, 1 m right, 2 m above the lens and 1.4 m below.
    assert [columns.min(), columns.max(), rows.min(), rows.max()] == pytest.approx(
        [179.5 - 36, 179.5 + 18, 127.5 - 36, 127.5 + 25.2], abs=1
    )


def test_a_wall_that_reaches_behind_the_lens_is_cut_there():
    alongside = Panel(30 + 100j, 50 + 100j, 0, 9, RED)
    red = capture(40 + 98j, 1, Scenery([[alongside]]))[127, :, 1] < 20
    assert np.flatnonzero(red)[[0, -1]] == pytest.approx([0, 179.5 - 36], abs=1)


@pytest.mark.filterwarnings("error")
@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.floats(-80, 400),
    st.floats(-80, 300),
    st.floats(-np.pi, np.pi),
    st.tuples(st.integers(2, 90), st.integers(2, 90)),
)
def test_any_pose_and_size_gives_a_picture(east, north, angle, size):
    picture = capture(complex(east, north), cmath.exp(1j * angle), size=size)
    assert (picture.shape, picture.dtype) == ((*size, 3), np.uint8)
