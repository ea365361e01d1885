"""MLflow and Weights & Biases: the real libraries, offline, where there is only loopback."""

import importlib.util
import json
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import coach
from coach.console.console import Console
from coach.training.trackers import tracking
from coach.training.trackers.tracker import Tracker
from tests.cluster.machines import PATH, ROOT, UNSHARE, obstacle
from tests.toys import Counter, small_preset

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_without_learning")]


@pytest.fixture(scope="module")
def tracked(tmp_path_factory):
    """What `tracked_runs.py` found in the trackers, and its warnings."""
    for package in ("mlflow", "wandb"):
        if not importlib.util.find_spec(package):
            pytest.skip(f"{package} is not installed")
    if reason := obstacle():
        pytest.skip(reason)
    folder = tmp_path_factory.mktemp("tracked")
    variables = {
        "PATH": PATH,
        "HOME": str(folder),
        "PYTHONPATH": str(ROOT),
        "CUDA_VISIBLE_DEVICES": "-1",
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "WANDB_ERROR_REPORTING": "false",
        "WANDB_MODE": "offline",
    }
    script = 'ip link set lo up && exec "$0" -m tests.training.tracked_runs'
    command = [*UNSHARE, "sh", "-c", script, sys.executable]
    result = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return json.loads((folder / "result.json").read_text()) | {"warnings": result.stderr}


@pytest.mark.system
def test_mlflow_has_one_run_across_a_resume(tracked):
    (run,) = tracked["mlflow"]
    assert (run["name"], run["tags"]["group"], run["status"]) == ("runs/a", "runs", "FINISHED")
    assert (run["params"]["learning_rate"], run["params"]["num_env_steps"]) == ("0.01", "1000")
    assert run["tags"]["resumed.num_env_steps"] == "2000"
    metrics = run["metrics"]
    assert metrics["evaluation/return"] == [[1000, 5], [2000, 5]]
    assert metrics["evaluation/info/cost"] == [[1000, 2.5], [2000, 2.5]]
    assert {value for _, value in metrics["episode/info/_ per/_/kWh"]} == {3}
    assert {step for step, _ in metrics["learning/loss"]} == {1000, 2000}
    assert run["videos"] == ["videos/evaluation.gif", "videos/steps_000001000_return_5.gif"]


@pytest.mark.system
def test_wandb_has_one_run_across_a_resume(tracked):
    first, second = tracked["wandb"]
    assert first["id"] == second["id"]
    for part, steps, videos in ((first, 1000, 2), (second, 2000, 1)):
        assert (part["config"]["learning_rate"], part["config"]["num_env_steps"]) == (0.01, steps)
        (evaluation,) = [row for row in part["history"] if "evaluation/return" in row]
        assert (evaluation["env_steps"], evaluation["evaluation/info/cost"]) == (steps, 2.5)
        assert any(row.get("episode/return") == 5 for row in part["history"])
        assert part["videos"] == videos


@pytest.mark.system
def test_a_broken_store_loses_no_run(tracked):
    assert tracked["sabotaged"] == "steps"
    assert tracked["warnings"].count("MLflow is missing some of this run") == 1


@pytest.mark.parametrize("package", ["mlflow", "wandb"])
@pytest.mark.parametrize("command", ["-p CartPole_A2C", "compare CartPole_A2C CartPole_A3C"])
def test_a_missing_package_is_refused_with_its_install_command(cli, monkeypatch, package, command):
    monkeypatch.setitem(sys.modules, package, None)
    result = cli(*command.split(), "--steps", 10, "-cp", f"visualization.{package}=True")
    assert result.returncode == 2
    assert f'pip install ".[{package}]"' in result.stderr
    assert not list(Path().iterdir())


class Hanging(Tracker):
    package, title, address = "hanging", "Hanging", {"id": "1"}
    release = threading.Event()

    def __init__(self, run, address): ...

    def log_metrics(self, step, metrics):
        self.release.wait(60)

    def log_video(self, step, name, gif): ...

    def finish(self, stop_reason): ...


def test_a_tracker_that_hangs_does_not_hold_the_run_up(in_tmp, monkeypatch, capsys):
    monkeypatch.setattr(tracking, "SECONDS_TO_FINISH", 0.1)
    callback = tracking.Tracking(Hanging, Console())
    run = coach.train(
        small_preset(Counter, train=False, evaluate_every_x_steps=5), 20, callbacks=callback
    )
    Hanging.release.set()
    assert run.summary["env_steps"] == 20
    assert "it has not finished within 0.1 seconds" in capsys.readouterr().err


def test_a_tracker_that_cannot_start_ends_the_run_before_its_first_step(in_tmp):
    class Unreachable(Hanging):
        def __init__(self, run, address):
            raise ConnectionError("refused")

    callback = tracking.Tracking(Unreachable, Console())
    with pytest.raises(coach.RunError, match=r"could not start \(ConnectionError: refused\)"):
        coach.train(
            small_preset(Counter, train=False), 20, experiment_path="run", callbacks=callback
        )
    assert json.loads(Path("run/summary.json").read_text())["env_steps"] == 0
