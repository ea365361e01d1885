"""What a run says as it begins, while it trains, and as it ends."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from coach.automatic.description import describe_choice
from coach.console.console import Console
from coach.console.formats import counted, duration, named_numbers, number, rate
from coach.console.heartbeat import PhaseStatus
from coach.parameters import Preset
from coach.parameters.environments import NO_SIMULATOR, has_environment
from coach.runs.counters import Budget, Counters
from coach.runs.episode_info import ELO, POLICY_RETURN, InfoValues, without_details
from coach.runs.metric import EvaluationMetric
from coach.training.checkpointer import TrainingState
from coach.training.stopwatch import Stopwatch
from coach.training.trainee import Trainee
from coach.visualization.visualizer import GIF

SUCCESS = "is_success"
_MOST_POLICIES_SHOWN = 4
_SECONDS_UNTIL_NAMED = 2.0
"""One update or step that takes longer is named in the progress, whose figures stand still."""


def say_start(
    console: Console, preset: Preset, agent: Trainee, seed: int, counters: Counters
) -> None:
    """Say what is about to be trained, and when it will stop if that is not evident."""
    if preset._is_automatic:
        console.say(describe_choice(preset))
    envs = f"{counted(agent.envs, 'environment')} in {counted(preset.num_threads, 'worker')}"
    if not has_environment(preset.env):
        envs = "no environment"
    console.say(f"{type(preset).__name__}: {agent.describe_networks()}, {envs}, seed {seed}.")
    budget = Budget(preset)
    if counters.steps and (limit := budget.exhausted(counters)):
        console.say(
            f"This run has used up its {limit}. To train on, give a larger --steps or --seconds."
        )
    if goal := describe_goal(preset):
        console.say(goal)
    if budget.is_endless and preset.stop_at_return is None:
        console.say(
            "No --steps or --seconds were given: training goes on until Ctrl-C, which saves."
        )


def describe_goal(preset: Preset) -> str | None:
    """What `stop_at_return` means, if the preset's metric is not the usual one."""
    metric = EvaluationMetric.parse(preset.evaluation_metric)
    if metric == EvaluationMetric() or preset.stop_at_return is None:
        return None
    return (
        f"Training stops once evaluation has {metric.goal(preset.stop_at_return)} (stop_at_return)."
    )


@contextmanager
def showing_training(
    console: Console,
    budget: Budget,
    state: TrainingState,
    stopwatch: Stopwatch,
    metric: EvaluationMetric,
) -> Iterator[None]:
    """Show the run's steps, return, speed and remaining time within this block."""
    counters = state.counters
    is_over = False

    def describe(_: float) -> PhaseStatus:
        parts = _figures(counters, state.latest_metrics, metric)
        share = None if budget.is_endless else budget.share_used(counters)
        if is_over:
            return PhaseStatus("  ".join(parts), 1.0 if share is None else share)
        if share:
            parts.append(f"{duration(counters.seconds * (1 - share) / share)} left")
        phase, seconds = stopwatch.phase, stopwatch.seconds_in_phase
        if phase and seconds >= _SECONDS_UNTIL_NAMED:
            parts.append(f"({phase} for {duration(seconds)})")
        return PhaseStatus("  ".join(parts), share)

    with console.training(budget), console.showing_progress(describe):
        try:
            yield
        finally:
            is_over = True


def _figures(counters: Counters, losses: dict[str, float], metric: EvaluationMetric) -> list[str]:
    """An offline agent has no training return, so its losses are shown instead."""
    figures = [f"{counters.steps:,} {counters.unit.plural}"]
    if counters.is_online:
        figures.append(f"return {number(counters.train_return)}")
        figures += info_figures(counters.train_info, metric)
    else:
        for name, label in (("loss", "loss"), ("held_out_loss", "held-out loss")):
            if name in losses:
                figures.append(f"{label} {number(losses[name])}")
    figures.append(rate(counters.steps_per_second, counters.unit.plural))
    return figures


def info_figures(info: InfoValues, metric: EvaluationMetric) -> list[str]:
    """The entries of `info` that a line of progress shows: the success rate, the metric, the
    rating in self-play, and where a game has several policies, their returns."""
    shown = [name for name in info if name.startswith(POLICY_RETURN)]
    if not 1 < len(shown) <= _MOST_POLICIES_SHOWN:
        shown = []
    wanted = [name for name in info if name in (SUCCESS, ELO) or metric.is_entry(name)]
    shown += [name for name in wanted if name not in shown]
    return [f"{name} {number(info[name])}" for name in shown]


def say_how_to_resume(
    console: Console, event: str, folder: Path, counters: Counters, saved_steps: int
) -> None:
    """Say whether a run that ended early was saved. `event` is `'Stopped'` or `'Interrupted'`."""
    if saved_steps == counters.steps:
        outcome = f"{event} and saved"
    else:
        last = f"{counters.unit.singular} {saved_steps:,}"
        outcome = f"{event} without saving. The last checkpoint is of {last}"
    console.parting_notice(f"{outcome}. To go on: coach --resume {shlex.quote(str(folder))}")


def say_end(
    console: Console,
    folder: Path,
    counters: Counters,
    summary: dict[str, Any],
    metric: EvaluationMetric,
) -> None:
    """Give the run's figures, and say where its GIF and its other files are."""
    if console.summary:
        work = f"{counters.updates:,} updates"
        returns = f"{number(summary['evaluation_return'])} in evaluation"
        if summary["simulator"] == NO_SIMULATOR:
            returns = f"{number(summary['evaluation_return'])}, estimated from held-out episodes"
        if counters.is_online:
            work = f"{counters.env_steps:,} steps and {work}"
            returns = f"{number(counters.train_return)} in training, {returns}"
        speed = rate(counters.steps_per_second, counters.unit.plural)
        console.say(f"{work} in {duration(counters.seconds)} ({speed}). Return: {returns}.")
        if info := summary["evaluation_info"]:
            console.say(f"Info in evaluation: {named_numbers(without_details(info, metric.name))}.")
    if (folder / GIF).is_file():
        console.say(f"Watch the agent: {folder / GIF}")
    console.say(f"Run folder: {folder}")
