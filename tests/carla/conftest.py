import os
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
def fake_gpus(tmp_path, monkeypatch):
    """Puts an `nvidia-smi` on the path, whose cards have so many gigabytes free."""
    script = tmp_path / "bin" / "nvidia-smi"
    script.parent.mkdir()
    monkeypatch.setenv("PATH", str(script.parent), prepend=os.pathsep)

    def install(free_gigabytes, visible=None):
        lines = [
            f"echo {index}, GPU-uuid{index}, Card, {free * 10**9 // 2**20}"
            for index, free in enumerate(free_gigabytes)
        ]
        script.write_text("\n".join(["#!/bin/sh", *lines]))
        script.chmod(0o755)
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        if visible is not None:
            monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)

    return install


@pytest.fixture
def carla_root(monkeypatch, fake_gpus):
    monkeypatch.setenv("CARLA_ROOT", str(ROOT / "tests" / "carla"))
    monkeypatch.setenv("STAND_IN_PYTHON", sys.executable)
    fake_gpus([24] * 8, visible="4,6")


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
