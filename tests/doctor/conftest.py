import os

import pytest


@pytest.fixture
def driver(tmp_path, monkeypatch):
    """A stand-in for NVIDIA's tool. It reports no card, whatever this machine has."""
    tool = tmp_path / "bin/nvidia-smi"
    tool.parent.mkdir()
    tool.write_text("#!/bin/sh\nexit 9\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tool.parent}{os.pathsep}{os.environ['PATH']}")
    return tool
