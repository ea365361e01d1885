"""The commands that train, profile and evaluate a single run."""

import tempfile
from argparse import Namespace

from coach.cli import playing
from coach.cli.parsing import CommandResult
from coach.cli.preset_flags import (
    chosen_preset,
    destination,
    keeping_command,
    warn_of_shadowed_arguments,
)
from coach.console.console import Console
from coach.console.formats import named_numbers, number
from coach.errors import InputError
from coach.inference.evaluate import evaluate_saved
from coach.parameters import Preset
from coach.parameters.validation import validate
from coach.runs.counters import step_unit_of
from coach.runs.episode_info import without_details
from coach.runs.folder import Destination
from coach.runs.metric import EvaluationMetric
from coach.runs.reader import SavedRun
from coach.training.run import run_preset
from coach.training.stopwatch import report

PROFILE_SECONDS = 20


def train(flags: Namespace) -> CommandResult:
    """Train a preset or resume a run. A preset for a human player starts keyboard play."""
    saved = None if flags.resume is None else SavedRun(flags.resume)
    preset = chosen_preset(flags, saved)
    if not saved and playing.wants_keyboard(preset):
        return playing.play(flags)
    playing.refuse_play_flags(flags)
    where = saved or destination(flags) or Destination.named(type(preset).__name__)
    console = Console(summary=not flags.no_summary, bar=_may_draw_bar(preset))
    if preset._is_automatic:
        console.say(f"To keep and edit Coach's choices: {keeping_command(flags)}")
    run = run_preset(preset, where, console)
    return 0, run.summary | {"path": str(run.path)}


def profile(flags: Namespace) -> CommandResult:
    """Train briefly in a temporary folder, and print the time spent in each phase."""
    preset = validate(chosen_preset(flags))
    if flags.steps is None and flags.seconds is None:
        preset.max_seconds = PROFILE_SECONDS
    preset.evaluation_episodes = 0
    preset.stop_at_return = None
    preset.visualization.mlflow = False
    preset.visualization.wandb = False
    with tempfile.TemporaryDirectory() as folder:
        summary = run_preset(preset, Destination.at(folder), Console(quiet=True)).summary
    unit = step_unit_of(preset)
    print(
        f"{type(preset).__name__}: {summary['env_steps']:,} steps and {summary['updates']:,} "
        f"updates in {summary['seconds']:.1f} s, "
        f"{summary['steps_per_second']:,.0f} {unit.plural}/s."
    )
    print(report(summary["phase_seconds"], summary[unit.column], unit.plural))
    return 0, summary


def evaluate(flags: Namespace) -> CommandResult:
    """Evaluate a checkpoint of the run that -crd names."""
    if flags.checkpoint_restore_dir is None:
        raise InputError("--evaluate needs the run: add -crd FOLDER.")
    saved = SavedRun(flags.checkpoint_restore_dir)
    preset = chosen_preset(flags, saved)
    warn_of_shadowed_arguments(flags, preset)
    console = Console(bar=_may_draw_bar(preset))
    result = evaluate_saved(preset, saved, flags.checkpoint or "latest", console)
    print(
        f"Evaluation return: {number(result.mean)}, the mean of {len(result.returns)} episodes "
        f"from {number(min(result.returns))} to {number(max(result.returns))}."
    )
    if result.info:
        metric = EvaluationMetric.parse(preset.evaluation_metric)
        print(f"Info in evaluation: {named_numbers(without_details(result.info, metric.name))}.")
    return 0, {
        "evaluation_return": result.mean,
        "returns": result.returns,
        "evaluation_info": result.info,
    }


def _may_draw_bar(preset: Preset) -> bool:
    """Whether to show a live progress bar, which in eager mode would hide a debugger's prompt."""
    return not preset.eager
