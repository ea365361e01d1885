"""The task of routes on a scripted simulator: one straight lane east, with a light at 60 m."""

import gymnasium
import numpy as np
import pytest

from coach.environments.driving import Settings
from coach.environments.driving.birdview import CHANNELS
from coach.environments.driving.geometry import Pose
from coach.environments.driving.lanes import Lane, LaneGraph
from coach.environments.driving.routes_env import RoutesEnv
from coach.environments.driving.scoring import Infraction
from coach.environments.driving.world import (
    NOBODY,
    Actors,
    CarSpec,
    Collision,
    Level,
    Light,
    StopLines,
    WorldState,
)
from coach.errors import InputError
from tests.driving.files import ini

LEVEL = Level(
    LaneGraph([Lane(np.array([-20, 120 + 0j]), 4.0, ()), Lane(np.array([120, -20]) + 4j, 4.0, ())]),
    StopLines(np.array([60 + 0j]), np.array([1 + 0j])),
)
ROUTE = {"route": [(0, 0), (100, 0)]}
VAN = Collision(Infraction.VEHICLE, 7)


class Scripted:
    car = CarSpec(4.4, 1.8, 2.7, 0.5, 4.0, 8.0, 0.0)

    def load(self, level):
        return LEVEL

    def begin(self, start, conditions, vehicle_random, pedestrian_random):
        self.scene = WorldState(start, 0.0, NOBODY, NOBODY, np.array([Light.GREEN]))
        return self.scene

    def step(self, controls):
        self.controls = controls
        return self.scene

    def close(self):
        pass


def start(**fields):
    settings = Settings.read(task="routes", **{"inputs": ["speed"]} | fields)
    env = RoutesEnv(settings, Scripted(), "rgb_array")
    env.reset(seed=0, options=ROUTE)
    return env


def move(env, position, speed=5.0, light=Light.GREEN, heading=1 + 0j, **others):
    scene = WorldState(Pose(complex(position), heading), speed, NOBODY, NOBODY, np.array([light]))
    env.world.scene = scene._replace(**others)
    return env.step([0, 0])


def drive(env, positions, **scene):
    """The last step's results, with the sum of the rewards."""
    total = 0
    for position in positions:
        observation, reward, terminated, truncated, info = move(env, position, **scene)
        total += reward
        if terminated or truncated:
            break
    return observation, total, terminated, truncated, info


def someone(position, heading=1, speed=0.0, size=4.4 + 1.8j):
    return Actors(*(np.array([each]) for each in (position + 0j, heading + 0j, speed, size)))


@pytest.mark.parametrize(
    ("position", "speed", "reward"),
    [
        (2, 5, 0.2),
        (2 + 0.5j, 5, 0.2 * 0.75),
        (2 + 4j, 5, 0),  # oncoming
        (2, 30 / 3.6 + 2.23 / 2, 0.1),
        (2, 12, 0),
        (0, 0, 0),
        (-2, 5, 0),
    ],
)
def test_the_reward_pays_for_new_metres_on_the_lane_within_the_limit(position, speed, reward):
    assert move(start(), position, speed)[1] == pytest.approx(reward)


@pytest.mark.parametrize(
    ("speed", "scene", "cost"),
    [
        (8, {}, 0),
        (8, {"light": Light.RED}, 0.3),  # it has 5 m to stop in, which is enough for 5 m/s
        (4, {"light": Light.RED}, 0),
        (8, {"pedestrians": someone(55, size=0.5 + 0.5j)}, 0.8),
        (0, {"pedestrians": someone(55, size=0.5 + 0.5j)}, 0),
    ],
)
def test_danger_costs_for_the_speed_at_which_the_car_cannot_stop(speed, scene, cost):
    rewards = []
    for env in (start(), start(danger_cost=0.1)):
        drive(env, range(1, 52))
        rewards.append(move(env, 51.8, speed, **scene)[1])
    assert rewards[0] - rewards[1] == pytest.approx(cost)


def test_circling_pays_only_for_the_first_lap():
    env = start()
    lap = 1.5 - 1.5 * np.exp(2j * np.pi * np.arange(20) / 20)
    assert drive(env, lap)[1] > 0
    assert drive(env, lap)[1] == 0


def test_a_clean_drive_scores_100():
    _, total, terminated, truncated, info = drive(start(), range(1, 101))
    assert (terminated, truncated, info["ending"]) == (True, False, "arrived")
    assert (info["is_success"], info["route_completion"], info["driving_score"]) == (True, 100, 100)
    assert (total, info["seconds"]) == pytest.approx((9.9, 9.9))  # it arrives within 2 m


def test_the_info_has_the_pose_and_its_errors():
    info = move(start(), 3 - 0.5j, heading=np.exp(0.1j))[-1]
    wanted = {"x": 3, "y": -0.5, "heading": 0.1, "offset": -0.5, "heading_error": 0.1}
    wanted |= {"speed": 5, "progress": 3, "route_completion": 3, "route_metres": 100}
    assert {key: info[key] for key in wanted} == pytest.approx(wanted)
    assert "is_success" not in info


def test_the_leaderboards_example_is_scored_from_a_drive():
    """80% completed, a twentieth of that off the road, with a vehicle and a red light."""
    env = start(rules="leaderboard2")
    drive(env, range(1, 21))
    drive(env, np.arange(21, 25) - 4j)
    assert move(env, 25, collisions=[VAN])[1] == pytest.approx(0.1 - 1)
    drive(env, range(26, 81), light=Light.RED)
    *_, terminated, _, info = move(env, 80 + 31j)
    assert (terminated, info["ending"], info["offroad_events"]) == (True, "off_route", 2)
    assert (info["vehicle_collisions"], info["red_lights"], info["static_collisions"]) == (1, 1, 0)
    assert info["driving_score"] == pytest.approx(36.19, abs=0.005)


@pytest.mark.parametrize(
    ("rules", "after_a_collision", "after_a_red_light", "is_success"),
    [
        ("training", "collision", "red_light", False),
        ("nocrash", "collision", "arrived", True),
        ("corl2017", "arrived", "arrived", True),
        ("leaderboard1", "arrived", "arrived", False),
    ],
)
def test_the_rules_say_what_ends_a_route(rules, after_a_collision, after_a_red_light, is_success):
    info = drive(start(rules=rules), range(1, 101), collisions=[VAN])[-1]
    assert info["ending"] == after_a_collision
    info = drive(start(rules=rules), range(1, 101), light=Light.RED)[-1]
    assert (info["ending"], info["red_lights"]) == (after_a_red_light, 1)
    assert info["is_success"] == is_success


def test_a_red_light_counts_in_the_oncoming_lane_and_a_yellow_one_does_not():
    assert drive(start(), np.arange(1, 101) + 4j, light=Light.RED)[-1]["ending"] == "red_light"
    assert drive(start(), range(1, 101), light=Light.YELLOW)[-1]["is_success"]


@pytest.mark.parametrize(
    ("fields", "ending", "seconds"),
    [
        ({}, "blocked", 90),
        ({"rules": "corl2017"}, "timeout", 46),
        ({"rules": "leaderboard1"}, "timeout", 85),
        ({"rules": "leaderboard2"}, "blocked", 180),  # longer than the default episode_max_time
        ({"episode_max_time": 2000}, "timeout", 2),
    ],
)
def test_a_clock_truncates(fields, ending, seconds):
    _, total, terminated, truncated, info = drive(start(**fields), [0] * 2000, speed=0.0)
    assert (total, terminated, truncated, info["ending"]) == (0, False, True, ending)
    assert info["seconds"] == pytest.approx(seconds, abs=0.11)


def test_a_collision_counts_again_only_after_5_seconds_and_5_metres():
    env = start(rules="leaderboard2")
    assert drive(env, [1] * 60, collisions=[VAN])[-1]["vehicle_collisions"] == 1
    assert move(env, 6.5, collisions=[VAN])[-1]["vehicle_collisions"] == 2
    assert drive(env, [10, 14], collisions=[VAN])[-1]["vehicle_collisions"] == 2
    assert move(env, 14, collisions=[VAN._replace(actor=8)])[-1]["vehicle_collisions"] == 3


def test_a_negative_acceleration_brakes():
    env = start()
    env.step([-0.5, 0.25])
    assert env.world.controls == (0, 0.25, 0.5)


def test_the_birdview_puts_each_thing_in_its_channel_and_place():
    """Two pixels are a metre, and the car is between rows 47 and 48, and columns 31 and 32."""
    env = start(inputs=["birdview"])
    drive(env, range(1, 45))
    others = {
        "vehicles": someone(55 + 4j, -1, speed=5.0),
        "pedestrians": someone(40 - 6j, size=0.3 + 0.3j),
    }
    view = move(env, 45, light=Light.RED, **others)[0]["birdview"]
    layers = dict(zip(CHANNELS, view.transpose(2, 0, 1), strict=True))
    for name, row, column, value in [
        ("road", 31.5, 27.5, 255),
        ("route", 24.5, 31.5, 255),
        ("vehicles", 27.5, 23.5, 128 + 64),
        ("pedestrians", 57.5, 43.5, 128),
        ("lights", 17.5, 31.5, 255),
    ]:
        assert np.argwhere(layers[name] > 127).mean(axis=0) == pytest.approx((row, column), abs=1)
        assert layers[name].max() == value
    path = np.argwhere(layers["vehicles"] == 100)  # the oncoming car will have come 10 m
    assert path.max(axis=0) == pytest.approx((48.5, 24.5), abs=1)
    assert set(np.unique(layers["pedestrians"])) == {0, 128}  # one that stands has no path
    assert move(env, 45)[0]["birdview"][..., -1].max() == 80
    facing_north = move(env, 45, heading=1j)[0]["birdview"][..., 0]
    assert np.argwhere(facing_north > 127).mean(axis=0) == pytest.approx((43.5, 31.5), abs=1)
    assert env.render().shape == (256, 256, 3)


@pytest.mark.parametrize(
    ("position", "scene", "brakes"),
    [
        (50, {}, False),
        (50, {"light": Light.RED}, True),
        (50, {"light": Light.YELLOW}, True),
        (56, {"light": Light.YELLOW}, False),  # too late to stop
        (62, {"light": Light.RED}, False),
        (20, {"vehicles": someone(32)}, True),
        (20, {"vehicles": someone(32 + 4j, -1, 8.0)}, False),
        (20, {"vehicles": someone(14, 1, 8.0)}, False),
        (20, {"pedestrians": someone(30 - 3.5j, 1j, 1.4, 0.4 + 0.4j)}, True),
        (20, {"pedestrians": someone(30 - 3.5j, 1, 1.4, 0.4 + 0.4j)}, False),
    ],
)
def test_the_autopilot_brakes_for_what_is_in_its_way(position, scene, brakes):
    env = start()
    drive(env, range(position))
    move(env, position, speed=7.5, **scene)
    assert (env.autopilot()[0] < 0) == brakes


def test_each_episode_draws_from_the_lists_and_an_option_changes_only_its_own_draw():
    lists = {"levels": ["Town01", "town2"], "weathers": ["wetnoon", "ClearSunset"]}
    env = start(traffic=["empty", "dense"], **lists)

    def draw(seed, **options):
        env.reset(seed=seed, options=ROUTE | options)
        return env.level_name, *env.conditions

    levels, weathers, cars, _ = map(set, zip(*map(draw, range(12)), strict=True))
    assert (levels, weathers) == ({"town1", "town2"}, {"WetNoon", "ClearSunset"})
    assert cars == {0, 6}  # 20 for each of 0.28 km
    assert draw(3, traffic=(1, 2)) == (*draw(3)[:2], 1, 2)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"task": "route"}, "Did you mean 'routes'"),
        ({"task": "lane", "traffic": "dense"}, "env.traffic applies only to routes"),
        ({"inputs": []}, "env.inputs is empty"),
        ({"inputs": "camera"}, "env.inputs must be a list"),
        ({"inputs": ["birdsview"]}, "Did you mean 'birdview'"),
        ({"inputs": ["speed"], "depth": True}, "'depth' needs 'camera' in env.inputs"),
        ({"weathers": ["Snow"]}, "Each of env.weathers must be one of"),
        ({"levels": [3]}, "name of a town"),
        ({"rules": None}, "env.rules must be one of"),
        ({"birdview_pixels": 10**6}, "whole number from 8 to 512"),
        ({"birdview_metres": float("nan")}, "number from 8 to 500"),
    ],
)
def test_bad_fields_are_refused(fields, message):
    with pytest.raises(InputError, match=message):
        Settings.read(**{"task": "routes"} | fields)


def test_what_a_field_of_routes_replaces_is_reported(tmp_path, capsys):
    config = ini(tmp_path, LevelSettings="NumberOfVehicles=3 WeatherId=3")
    assert start(config=config).conditions == ("WetNoon", 3, 0)
    assert capsys.readouterr().err == ""
    start(config=config, level="town2", levels=["town1"], weathers=["ClearNoon"], traffic="empty")
    assert capsys.readouterr().err.count("Warning") == 3


def test_the_size_of_a_birdview_that_is_no_input_is_reported(capsys):
    start(birdview_pixels=32)
    assert "env.birdview_pixels has no effect" in capsys.readouterr().err


def test_a_camera_cannot_take_another_inputs_name(tmp_path):
    with pytest.raises(InputError, match="camera called 'speed'"):
        Settings.read(task="routes", config=ini(tmp_path, Sensor="Sensors=front,speed"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"wether": "WetNoon"}, "Did you mean 'weather'"),
        ({"route": "left"}, "one of straight, one_turn, navigation"),
        ({"route": [(0, 0)]}, "takes 2 to 10,000 points"),
        ({"route": [(0, 0), (1, float("inf"))]}, r"is \(x, y\) or \(x, y, heading\)"),
        ({"route": [(0, 0), "goal"]}, r"is \(x, y\) or \(x, y, heading\)"),
        ({"route": [(0, 0), (50, 0, 1.57)]}, "any lane that runs its way"),
        ({"route_seed": -1}, "whole number from 0"),
        ({"traffic": (1, 501)}, "each from 0 to 500"),
    ],
)
def test_bad_options_are_refused(options, message):
    env = start()
    with pytest.raises(InputError, match=message):
        env.reset(options=options)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step([0, 0])
