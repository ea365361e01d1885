"""The scripts behind docs/scores.md still fit the source, and report what they are given."""

import importlib
import json
import re
from pathlib import Path

import pytest

import coach
from coach.catalog import shipped_presets

ROOT = Path(__file__).parents[2]


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module


@pytest.mark.slow
def test_every_bug_can_still_be_planted(script):
    bugs = script("planted_bugs").BUGS
    for bug in bugs:
        source = (ROOT / bug.file).read_text()
        compile(bug.planted_in(source), bug.file, "exec")
        assert set(bug.presets.split(",")) <= shipped_presets().keys()
    assert len(bugs) == 10


def test_only_presets_with_a_measured_return_are_called_benchmarked(script):
    tables = re.findall(r"(?:^\|.*\n)+", (ROOT / "docs/results.md").read_text(), re.MULTILINE)
    returns = "".join(table for table in tables if "Evaluation return" in table)
    measured = set(re.findall(r"^\| `(\w+)", returns, re.MULTILINE))
    measured |= script("scores").Scores(ROOT / "docs/scores.json").tries.keys()
    proofs = {name: getattr(cls, "_proof", None) for name, cls in shipped_presets().items()}
    assert {name for name in proofs if proofs[name] == "benchmarked"} <= measured
    assert [name for name in measured if not proofs[name]] == []


def test_the_page_shows_the_data_of_the_presets_as_they_are_shipped(script):
    """After a change to one of them, train its row again, or let `scores.py --report` mark it."""
    scores = script("scores")
    text = scores.section(scores.ROWS, scores.Scores(ROOT / "docs/scores.json"), scores.parse([]))
    assert text in (ROOT / "docs/scores.md").read_text()


def test_a_changed_preset_starts_a_new_try_and_no_final_run_is_lost(script, tmp_path):
    scores, file = script("scores"), tmp_path / "scores.json"
    row = next(row for row in scores.ROWS if row.preset == "Pendulum_SAC_Zoo")  # published: -157
    flags = scores.parse([])

    def page_after(seed, score, rate=0.001):
        preset, data = scores.preset_of(row, flags), scores.Scores(file)
        preset.learning_rate = rate
        data.begin(row, preset, again=False)
        data.add(row.preset, {"seed": seed, "seconds": 200, "return": score})
        return scores.section([row], scores.Scores(file), flags)

    assert "| -100 | -100 | the preset has changed since |" in page_after(1001, -100, rate=0.1)
    assert "| -150 | -150 | only 1 of 3 seeds |" in page_after(1001, -150)
    page_after(1003, -210)
    text = page_after(1002, -180)
    assert "| -180 | -150; -180; -210 | **14.6% short** | 0:03:20 |" in text
    assert "in 0 of 1 rows" in text
    assert [len(each["runs"]) for each in scores.Scores(file).of(row.preset)] == [1, 3]
    assert "| **under 0.1% short** |" in page_after(1004, -88.1)  # a mean of -157.025


@pytest.mark.slow
def test_a_score_is_of_the_last_weights_on_100_episodes_of_each_final_seed(script, in_tmp):
    Path("scores.md").write_text("<!-- scores -->\n<!-- scores -->\n")
    flags = ["CartPole_ClippedPPO_Zoo", "--docs", ".", "--cores", "1", "-cp", "num_env_steps=256"]
    script("scores").main(flags)
    (only,) = json.loads(Path("scores.json").read_text())["tries"]["CartPole_ClippedPPO_Zoo"]
    assert [run["seed"] for run in only["runs"]] == [1001, 1002, 1003, 1004, 1005]
    for folder in (folders := list(Path().glob("experiments/scores/*/*"))):
        ((_, last),) = coach.load_history(folder, "evaluations").iterrows()
        assert (last["env_steps"], last["episodes"]) == (256, 100)
        assert round(last["return"], 2) in [run["return"] for run in only["runs"]]
    assert len(folders) == 5


def test_a_final_run_takes_no_other_settings(script, monkeypatch):
    monkeypatch.chdir(ROOT)
    with pytest.raises(SystemExit):
        script("scores").parse(["--docs", "docs", "-cp", "restore_best_weights=True"])


def test_two_scripts_keep_each_others_runs_and_a_test_threshold_starts_no_try(script, tmp_path):
    scores, file = script("scores"), tmp_path / "scores.json"
    rows, opened = scores.ROWS[:2], [scores.Scores(file), scores.Scores(file)]
    for data in opened:
        for row in rows:
            data.begin(row, scores.preset_of(row, scores.parse([])), again=False)
    for seed in (1001, 1002):
        for row, data in zip(rows, opened, strict=True):
            preset = scores.preset_of(row, scores.parse([]))
            preset.test_min_return_threshold = seed
            data.begin(row, preset, again=False)
            data.add(row.preset, {"seed": seed})
    for row in rows:
        (only,) = scores.Scores(file).of(row.preset)
        assert only["runs"] == [{"seed": 1001}, {"seed": 1002}]


def test_pass_rates_go_between_their_marks_and_replace_only_their_own_rows(script, tmp_path):
    page, rates = script("page"), script("pass_rates")
    old = page.table(rates.QUICK, [["`O`", *"12345"], ["`P`", *"12345"]])
    (tmp_path / "scores.md").write_text(f"a\n<!-- rates -->\n{old}\n<!-- rates -->\nz\n")
    common = {"preset": "P", "threshold": 4, "budget": 9000, "unit": "steps"}
    tests = [common | {"used": used, "passed": used < 9000} for used in (1000, 2000, 9000)]
    rows = page.with_earlier("rates", rates.quick_rows(tests), tmp_path)
    page.publish("rates", page.table(rates.QUICK, rows), tmp_path)
    assert (tmp_path / "scores.md").read_text().splitlines()[4:] == [
        "| `O` | 1 | 2 | 3 | 4 | 5 |",
        "| `P` | 4 | 2 of 3 | 2,000 | 9,000 | 9,000 steps |",
        "<!-- rates -->",
        "z",
    ]


@pytest.mark.parametrize(
    ("name", "runs", "verdict", "cells"),
    [
        ("CartPole_PQN", [{"return": 500}, {"return": 490}], "met so far", "495 | 500; 490"),
        ("Maze_RND", [{"success": 1}] * 3 + [{"success": 0.5}] * 2, "missed\n", "80% | 100%"),
        ("Maze_PPO", [{"success": 0}] * 5, "met\n", "0% | 0%; 0%"),
        ("Pendulum_TQC", [{"return": None}], "a run failed", "- | failed"),
    ],
)
def test_a_row_is_held_against_its_target(script, tmp_path, capsys, name, runs, verdict, cells):
    published, scores = script("published"), script("scores")
    (tmp_path / "scores.md").write_text("<!-- published -->\n<!-- published -->\n")
    row = next(row for row in published.ROWS if row.preset == name)
    data = scores.Scores(tmp_path / "published.json")
    data.begin(row, scores.preset_of(row, scores.parse([])), again=False)
    for seed, run in zip(scores.FINAL_SEEDS, runs, strict=False):
        data.add(name, {"seed": seed, "seconds": 1} | run)

    status = published.main([name, "--report", "--docs", str(tmp_path)])

    assert status == (verdict != "met\n")
    assert f": {verdict}" in capsys.readouterr().out
    assert cells in (tmp_path / "scores.md").read_text()
