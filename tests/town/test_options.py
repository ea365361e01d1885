"""Further cameras, weather and traffic."""

import cmath

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st

from coach.environments.driving.cameras import CameraKind, CameraSpec, Tag, encode_depth
from coach.environments.driving.geometry import Pose
from coach.environments.driving.settings_file import WEATHERS
from coach.environments.town import TownEnv
from coach.environments.town.camera import make_camera
from coach.environments.town.car import Car
from coach.environments.town.scenery import Panel, Scenery
from coach.environments.town.town import load_town
from coach.environments.town.weather import Weather, find_weather
from coach.errors import InputError
from tests.driving.files import ini

TINY = {"server_height": 8, "server_width": 8}
EVERY_CAMERA = {"stereo": True, "depth": True, "semantic_segmentation": True}
EASTWARD = Pose(38 + 98j, 1)
"""Puts the front camera at 40 + 98j."""


def capture(sees, walls=None, car=EASTWARD, weather=None, **mount):
    town = load_town("town1")
    camera = make_camera(CameraSpec(256, 360, sees, **mount), weather or Weather())
    return camera.capture(town.ground, Scenery(walls) if walls else town.scenery, car)


def test_depth_is_logarithmic():
    assert encode_depth(np.array([0, 1, 10, 100, 1000, 1e9])).tolist() == [0, 0, 85, 170, 255, 255]


def test_depth_is_true_for_walls_the_ground_and_the_sky():
    facing = Panel(50 + 99j, 50 + 97j, 0, 3, (0, 0, 0))
    alongside = Panel(30 + 102j, 70 + 102j, 0, 3, (0, 0, 0))
    depth = capture(CameraKind.DEPTH, [[facing], [alongside]])
    # The focal length is 180 pixels. The wall alongside is 4 m left, and the road 1.4 m down.
    metres = np.array([10, 4 * 180 / 119.5, 4 * 180 / 59.5, 1.4 * 180 / 72.5, 1000])
    seen = depth[[120, 120, 120, 200, 0], [180, 60, 120, 300, 300]]
    np.testing.assert_array_equal(seen, encode_depth(metres))


def test_tags_name_what_the_colour_camera_kind():
    tags = capture(CameraKind.TAGS)
    across = [tags[163, round(179.5 + right * 35.5 / 1.4)] for right in (0, 1.75, 4, 6.5)]
    assert across == [Tag.ROAD, Tag.ROAD_LINE, Tag.SIDEWALK, Tag.TERRAIN]
    assert {Tag.BUILDING, Tag.VEGETATION, Tag.SKY} < set(tags.ravel().tolist())
    np.testing.assert_array_equal(tags == Tag.SKY, capture(CameraKind.DEPTH) == 255)


def test_a_camera_follows_its_mount():
    post = [[Panel(50 + 99j, 50 + 97j, 0, 3, (0, 0, 0), tag=Tag.POLE)]]

    def column(**mount):
        return np.nonzero(capture(CameraKind.TAGS, post, **mount) == Tag.POLE)[1].mean()

    assert column(right=-0.25) - column(right=0.25) == pytest.approx(0.5 * 180 / 10, abs=0.6)
    assert column(yaw=30) == pytest.approx(179.5 - 180 * np.tan(np.radians(30)), abs=4)


def test_every_weather_looks_different_from_a_clear_noon():
    pictures = {
        capture(CameraKind.COLOUR, weather=find_weather(name)).tobytes() for name in WEATHERS
    }
    assert len(pictures) == len(WEATHERS) - 1  # the default is a clear noon


@pytest.mark.filterwarnings("error")
@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.sampled_from(CameraKind),
    st.floats(-np.pi, np.pi),
    st.floats(1, 170),
    st.floats(0.1, 50),
    st.floats(-50, 50),
)
def test_any_camera_gives_a_member_of_its_space(sees, angle, field_of_view, up, right):
    mount = {"field_of_view": field_of_view, "up": up, "right": right}
    picture = capture(sees, car=Pose(40 + 98j, cmath.exp(1j * angle)), **mount)
    assert picture in CameraSpec(256, 360, sees).space


@pytest.mark.filterwarnings("ignore:.*not having a spec")
def test_with_every_option_it_passes_gymnasiums_checker():
    env = TownEnv(config="", **EVERY_CAMERA, **TINY)
    names = ["observation", "stereo_left", "stereo_right", "depth", "semantic_segmentation"]
    assert list(env.observation_space) == names
    check_env(env)


@pytest.mark.parametrize(("group", "tag"), [("vehicles", Tag.CAR), ("pedestrians", Tag.PEDESTRIAN)])
def test_traffic_is_seen_and_can_be_hit(group, tag, tmp_path):
    config = ini(tmp_path, LevelSettings=f"NumberOf{group}=1")
    env = TownEnv(config=config, semantic_segmentation=True, server_height=64, server_width=90)
    env.reset(seed=0)
    other = getattr(env.traffic, group)
    env.car = Car(other.positions[0] + 8 * other.headings[0], -other.headings[0], speed=5.0)
    assert tag in env.step([1, 0])[0]["semantic_segmentation"][:, 35:55]
    assert any(env.step([1, 0])[2] for _ in range(9))


@pytest.mark.slow
@settings(max_examples=3, deadline=None, derandomize=True)
@given(st.integers(0, 2**32))
def test_traffic_keeps_moving_in_its_lanes_and_hits_nobody(seed):
    env = TownEnv(level="town2", config="", **TINY)
    env.reset(seed=seed)
    cars, people, travelled = env.traffic.vehicles, env.traffic.pedestrians, 0
    for _ in range(250):
        before = cars.positions
        assert not env.step(env.autopilot())[2]
        travelled += abs(cars.positions - before)
        assert np.sort(abs(cars.positions[:, None] - cars.positions))[:, 1].min() > 2.5
        assert env.town.ground.from_road(cars.positions).max() < -0.9
        assert env.town.ground.from_road(people.positions).min() > 0.5
    assert np.median(travelled) > 80


def test_cars_queue_behind_a_parked_one(tmp_path):
    env = TownEnv(config=ini(tmp_path, LevelSettings="NumberOfVehicles=1"), **TINY)
    env.reset(seed=0)
    cars = env.traffic.vehicles
    env.car = Car(cars.positions[0] + 12 * cars.headings[0], cars.headings[0])
    assert not any(env.step([0, 0])[2] for _ in range(50))
    assert 4.4 < abs(cars.positions[0] - env.car.position) < 8


def test_a_seed_in_the_file_repeats_the_traffic(tmp_path):
    def people(seed, setting=""):
        env = TownEnv(
            config=ini(tmp_path, LevelSettings=f"NumberOfPedestrians=3 {setting}"), **TINY
        )
        env.reset(seed=seed)
        return env.traffic.pedestrians.positions.tolist()

    assert people(0) == people(0) != people(1)
    assert people(0, "SeedPedestrians=5") == people(1, "SeedPedestrians=5")


def test_more_cars_than_fit_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"room for \d+"):
        TownEnv(config=ini(tmp_path, LevelSettings="NumberOfVehicles=500"))
