"""The project as a whole: what it installs, and which way its imports point."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A folder with the unpacked wheel."""
    source, site = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("site")
    for name in ("coach", "presets", "environments"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.py", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        wheel.extractall(site)
    return site


def run_in(folder, *command):
    environment = os.environ | {"PYTHONPATH": str(folder)}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def test_the_wheel_adds_one_name_and_has_the_town(installed):
    assert [path.name for path in installed.iterdir() if not path.suffix] == ["coach"]
    script = (
        "import coach.presets, gymnasium; env = gymnasium.make('coach/Town-v0'); env.reset();"
        "print(coach.presets.__file__, coach.environments.__file__, sep='\\n')"
    )
    result = run_in(installed, sys.executable, "-c", script)
    assert [Path(file).parents[2] for file in result.stdout.splitlines()] == [installed] * 2
    assert (installed / "coach/environments/CarlaSettings.ini").exists()


def test_the_wheel_has_the_dashboards_page(installed):
    shipped, kept = (
        {file.name for file in top.glob("coach/dashboard/static/*")} for top in (installed, ROOT)
    )
    assert "index.html" in shipped and shipped == kept


def test_import_linter_catches_planted_violations(installed):
    violations = {
        "parameters": "numpy",
        "workers": "coach.backend",
        "networks": "coach.agents",
        "environments": "coach.workers",
        "training": "coach.presets",
    }
    for folder, forbidden in violations.items():
        (installed / "coach" / folder / "planted.py").write_text(f"import {forbidden}\n")
    linter = Path(sys.executable).with_name("lint-imports")
    result = run_in(installed, linter, "--no-cache", ROOT / "pyproject.toml")
    for folder in violations:
        (installed / "coach" / folder / "planted.py").unlink()
    assert result.returncode == 1
    for folder, forbidden in violations.items():
        assert f"coach.{folder}.planted -> {forbidden}" in result.stdout
