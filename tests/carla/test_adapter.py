"""The adapter, through the real client, against a stand-in at an address."""

import os
import subprocess
import sys

import numpy as np
import psutil
import pytest
from gymnasium.utils.env_checker import check_env

from coach.environments.driving.simulator import DrivingSimulator
from coach.environments.driving.task import RUN_UP_STEPS
from coach.environments.town import TownEnv
from coach.errors import InputError, RunError
from tests.carla.remote import ROOT, eventually, parameters
from tests.carla.stand_in import COLOUR, TAG
from tests.driving.files import EIGHT, ini

pytestmark = pytest.mark.slow

EVERY_CAMERA = {"stereo": True, "depth": True, "semantic_segmentation": True}


def stamp(observation):
    """The steps that the car had moved when the stand-in took the picture."""
    return observation[0, 0, 0]


def test_a_step_sends_the_action_and_returns_that_frame(server, connect):
    env = connect(allow_braking=True, episode_max_time=300)
    assert stamp(env.reset(seed=0)[0]) == RUN_UP_STEPS
    assert server.report()["settings"][:3] == [True, False, [True, 0.1]]
    first, reward, *ends, info = env.step(np.array([-0.5, 0.25], np.float32))
    (car,) = server.actors("vehicle")
    assert car["control"] == [0, 0.25, 0.5]
    assert info["measurements"][0] == pytest.approx(3.6 * car["speed"])
    assert reward == pytest.approx(3.6 * car["speed"] - 1 - 2.5, abs=0.1)
    assert ends == [False, False]
    assert [env.step([0, 0])[3] for _ in range(2)] == [False, True]
    assert (stamp(first), *first[5, 5]) == (RUN_UP_STEPS + 1, *COLOUR)


def test_steering_left_crosses_the_oncoming_lane_then_the_verge_and_hits_the_fence(connect):
    env = connect()
    env.reset(seed=0)
    infos = [env.step([0.5, -1])[4] for _ in range(3)]
    while not infos[-1]["collision"] and len(infos) < 300:
        _, reward, terminated, _, info = env.step([1, 0])
        infos.append(info)
    otherlane, offroad = (
        np.array([info[key] for info in infos]) for key in ("otherlane", "offroad")
    )
    assert otherlane.max() == offroad.max() == 1
    assert otherlane.argmax() < offroad.argmax()
    assert terminated
    assert reward < -100
    assert not env.reset()[1]["collision"]


@pytest.mark.filterwarnings("ignore:.*not having a spec")
def test_with_every_camera_it_has_the_towns_spaces_and_passes_the_checker(server, connect):
    env = connect(**EVERY_CAMERA)
    town = TownEnv(parameters(**EVERY_CAMERA))
    assert list(env.observation_space.items()) == list(town.observation_space.items())
    assert env.action_space == town.action_space
    observation, info = env.reset(seed=0)
    assert info.keys() == town.reset()[1].keys()
    assert (observation["depth"] == 85).all()  # ten metres
    assert (observation["semantic_segmentation"] == TAG).all()
    mounts = [camera["transform"][0] for camera in server.actors("sensor.camera.rgb")]
    np.testing.assert_allclose(mounts, [[2, 0, 1.4], [2, -0.25, 1.4], [2, 0.25, 1.4]], atol=1e-6)
    check_env(env)


def test_the_settings_file_reaches_the_server(server, connect, tmp_path, capsys):
    config = ini(
        tmp_path,
        LevelSettings="MapName=Town02 WeatherId=6 PlayerVehicle=vehicle.audi.tt",
        Sensor="Sensors=a FOV=60 RotationPitch=-8 RotationYaw=5 PostProcessing=None",
    )
    connect(config=config, verbose=True).reset()
    report = server.report()
    car, _, camera = report["actors"]
    assert (report["map"], car["type"]) == ("Town02", "vehicle.audi.tt")
    assert report["weather"][1] == 100  # the rain
    assert camera["transform"][1] == [-8, 5, 0]
    assert camera["attributes"]["fov"] == "60.0"
    assert camera["attributes"]["enable_postprocess_effects"].lower() == "false"
    assert "loading Town02" in capsys.readouterr().err


def test_an_opendrive_level_is_sent_to_the_server(server, connect, tmp_path):
    (level := tmp_path / "mine.xodr").write_text(EIGHT.read_text().replace('"eight"', '"mine"'))
    connect(level=str(level)).reset()
    assert 'name="mine"' in server.report()["opendrive"]


def test_50_resets_leak_nothing_and_closing_restores_the_server(server, connect):
    before, env = server.report(), connect()
    env.reset(seed=0)
    files, starts = psutil.Process().num_fds(), set()
    for seed in range(50):
        assert stamp(env.reset(seed=seed)[0]) == RUN_UP_STEPS
        car, *sensors = server.actors()
        assert len(sensors) == 2
        starts.add(car["transform"][1][1])
    assert starts == {0, 90, 180, -90}  # every straight, and no bend
    assert eventually(lambda: psutil.Process().num_fds() <= files)
    env.close()
    after = server.report()
    assert (after["calls"]["spawn_actor"], after["calls"]["spawn_actor_with_parent"]) == (1, 2)
    assert after["calls"]["load_new_episode"] == after["calls"]["get_map_data"] == 1
    assert all(after[key] == before[key] for key in ("actors", "settings", "weather"))
    assert eventually(lambda: server.report()["subscriptions"] == 0)


def test_a_car_that_the_server_removed_is_spawned_again(server, connect):
    env = connect()
    env.reset(seed=0)
    server.call("destroy_actor", server.actors("vehicle")[0]["id"])
    assert stamp(env.reset(seed=0)[0]) == RUN_UP_STEPS
    assert len(server.actors()) == 3


def test_rewards_are_finite_past_an_8_cm_lane(connect):
    env = connect(level="town3")
    env.reset(seed=0)
    rewards = [env.step([0.5, 0])[1] for _ in range(33)]
    assert np.isfinite(rewards).all()
    assert (rewards[0], rewards[-1]) == (30, -6)  # on the lane, and beyond its end


def test_pedestrians_walk_and_can_be_hit(server, connect, tmp_path):
    env = connect(config=ini(tmp_path, LevelSettings="NumberOfPedestrians=2"))
    for seed in range(2):
        env.reset(seed=seed)
        before = server.actors("walker")
        assert not any(env.step([0, 0])[2] for _ in range(3))
        after = server.actors("walker")
        assert len(after) == len(server.actors("controller")) == 2
        assert [each["transform"] for each in before] != [each["transform"] for each in after]
        assert all(each["can_be_hit"] for each in after)
        (car,) = server.actors("vehicle")
        server.call("set_actor_target_velocity", car["id"], [0, 0, 0])
        server.call("set_actor_transform", car["id"], after[0]["transform"])
        assert any(env.step([0, 0])[2] for _ in range(10))
    env.close()
    assert server.actors() == []


def test_each_process_downloads_into_its_own_cache_and_needs_no_home(server, tmp_path):
    config = ini(tmp_path, LevelSettings="NumberOfPedestrians=1")
    code = f"""
import pathlib, tempfile
from coach.environments.carla import CarlaEnv
from tests.carla.remote import parameters

fields = parameters(servers=[{server.address!r}], config={config!r}, level={str(EIGHT)!r})
with CarlaEnv(fields) as env:
    env.reset()
    print(*pathlib.Path(tempfile.gettempdir()).glob("coach-carla-*/**/sidewalk.bin"))
"""
    variables = {"PATH": os.environ["PATH"], "TMPDIR": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, env=variables)
    assert b"sidewalk.bin" in printed
    assert not list(tmp_path.glob("coach-carla-*"))


def test_a_late_image_is_waited_for(server, connect):
    env = connect()
    env.reset(seed=0)
    server.misbehave(image_delay=0.1)
    assert [stamp(env.step([1, 0])[0]) - RUN_UP_STEPS for _ in range(3)] == [1, 2, 3]


@pytest.mark.parametrize("fault", [{"lose_images": 12}, {"refuse_spawns": 3}])
def test_a_reset_gets_over_lost_first_images_and_blocked_starts(fault, server, connect):
    server.misbehave(**fault)
    assert stamp(connect().reset(seed=0)[0]) == RUN_UP_STEPS


def test_an_image_that_never_comes_is_an_error_and_a_reset_connects_anew(server, connect, tmp_path):
    env = connect(config=ini(tmp_path, Server="ServerTimeOut=2500"))
    env.reset(seed=0)
    server.misbehave(lose_images=1)
    with pytest.raises(RunError, match=r"no image from the camera 'observation' in 2\.5 seconds"):
        env.step([1, 0])
    assert server.actors() == []
    assert stamp(env.reset()[0]) == RUN_UP_STEPS


def test_a_server_that_dies_is_an_error_and_never_the_town(server, connect, tmp_path):
    env = connect(config=ini(tmp_path, Server="ServerTimeOut=2500"))
    env.reset(seed=0)
    server.process.kill()
    server.process.wait()
    with pytest.raises(RunError, match=f"{server.address} failed: time-out"):
        env.step([1, 0])
    with pytest.raises(RunError, match="cannot be reached"):
        env.reset()


def test_another_version_is_refused_before_anything_is_asked_of_it(server, connect):
    server.misbehave(version="0.9.15")
    with pytest.raises(InputError, match=r"version 0\.9\.15, and the client is 0\.9\.16"):
        connect().reset()
    assert server.report()["calls"].keys() == {"misbehave", "version", "report"}


@pytest.mark.parametrize(
    ("version", "warns"), [("294096e", True), ("2940961-dirty", True), ("0.9.16-dirty", False)]
)
def test_a_server_built_from_source_is_driven(version, warns, server, connect, capsys):
    server.misbehave(version=version)
    assert stamp(connect().reset(seed=0)[0]) == RUN_UP_STEPS
    assert ("as a build from source does" in capsys.readouterr().err) == warns


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("MapName=Town7", "It has Town01, Town01_Opt"),
        ("PlayerVehicle=vehicle.audi.t", "Did you mean 'vehicle.audi.tt'"),
    ],
)
def test_what_the_server_lacks_is_named(entry, message, server, connect, tmp_path):
    with pytest.raises(InputError, match=message):
        connect(config=ini(tmp_path, LevelSettings=entry)).reset()
    assert server.report()["settings"][0] is False


@pytest.mark.parametrize(
    ("servers", "message"),
    [
        (["127.0.0.1:70000"], "no address"),
        (["tcp://127.0.0.1:1"], "no address"),
        (["2000"], "no address"),
        (["127.0.0.1", "127.0.0.1:2000"], "repeats an address"),
        (["127.0.0.1:1"], "has 1 address, but the run has more"),
    ],
)
def test_bad_addresses_are_refused_without_connecting(servers, message):
    with pytest.raises(InputError, match=message):
        DrivingSimulator(parameters(servers=servers)).make(1)


@pytest.mark.system
def test_other_cars_are_driven_by_the_traffic_manager(tmp_path):
    """The manager listens on every interface, so it runs where there is only loopback."""
    isolated = ["unshare", "--map-root-user", "--net"]
    if subprocess.run(" ".join([*isolated, "true"]), shell=True, capture_output=True).returncode:
        pytest.skip("needs a network namespace")
    config = ini(tmp_path, LevelSettings="NumberOfVehicles=2 NumberOfPedestrians=1")
    command = [*isolated, sys.executable, "-m", "tests.carla.in_traffic", config]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    assert "found room for" not in result.stderr
