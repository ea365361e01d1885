"""What is checked before any server starts: the user, the GPUs, the flags and the package."""

import os
import sys

import pytest

from coach.environments.carla import CarlaEnv
from coach.environments.carla.gpu_assignment import GpuAssignment
from coach.environments.driving.simulator import DrivingSimulator
from coach.errors import InputError
from tests.carla.remote import parameters
from tests.driving.files import EIGHT, ini

pytestmark = pytest.mark.usefixtures("carla_root")


@pytest.mark.parametrize(
    ("cards", "visible", "chosen", "adapters"),
    [
        (0, "1", [], [None, None, None]),
        (1, None, [], [None, None, None]),
        (1, "-1", [], [None, None, None]),
        (1, None, [2], [2, 2, 2]),
        (2, None, [], [0, 1, 0]),
        (3, "2", [], [2, 2, 2]),
        (3, "GPU-uuid2,GPU-uuid0", [], [2, 0, 2]),
        (3, "", [1, 2], [1, 2, 1]),
    ],
)
def test_servers_take_their_gpus_in_turn(cards, visible, chosen, adapters, fake_gpus):
    fake_gpus([24] * cards, visible)
    assignment = GpuAssignment(chosen)
    assert [assignment.adapter(server) for server in range(3)] == adapters


@pytest.mark.parametrize("visible", ["", "-1"])
def test_hidden_gpus_are_not_taken(visible, fake_gpus):
    fake_gpus([24, 24], visible)
    with pytest.raises(InputError, match="hides every GPU"):
        DrivingSimulator(parameters()).require_locally(1)


@pytest.mark.parametrize(
    ("free_gigabytes", "fields", "fit"),
    [
        ([25], {}, 4),
        ([5], {}, 0),
        ([13, 13], {}, 4),
        ([25, 7], {}, 3),  # the fourth is the small card's second
        ([25, 7], {"server_gpus": [0, 0, 0, 0, 1]}, 5),
        ([13], {"server_gpus": [1, 2]}, 2),  # Vulkan's numbers for the only card
        ([25], {"server_gpu_memory_gb": 4}, 6),
    ],
)
def test_too_many_servers_are_refused_with_the_number_that_fit(
    free_gigabytes, fields, fit, fake_gpus
):
    fake_gpus(free_gigabytes)
    simulator = DrivingSimulator(parameters(**fields))
    simulator.require_locally(fit)
    with pytest.raises(InputError, match=f"needs 8 CARLA .* but {fit} would fit"):
        simulator.require_locally(8)


@pytest.mark.slow
def test_the_command_checks_memory_before_it_starts_a_worker(fake_gpus, cli):
    fake_gpus([13])
    result = cli("-p", "Carla_A3C", "-n", 8)
    assert result.returncode == 2
    assert "but 2 would fit" in result.stderr


def test_the_engine_is_not_started_as_root(tmp_path, monkeypatch):
    (tmp_path / "CarlaUE4" / "Binaries" / "Linux").mkdir(parents=True)
    (tmp_path / "CarlaUE4.sh").touch(0o755)
    monkeypatch.setenv("CARLA_ROOT", str(tmp_path))
    simulator = DrivingSimulator(parameters())
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    simulator.require_locally(1)
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    for start in (lambda: simulator.require_locally(1), simulator.make(0).reset):
        with pytest.raises(InputError, match=r"refuses to run as root\. Run Coach as an ordinary"):
            start()


def test_a_flag_that_coach_sets_is_refused():
    with pytest.raises(InputError, match=r"Use env\.server_gpus"):
        CarlaEnv(parameters(server_arguments=["-GraphicsAdapter=1"]))


def test_low_quality_gets_a_warning(tmp_path, capsys):
    DrivingSimulator(parameters(config=ini(tmp_path, QualitySettings="QualityLevel=Low")))
    assert "known to crash as they load a map" in capsys.readouterr().err


def test_without_the_package_the_extra_is_named(monkeypatch, tmp_path):
    (level := tmp_path / "unread.xodr").write_text(EIGHT.read_text())
    monkeypatch.setitem(sys.modules, "carla", None)
    with pytest.raises(InputError, match="A CARLA server needs the 'carla' extra"):
        DrivingSimulator(parameters())
    monkeypatch.delenv("CARLA_ROOT")
    with pytest.raises(InputError, match="An OpenDRIVE level needs the 'carla' extra"):
        DrivingSimulator(parameters(level=str(level)))
