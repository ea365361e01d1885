"""`examples/simulator_plugin`, installed as a user would install it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "simulator_plugin"

pytestmark = pytest.mark.slow  # it installs a package


def test_an_installed_package_adds_a_simulator_that_trains(tmp_path):
    source, site, run = tmp_path / "source", tmp_path / "site", tmp_path / "run"
    shutil.copytree(EXAMPLE, source)  # Building leaves files beside the source.
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *offline, "--target", site, source], check=True
    )

    flags = ["-p", "coach_catch:Catch_A3C", "--steps", "400", "-ep", run]
    subprocess.run(
        [sys.executable, "-m", "coach", *flags],
        env=os.environ | {"PYTHONPATH": str(site)},
        cwd=tmp_path,
        check=True,
    )

    summary = json.loads((run / "summary.json").read_text())
    assert (summary["simulator"], summary["env_steps"]) == ("Catch", 400)
    assert summary["updates"] > 0
