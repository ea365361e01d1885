"""`coach doctor RUN`: what spoiled a run, found from its folder."""

import os
from collections.abc import Iterator

from coach.console.formats import number
from coach.demonstrations.progress import counted
from coach.doctor import metric_checks
from coach.doctor.findings import Diagnosis, Fault, Note, Remark, endless_episode
from coach.doctor.run_history import RunHistory, ends, has_risen
from coach.errors import InputError
from coach.runs.folder import PathLike

MOST_SIMULATING = 0.75
"""A share of the time."""
SLOW_STEP = 0.001
"""Seconds. For quicker steps, worker processes cost about as much as they save."""
_LONGEST_ERROR = 300


def examine_run(folder: PathLike) -> Diagnosis:
    """The run may still be going.

    Raises:
        InputError: if the folder holds no run.
    """
    try:
        history = RunHistory(folder)
        report = Diagnosis(f"{history.name}, in {history.path}")
        for check in (
            _progress,
            _failure,
            _endless,
            metric_checks.judge_kl,
            metric_checks.judge_values,
            metric_checks.judge_entropy,
            metric_checks.judge_saturation,
            metric_checks.judge_critic,
            _simulator,
        ):
            report.add(*check(history))
    except InputError:
        raise
    except (TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise InputError(
            f"The config.json or summary.json in {folder} is damaged ({type(error).__name__}: "
            f"{error})."
        ) from error
    return report


def _progress(history: RunHistory) -> Iterator[Remark]:
    if history.steps:
        episodes = counted(len(history.returns), "logged episode")
        yield Note(f"{counted(history.steps, 'step')} and {episodes}.")
    if both := ends(history.returns):
        first, last = (number(each.mean()) for each in both)
        verdict = "" if has_risen(history.returns) else ": no clear rise"
        yield Note(
            f"The first {len(both[0])} episodes earned {first} on average, and the last {last}"
            f"{verdict}."
        )
    if history.goal is not None:
        reached = "has reached" if history.has_succeeded else "is short of"
        yield Note(f"The run {reached} its goal, a return of {number(history.goal)}.")
    if not history.summary:
        yield Note("There is no summary.json to read: the run is still going, or was killed.")
    if not history.signal("loss").size:
        yield Note("No update has been logged, so there are no signals to judge.")


def _failure(history: RunHistory) -> Iterator[Remark]:
    if history.summary.get("stop_reason") != "error":
        return
    lines = str(history.summary.get("error", "")).strip().splitlines()
    cause = lines[-1][:_LONGEST_ERROR] if lines else "It did not record which."
    examine = "`coach doctor -p` with its preset looks for NaN and bad scales"
    if "no longer finite" in cause:
        field, fix = "learning_rate", f"Lower learning_rate. {examine}."
    else:
        field, fix = "env.level", f"{examine} in the environment that env.level names."
    yield Fault("failed-run", f"The run ended in an error. {cause}", field, fix)


def _endless(history: RunHistory) -> Iterator[Remark]:
    each = history.steps // (
        history.setting("num_threads") * history.setting("env.envs_per_worker")
    )
    is_logged = history.setting("visualization.dump_csv")
    if is_logged and not history.returns.size and each >= history.setting("max_evaluation_steps"):
        yield endless_episode(each)


def _simulator(history: RunHistory) -> Iterator[Remark]:
    phases = history.summary.get("phase_seconds") or {}
    if not history.steps or not (total := sum(phases.values())):
        return
    share, workers = phases.get("simulating", 0) / total, history.setting("num_threads")
    step = share * history.summary.get("seconds", 0) * workers / history.steps
    text = f"The simulator took {share:.0%} of the time, at {1e3 * step:.2g} ms a step."
    if share < MOST_SIMULATING or step < SLOW_STEP or workers >= (cores := max(_cores(), 2)):
        yield Note(text)
        return
    fix = f"Raise num_threads (-n) from {workers} to {cores}, to step environments side by side."
    yield Fault("slow-simulator", text, "num_threads", fix)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
