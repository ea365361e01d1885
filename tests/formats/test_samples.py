"""What each format version wrote still opens, acts and resumes.

The `make` scripts beside this file wrote the runs. In tools_v1, the first release wrote the sweep
(here without its trials' folders) and the trace, `coach drive --json` the driving report, and
`coach judge --json` the judgement.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import coach
from coach.demonstrations import layout
from coach.runs import checkpoints, folder
from coach.visualization.trace import read_trace
from tests.formats import make_game, make_kinds
from tests.formats.make import STEPS, answers

pytestmark = pytest.mark.slow
HERE = Path(__file__).parent
RUNS = sorted(path.parent for path in HERE.glob("v*/*/config.json"))


def name(path):
    return str(path.relative_to(HERE))


def test_the_newest_version_has_samples():
    newest = max(each.FORMAT_VERSION for each in (checkpoints, folder, layout))
    assert {path.name for path in (HERE / f"v{newest}").iterdir()} == {"ppo", "dqn", "dataset"}
    assert (HERE / f"kinds_v{newest}").is_dir()


@pytest.mark.parametrize("run", RUNS, ids=name)
def test_a_run_acts_as_it_did_and_resumes(run, cli):
    shutil.copytree(run, "run")
    expected = json.loads((run / "answers.json").read_text())
    assert answers("run") == answers("run", "best") == expected
    assert len(set(expected)) > 1

    result = cli("--resume", "run", "--steps", STEPS + 30, "--json")
    assert f"Resuming at step {STEPS}." in result.stderr
    assert not any(word in result.stderr for word in ("Warning", "new episodes", "empty"))
    before, after = json.loads((run / "summary.json").read_text()), json.loads(result.stdout)
    assert (after["env_steps"], after["updates"] > before["updates"]) == (STEPS + 30, True)
    assert Path("run/episodes.csv").read_text().startswith((run / "episodes.csv").read_text())


@pytest.mark.parametrize("dataset", sorted(HERE.glob("v*/dataset")), ids=name)
def test_a_dataset_is_learned_from_and_found_again_from_elsewhere(dataset, cli, monkeypatch):
    shutil.copytree(dataset, "shown")
    fields = "agent.load_memory_from_file_path='shown'; evaluation_episodes=0"
    first = cli("-p", "CartPole_BC", "--steps", 2, "-ep", "run", "-cp", fields)
    assert (first.returncode, "Reading 1 episode from shown" in first.stdout) == (0, True)
    monkeypatch.chdir("run")
    second = cli("--resume", ".", "--steps", 4, "--json")
    assert json.loads(second.stdout)["updates"] == 4
    assert not Path("shown").exists()


@pytest.mark.parametrize("version", range(1, folder.GAME_FORMAT_VERSION + 1))
@pytest.mark.parametrize("kind", ["game", "self_play"])
def test_a_games_run_plays_as_it_did_and_resumes(kind, version, cli):
    shutil.copytree(HERE / f"{kind}_v{version}", "run")
    expected = json.loads(Path("run/answers.json").read_text())
    assert_allclose(make_game.answers("run"), expected, atol=1e-5)

    result = cli("--resume", "run", "--steps", make_game.STEPS + 30, "--json")
    assert f"Resuming at step {make_game.STEPS}." in result.stderr
    assert not any(word in result.stderr for word in ("Warning", "new episodes"))
    assert json.loads(result.stdout)["env_steps"] == make_game.STEPS + 30


@pytest.mark.parametrize("kinds", sorted(HERE.glob("kinds_v*")), ids=name)
@pytest.mark.parametrize("kind", make_kinds.KINDS)
def test_a_run_with_further_state_acts_as_it_did_and_resumes(kind, kinds, cli):
    shutil.copytree(kinds, ".", dirs_exist_ok=True)
    expected = json.loads(Path(kind, "answers.json").read_text())
    policy = coach.load_policy(kind, agent=expected["agent"])
    assert policy.act_batch(expected["observations"]) == expected["actions"]
    assert len(set(expected["actions"])) > 1

    before = json.loads(Path(kind, "summary.json").read_text())
    result = cli("--resume", kind, "--steps", make_kinds.STEPS + 3, "--json")
    assert "Resuming at " in result.stderr
    assert not any(word in result.stderr for word in ("damaged", "new episodes", "empty"))
    after = json.loads(result.stdout)
    assert after["updates"] > before["updates"]
    assert before.get("estimates", {}).keys() <= after.get("estimates", {}).keys()


def test_a_sweep_of_the_first_release_resumes(cli):
    shutil.copytree(HERE / "tools_v1", ".", dirs_exist_ok=True)
    result = json.loads(cli("sweep", "--resume", "sweep", "--json").stdout)
    assert [trial["score"] for trial in result["trials"]] == [8, 41]
    assert "learning_rate = 0.00269" in Path(result["winner"]).read_text()


def test_a_trace_of_the_first_release_opens():
    trace = read_trace(HERE / "tools_v1/evaluation.trace")
    assert (trace["rewards"], len(trace["choices"][0]["taken"])) == ([1] * 67, 67)


def test_a_driving_report_has_the_fields_that_it_had():
    stored = json.loads((HERE / "tools_v1/driving_report.json").read_text())
    parts = {
        "total": coach.DrivingScores(**stored["total"]),
        "rows": [coach.DrivingScores(**row) for row in stored["rows"]],
        "episodes": [coach.RouteResult(**episode) for episode in stored["episodes"]],
    }
    fields = {key: value for key, value in stored.items() if key != "format_version"}
    assert stored.items() <= coach.DrivingReport(**fields | parts).to_json().items()


def test_a_judgement_has_the_fields_that_it_had():
    stored = json.loads((HERE / "tools_v1/judgement.json").read_text())
    fields = {
        key: coach.ReturnEstimate(**value) if isinstance(value, dict) else value
        for key, value in stored.items()
        if key != "format_version"
    }
    assert stored.items() <= coach.Judgement(**fields).to_json().items()


def test_sac_of_version_1_goes_on_as_that_version_did(cli):
    """There, one list held the state of all optimizers, and the temperature had none of its own."""
    shutil.copytree(HERE / "agents_v1/sac", "run")
    result = cli("--resume", "run", "--steps", 100)
    assert (result.returncode, result.stderr) == (0, "")
    with np.load(HERE / "agents_v1/sac_at_step_100.npz") as expected:
        found = checkpoints.Checkpoint.read(Path("run"), "latest").weights
        for weight, wanted in zip(found, expected.values(), strict=True):
            assert_allclose(weight, wanted, atol=2e-3)  # a fifth of one step of Adam
