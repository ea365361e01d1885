"""What each use of the command does. Each returns its exit status, and its result for --json."""

import dataclasses
import inspect
import tempfile
from argparse import Namespace
from typing import Any

from coach.catalog import find_preset, shipped_presets
from coach.cli import recording
from coach.cli.parsing import Result
from coach.cli.presets import chosen_preset, with_flags
from coach.errors import InputError
from coach.parameters import Preset
from coach.parameters.base import as_json
from coach.parameters.validation import validate
from coach.training.console import Console, number
from coach.training.folder import Destination, SavedRun
from coach.training.regression import Verdict, as_test, run_test
from coach.training.runs import evaluate_saved, run_preset
from coach.training.stopwatch import report

PROFILE_SECONDS = 20


def list_presets(flags: Namespace) -> Result:
    entries = [_entry(name, find_preset(cls)) for name, cls in shipped_presets().items()]
    if not flags.json:
        width = max(len(entry["name"]) for entry in entries)
        for entry in entries:
            print(f"{entry['name']:{width}}  {entry['description']}")
    return 0, entries


def _entry(name: str, preset: Preset) -> dict[str, Any]:
    return {
        "name": name,
        "description": inspect.cleandoc(type(preset).__doc__ or "").partition("\n")[0],
        "agent": preset.agent.type,
        "environment": preset.env.type,
        "level": preset.env.level,
        "test_tier": preset.test_tier if preset.test else None,
    }


def print_parameters(flags: Namespace) -> Result:
    preset = validate(chosen_preset(flags))
    if not flags.json:
        print(preset)
    return 0, as_json(preset)


def train(flags: Namespace) -> Result:
    saved = None if flags.resume is None else SavedRun(flags.resume)
    preset = chosen_preset(flags, saved)
    if not saved and recording.wants_keyboard(preset):
        return recording.play(flags)
    recording.refuse_play_flags(flags)
    where = saved or _destination(flags) or Destination.named(type(preset).__name__)
    run = run_preset(preset, where, Console(summary=not flags.no_summary))
    return 0, run.summary | {"path": str(run.path)}


def profile(flags: Namespace) -> Result:
    """Train without evaluating, and keep nothing."""
    preset = validate(chosen_preset(flags))
    if flags.steps is None and flags.seconds is None:
        preset.max_seconds = PROFILE_SECONDS
    preset.evaluation_episodes, preset.stop_at_return = 0, None
    with tempfile.TemporaryDirectory() as folder:
        summary = run_preset(preset, Destination.at(folder), Console(quiet=True)).summary
    unit = "steps" if summary["env_steps"] else "updates"
    print(
        f"{type(preset).__name__}: {summary['env_steps']:,} steps and {summary['updates']:,} "
        f"updates in {summary['seconds']:.1f} s, {summary['steps_per_second']:,.0f} {unit}/s."
    )
    print(report(summary["phase_seconds"], summary["env_steps"] or summary["updates"], unit))
    return 0, summary


def _destination(flags: Namespace) -> Destination | None:
    if flags.experiment_path is not None:
        return Destination.at(flags.experiment_path)
    return None if flags.experiment_name is None else Destination.named(flags.experiment_name)


def evaluate(flags: Namespace) -> Result:
    if flags.checkpoint_restore_dir is None:
        raise InputError("--evaluate needs the run: add -crd FOLDER.")
    saved = SavedRun(flags.checkpoint_restore_dir)
    preset = chosen_preset(flags, saved)
    result = evaluate_saved(preset, saved, flags.checkpoint or "latest", Console())
    print(
        f"Evaluation return: {number(result.mean)}, the mean of {len(result.returns)} episodes "
        f"from {number(min(result.returns))} to {number(max(result.returns))}."
    )
    return 0, {"evaluation_return": result.mean, "returns": result.returns}


def test(flags: Namespace) -> Result:
    presets = [find_preset(name) for name in flags.preset or shipped_presets()]
    if not flags.preset:
        tiers = ("quick", "long") if flags.tier == "all" else (flags.tier or "quick",)
        presets = [preset for preset in presets if preset.test and preset.test_tier in tiers]
    if flags.experiment_path and len(presets) > 1:
        raise InputError("-ep names one run folder, so choose one test with -p, or use -e.")
    tests = [as_test(with_flags(each, flags), flags.steps, flags.num_workers) for each in presets]

    verdicts = []
    for each in tests:
        verdicts.append(run_test(each, _destination(flags), Console(quiet=not flags.verbose)))
        _print_verdict(verdicts[-1])
    failed = sum(not verdict.passed for verdict in verdicts)
    print(f"{len(verdicts) - failed} passed, {failed} failed")
    return int(failed > 0), {"passed": not failed, "tests": list(map(dataclasses.asdict, verdicts))}


def _print_verdict(verdict: Verdict) -> None:
    steps = "-" if verdict.env_steps is None else f"{verdict.env_steps:,}"
    unit = "updates" if verdict.budget.endswith("updates") else "steps"
    print(
        f"{'PASS' if verdict.passed else 'FAIL'}  {verdict.preset}: return "
        f"{number(verdict.evaluation_return)} (threshold {number(verdict.threshold)}) after "
        f"{steps} {unit} (budget {verdict.budget}), {verdict.seconds:.0f} s",
        flush=True,
    )
    if verdict.cause:
        print(f"      {verdict.cause}")
    if verdict.run_folder:
        print(f"      Run folder: {verdict.run_folder}")
