"""Runs that are broken off, to be held against unbroken ones."""

import csv
import json

import coach
from coach.console.console import Console
from coach.runs.reader import SavedRun
from coach.training.run import run_preset


def resume(folder, preset=None, **fields):
    saved = SavedRun(folder)
    preset = preset or saved.preset()
    vars(preset).update(fields)
    return run_preset(preset, saved, Console())


def rows(path):
    with path.open() as file:
        lines = csv.DictReader(file) if path.suffix == ".csv" else map(json.loads, file)
        return [row | {"seconds": None} for row in lines]


def outcome(run):
    """All that must not depend on where a run was broken off."""
    keys = "weights_sha256", "env_steps", "updates", "train_return", "evaluation_return"
    logs = rows(run.path / "episodes.csv"), rows(run.path / "signals.jsonl")
    return {key: run.summary[key] for key in keys}, *logs


def unbroken_and_resumed(preset, steps, *stops):
    preset.schedule_steps = steps
    whole = coach.train(preset, steps)
    assert whole.summary["updates"] > 1
    run = coach.train(preset, stops[0])
    for stop in (*stops[1:], steps):
        run = resume(run.path, preset, num_env_steps=stop)
    return outcome(whole), outcome(run)
