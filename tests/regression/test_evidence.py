"""The scripts behind docs/scores.md still fit the source, and report what they are given."""

import importlib
import re
from pathlib import Path

import pytest

from coach.catalog import shipped_presets

ROOT = Path(__file__).parents[2]


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module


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


def test_a_changed_preset_starts_a_new_try_and_no_final_run_is_lost(script, tmp_path):
    scores, file = script("scores"), tmp_path / "scores.json"
    row = next(row for row in scores.ROWS if row.preset == "Pendulum_SAC_Zoo")  # its target is -160
    preset = scores.preset_of(row, scores.parse([]))
    for rate, seed, score in ((0.1, 1001, -900), (0.2, 1002, -190), (0.2, 1001, -170)):
        preset.learning_rate, data = rate, scores.Scores(file)
        data.begin(row, preset, again=False)
        data.add(row.preset, {"seed": seed, "seconds": 9, "return": score})
    text = scores.section([row], scores.Scores(file))
    assert "| -180 | -170; -190 | **12.5% short** | 0:00:09 |" in text
    assert text.endswith("| `Pendulum_SAC_Zoo` | -900 |")


def test_two_scripts_keep_each_others_runs_and_a_test_threshold_starts_no_try(script, tmp_path):
    scores, file = script("scores"), tmp_path / "scores.json"
    rows, opened = scores.ROWS[:2], [scores.Scores(file), scores.Scores(file)]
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
