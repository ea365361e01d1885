"""What `make run` does, with a stand-in for the command that it calls."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
def test_it_trains_the_small_preset_in_the_town_and_names_what_to_do_next(tmp_path):
    (tmp_path / "coach").write_text('#!/bin/sh\necho "${CARLA_ROOT-town}" "$@"')
    (tmp_path / "coach").chmod(0o755)
    command = ["make", "--no-print-directory", "--old-file=.venv/.core", f"BIN={tmp_path}", "run"]
    variables = {"PATH": os.environ["PATH"], "CARLA_ROOT": str(tmp_path)}
    printed = subprocess.check_output(command, cwd=ROOT, env=variables, text=True)
    called, full_size = printed.splitlines()
    assert called.split() == ["town", "-p", "Carla_A3C_Small", "-n", "8"]  # which names its GIF
    assert full_size.endswith("coach -p Carla_A3C -n 8")
