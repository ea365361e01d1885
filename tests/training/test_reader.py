"""Reading run folders that are finished, live, killed or damaged."""

import json
import os
import time

import pytest

from coach import InputError
from coach.runs.counters import ENV_STEPS, UPDATES, Counters
from coach.runs.folder import CONFIG, EPISODES, SIGNALS, SUMMARY
from coach.runs.reader import LatestFigures, RunReader, find_runs

PRESET = {"learning_rate": 0.1, "agent": {"collect_new_data": True}, "env": {"arguments": {"a": 1}}}
HOUR = 3600


def write(folder, name, content, age=0):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    os.utime(folder / name, (time.time() - age,) * 2)


@pytest.fixture
def run(tmp_path):
    """A run that was killed two hours ago, in the middle of a line."""
    folder = tmp_path / "run"
    config = {"format_version": 1, "preset_name": "Mine", "preset": PRESET, "seeds": {"run": 7}}
    write(folder, CONFIG, config, age=2 * HOUR)
    write(folder, EPISODES, "env_steps,return,seconds\n10,1,0.5\n30,2,1.5\n50,9", age=2 * HOUR)
    return folder


def test_it_gives_the_settings_and_the_latest_figures(run):
    reader = RunReader(run)
    assert (reader.preset_name, reader.recorded_seed, reader.step_unit) == ("Mine", 7, ENV_STEPS)
    assert reader.settings == {
        "learning_rate": 0.1,
        "agent.collect_new_data": True,
        "env.arguments": {"a": 1},
    }
    with pytest.raises(InputError, match=r"it has no agent\.discount"):
        reader.setting("agent.discount")
    assert reader.latest == LatestFigures(30, 0, 1.5, train_return=1.5, evaluation_return=None)
    steps, returns = reader.points(EPISODES, "env_steps", "return")
    assert (steps.tolist(), returns.tolist()) == ([10, 30], [1, 2])


def test_it_follows_a_run_that_ends_and_is_resumed(run):
    reader = RunReader(run)
    assert (reader.state(), reader.state(is_locked=True)) == ("unfinished", "live")
    assert not reader.refresh()

    write(run, SUMMARY, {"stop_reason": "steps", "env_steps": 55}, age=HOUR)
    assert reader.refresh()
    assert (reader.state(), reader.latest.env_steps) == ("finished", 55)
    reader.require_finished()

    write(run, SIGNALS, '{"env_steps": 40, "updates": 4}\n', age=-HOUR)
    assert reader.refresh()
    assert (reader.state(), reader.latest.env_steps) == ("live", 40)


@pytest.mark.parametrize(
    ("summary", "state", "message"),
    [
        (None, "unfinished", "has not finished"),
        ({"stop_reason": "error"}, "failed", "its stop_reason is 'error'"),
        ({"stop_reason": "interrupted"}, "interrupted", "its stop_reason is 'interrupted'"),
        ("{", "unfinished", "is damaged"),
        ("[]", "unfinished", "is damaged"),
    ],
)
def test_a_run_that_did_not_finish_says_why(run, summary, state, message):
    if summary:
        write(run, SUMMARY, summary)
    reader = RunReader(run)
    assert reader.state() == state
    with pytest.raises(InputError, match=message):
        reader.require_finished()


@pytest.mark.parametrize(
    "config", ["", "[" * 100_000, "7", '{"preset": 7, "seeds": {"run": []}}'], ids=len
)
def test_without_a_sound_config_the_logs_say_what_is_counted(run, config):
    write(run, CONFIG, config)
    reader = RunReader(run)
    assert (reader.settings, reader.recorded_seed, reader.step_unit) == ({}, None, ENV_STEPS)
    (run / EPISODES).unlink()
    write(run, SIGNALS, '{"env_steps": 0, "updates": 50}\n')
    assert RunReader(run).step_unit == UPDATES


def test_a_link_that_leaves_the_root_is_not_followed(run, tmp_path):
    write(tmp_path, "outside.json", {"stop_reason": "steps"})
    (run / SUMMARY).symlink_to(tmp_path / "outside.json")
    assert RunReader(run, root=run.resolve()).summary == {}
    assert RunReader(run).summary == {"stop_reason": "steps"}


def test_runs_are_found_down_to_a_depth(run, tmp_path):
    write(tmp_path / "a/b", CONFIG, {})
    assert list(find_runs(tmp_path, depth=1)) == [run]
    assert sorted(find_runs(tmp_path, depth=2)) == [tmp_path / "a/b", run]


def test_counters_keep_their_stored_keys():
    counters = Counters(env_steps=3, updates=8, is_online=False)
    assert counters.to_json() == {
        "env_steps": 3,
        "episodes": 0,
        "updates": 8,
        "seconds": 0.0,
        "evaluations": 0,
        "restarts": 0,
        "best_return": None,
        "best_metric": "return",
        "recent_returns": [],
        "recent_infos": [],
        "info_names": [],
        "plays": False,
    }
    assert Counters.from_json(counters.to_json()) == counters
    assert counters.steps == 8
