import pytest

from coach.environments.driving import Settings
from coach.environments.driving.simulator import DrivingSimulator
from coach.errors import InputError
from coach.parameters import Carla, Doom
from coach.parameters.base import fields_read

pytestmark = pytest.mark.usefixtures("no_carla_root")


def carla(**fields):
    parameters = Carla()
    vars(parameters).update(fields)
    return parameters


def test_it_says_that_it_is_not_carla():
    simulator = DrivingSimulator(Carla())
    assert simulator.name == "embedded town"
    assert "not CARLA" in simulator.notice
    assert "\n" not in simulator.notice


def test_its_environments_follow_the_parameters():
    env = DrivingSimulator(carla(level="TOWN2", server_height=33, server_width=45)).make(0)
    assert env.reset(seed=0)[0].shape == (33, 45, 3)
    assert env.settings.level == "town2"


def test_fields_without_effect_stay_unread():
    parameters = Carla()
    DrivingSimulator(parameters).make(0).reset(seed=0)
    assert {"level", "allow_braking", "episode_max_time", "config"} <= fields_read(parameters)
    assert not {"verbose", "server_gpus", "continuous_to_bool_threshold"} & fields_read(parameters)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"level": "twon2"}, "Did you mean 'town2'"),
        ({"level": "Town05"}, "other maps need a server"),
        ({"level": "absent.xodr"}, "does not exist"),
        ({"config": "absent.ini"}, "does not exist"),
        ({"level": print}, "name of a town"),
        ({"server_height": 1}, "env.server_height"),
        ({"server_width": 90.5}, "env.server_width"),
        ({"episode_max_time": 0}, "env.episode_max_time"),
    ],
)
def test_bad_fields_are_refused_before_anything_starts(fields, message):
    with pytest.raises(InputError, match=message):
        DrivingSimulator(carla(**fields))


def test_parameters_of_another_simulator_are_refused():
    with pytest.raises(InputError, match="needs Carla parameters, not Doom"):
        DrivingSimulator(Doom())


def test_keywords_override_parameters_and_leave_them_alone():
    parameters = carla(level="town2", allow_braking=True)
    settings = Settings.read(parameters, level="town1")
    assert (settings.level, settings.allow_braking, parameters.level) == ("town1", True, "town2")
    with pytest.raises(InputError, match="Did you mean 'level'"):
        Settings.read(levle="town1")


def test_class_pictures_are_declared_as_labels():
    simulator = DrivingSimulator(carla(depth=True, semantic_segmentation=True))
    assert simulator.label_images == {"semantic_segmentation"}
    assert not simulator.needs_process
