import pytest

from coach import InputError
from coach.catalog import find_preset
from coach.demonstrations import record
from coach.demonstrations.ensure import ensure_dataset

pytestmark = pytest.mark.slow


def test_a_server_can_be_recorded_but_has_no_autopilot(server, in_tmp):
    preset = find_preset("Carla_BC")
    preset.env.servers = [server.address]
    with pytest.raises(InputError, match=r"This CARLA environment has no autopilot.*--play"):
        ensure_dataset(preset, print)
    assert record(preset, "set", lambda observation: [1, 0], steps=3).lengths == [3]
    assert server.report()["actors"] == []
