import os
import subprocess
import sys
from pathlib import Path

import hypothesis
import pytest

ROOT = Path(__file__).parents[1]

# Tests run side by side, and tiny networks only lose by sharing out their work.
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
# The tests expect the CPU's devices and arithmetic, also on a machine with a GPU.
os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
# onnxruntime would report its use to its makers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# What a command prints must not depend on how long it takes.
os.environ["COACH_PROGRESS_SECONDS"] = "0"

hypothesis.settings.register_profile("quick", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--fail-on-skip", action="store_true", help="count a skipped test as failed")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--fail-on-skip") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(autouse=True)
def _no_carla_server(monkeypatch):
    monkeypatch.delenv("CARLA_ROOT", raising=False)


@pytest.fixture
def in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def cli(in_tmp, capfd):
    """Runs the command in this process, where TensorFlow is loaded already."""
    from coach.cli.main import main

    def run(*arguments):
        capfd.readouterr()
        status = main([str(argument) for argument in arguments])
        return subprocess.CompletedProcess(arguments, status, *capfd.readouterr())

    return run


@pytest.fixture
def python(in_tmp):
    """Starts a new interpreter, which can import the toy environments."""
    started = []

    def start(*arguments, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        environment = os.environ | {"PYTHONPATH": str(ROOT)}
        command = [sys.executable, *map(str, arguments)]
        started.append(subprocess.Popen(command, env=environment, **pipes | options))
        return started[-1]

    yield start
    for process in started:
        with process:  # closes the pipes and waits
            process.kill()
