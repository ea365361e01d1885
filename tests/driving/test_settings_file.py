import pickle
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coach.environments.driving import Settings
from coach.environments.driving.cameras import CameraKind, CameraSpec
from coach.environments.driving.settings_file import SHIPPED, Backend, read_settings_file
from coach.errors import InputError
from coach.parameters import Carla
from tests.driving.files import ini

PLAIN = "; Caf\xe9\n[CARLA/LevelSettings]\nNumberOfVehicles=3\nWeatherId=8\n"


@pytest.mark.parametrize("backend", [Backend.TOWN, Backend.RUNNING, Backend.LAUNCHED])
def test_the_shipped_file_is_found_from_anywhere_and_wholly_takes_effect(
    backend, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    read = Settings.read(None, backend)
    assert read.cameras == {"observation": CameraSpec(256, 360)}
    assert (read.config.vehicles, read.config.pedestrians) == (0, 0)
    assert capsys.readouterr().err == ""


def test_no_file_means_traffic():
    config = Settings.read(config="").config
    assert (config.vehicles, config.pedestrians) == (15, 30)


@pytest.mark.parametrize(
    "content",
    [
        PLAIN.encode("utf-8-sig"),
        PLAIN.encode("utf-16"),
        PLAIN.encode("cp1252"),
        PLAIN.replace("\n", "\r\n").encode(),
        PLAIN.replace("\n", "\r").encode(),
        PLAIN.lower().encode(),
        PLAIN.replace("=3", "=3,").encode(),
        PLAIN.replace("=3", ' = "3"  # three').replace("=8", ":\xa0ClearSunset; eight").encode(),
        (PLAIN * 2 + "PlayerVehicle=").encode(),
    ],
)
def test_files_as_people_save_them(content, tmp_path):
    (path := tmp_path / "saved.ini").write_bytes(content)
    config = read_settings_file(str(path), Backend.TOWN)
    assert (config.vehicles, config.weather, config.remarks) == (3, "ClearSunset", [])


def test_of_a_repeated_key_the_last_counts_and_that_is_said(tmp_path):
    config = read_settings_file(
        ini(tmp_path, LevelSettings="WeatherId=1 WeatherId=8"), Backend.TOWN
    )
    (remark,) = config.remarks
    assert config.weather == "ClearSunset"
    assert remark.endswith("line 2: WeatherId=1 has no effect: line 3 replaces it.")


def test_cameras_inherit_and_the_first_is_the_front_one(tmp_path):
    path = ini(
        tmp_path,
        Sensor="Sensors=Nose,Nose/Depth,Tail FOV=60",
        Sensor_Nose="ImageSizeX=64 PositionZ=2",
        Sensor_Nose_Depth="PostProcessing=Depth",
        Sensor_Tail="RotationYaw=180 PostProcessing=None",
    )
    assert Settings.read(config=path).cameras == {
        "observation": CameraSpec(256, 64, field_of_view=60, up=2),
        "Nose_Depth": CameraSpec(256, 64, CameraKind.DEPTH, field_of_view=60, up=2),
        "Tail": CameraSpec(256, 360, effects=False, field_of_view=60, yaw=180),
    }


def test_the_keys_of_carla_0_7_are_in_centimetres(tmp_path):
    path = ini(tmp_path, SceneCapture="Cameras=RGB", SceneCapture_RGB="CameraPositionZ=123")
    assert Settings.read(config=path).cameras["observation"].up == 1.23


def test_a_stereo_pair_straddles_the_front_camera_whichever_way_it_looks(tmp_path):
    path = ini(tmp_path, Sensor="Sensors=a RotationYaw=90")
    _, left, right = Settings.read(config=path, stereo=True).cameras.values()
    assert (left.ahead, left.right, right.ahead) == pytest.approx((2.25, 0, 1.75))


def test_the_file_prevails_over_a_default_and_a_changed_field_over_the_file(tmp_path, capsys):
    path = ini(tmp_path, LevelSettings="MapName=/Game/Carla/Maps/Town02")
    assert Settings.read(config=path).level == "town2"
    assert Settings.read(config=path, level="town2").level == "town2"
    assert capsys.readouterr().err == ""
    assert Settings.read(config=path, level="Town03").level == "town3"
    assert "has no effect, since env.level is 'town3'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("sections", "backend", "remark"),
    [
        ({"LevelSettings": "NumberOfVehicle=3"}, Backend.TOWN, "Did you mean 'NumberOfVehicles'"),
        ({"Server": "WeatherId=3"}, Backend.TOWN, "belongs in [CARLA/LevelSettings]"),
        ({"Levels": "Rain=3"}, Backend.TOWN, "section [CARLA/Levels] is unknown"),
        ({"Sensor_a": "FOV=60"}, Backend.TOWN, "not listed under Sensors"),
        ({"Server": "ServerTimeOut=500"}, Backend.TOWN, "no effect in the embedded town"),
        ({"Sensor": "Sensors=a RotationPitch=8"}, Backend.TOWN, "no effect in the embedded town"),
        ({"QualitySettings": "QualityLevel=Low"}, Backend.RUNNING, "unless Coach starts"),
        ({"Server": "SynchronousMode=false"}, Backend.LAUNCHED, "always steps synchronously"),
        (
            {"Sensor": "Sensors=a", "Sensor_a": "SensorType=LIDAR_RAY_CAST Channels=32"},
            Backend.LAUNCHED,
            "only cameras do",
        ),
    ],
)
def test_what_has_no_effect_is_reported_once(sections, backend, remark, tmp_path, capsys):
    parameters = Carla()
    parameters.config = ini(tmp_path, **sections)
    Settings.read(parameters, backend)
    Settings.read(pickle.loads(pickle.dumps(parameters)), backend)  # as a worker does
    (line,) = capsys.readouterr().err.splitlines()
    assert remark in line
    assert "settings.ini, line " in line


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"LevelSettings": "NumberOfVehicles=501"}, "line 2.*from 0 to 500"),
        ({"LevelSettings": "NumberOfVehicles=1.5"}, "whole number"),
        ({"LevelSettings": "WeatherId"}, "neither"),
        ({"LevelSettings": ""}, "sets nothing"),
        ({"LevelSettings": "a=" + "b" * 100_000}, "The most is 100,000"),
        ({"Sensor": "Sensors=a PositionZ=1,4"}, "decimal point"),
        ({"Sensor": "Sensors=a PositionZ=140"}, "centimetres by 100"),
        ({"Sensor": "Sensors=a PostProcessing=Dept"}, "Did you mean 'Depth'"),
        ({"Sensor": "Sensors=a,measurements"}, "another input's name"),
        ({"Sensor": "Sensors=a,depth"}, "Rename the camera"),
        ({"Sensor": "Sensors=" + ",".join("abcdefghijklmnopq")}, "The most is 16"),
    ],
)
def test_a_bad_file_is_refused(sections, message, tmp_path):
    with pytest.raises(InputError, match=message):
        Settings.read(config=ini(tmp_path, **sections), depth=True)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.integers(0, 1000),
    st.integers(0, 12),
    st.binary(max_size=6) | st.text("[]=/,.\n0e-").map(str.encode),
)
def test_a_damaged_file_is_read_or_refused(tmp_path_factory, start, length, damage):
    content, path = SHIPPED.read_bytes(), tmp_path_factory.getbasetemp() / "damaged.ini"
    path.write_bytes(content[:start] + damage + content[start + length :])
    with suppress(InputError):
        assert "observation" in Settings.read(config=path).cameras


def test_a_timeout_that_means_no_limit_is_capped(tmp_path):
    path = ini(tmp_path, Server="ServerTimeOut=10000000000")
    assert read_settings_file(path, Backend.RUNNING).timeout == 10**6
