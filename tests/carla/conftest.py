import sys
from contextlib import ExitStack

import pytest

from coach.environments.carla import CarlaEnv
from tests.carla.remote import ROOT, parameters, stand_in


@pytest.fixture(autouse=True)
def only_stand_ins(monkeypatch):
    pytest.importorskip("carla")
    monkeypatch.delenv("CARLA_ROOT", raising=False)


@pytest.fixture
def carla_root(monkeypatch):
    monkeypatch.setenv("CARLA_ROOT", str(ROOT / "tests" / "carla"))
    monkeypatch.setenv("STAND_IN_PYTHON", sys.executable)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6")


@pytest.fixture
def server():
    with stand_in() as remote:
        yield remote


@pytest.fixture
def connect(server):
    """Makes environments on `server`, and closes them."""
    with ExitStack() as stack:
        yield lambda **fields: stack.enter_context(
            CarlaEnv(parameters(servers=[server.address], **fields), "rgb_array")
        )
