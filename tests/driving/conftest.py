import pytest


@pytest.fixture
def no_carla_root(monkeypatch):
    monkeypatch.delenv("CARLA_ROOT", raising=False)
