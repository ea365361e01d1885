"""`coach doctor RUN`: what spoiled a run, found from its folder."""

import os
from collections.abc import Iterator

from coach.console.console import number
from coach.demonstrations.progress import counted
from coach.doctor import signals
from coach.doctor.course import Course, ends, has_risen
from coach.doctor.findings import Finding, Note, Remark, Report, endless_episode
from coach.errors import InputError
from coach.runs.folder import PathLike

MOST_SIMULATING = 0.75
"""A share of the time."""
SLOW_STEP = 0.001
"""Seconds. For quicker steps, worker processes cost about as much as they save."""
_LONGEST_ERROR = 300


def examine_run(folder: PathLike) -> Report:
    """The run may still be going.

    Raises:
        InputError: if the folder holds no run.
    """
    try:
        course = Course(folder)
        report = Report(f"{course.name}, in {course.path}")
        for check in (
            _progress,
            _failure,
            _endless,
            signals.judge_kl,
            signals.judge_values,
            signals.judge_entropy,
            signals.judge_saturation,
            signals.judge_critic,
            _simulator,
        ):
            report.add(*check(course))
    except InputError:
        raise
    except (TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise InputError(
            f"The config.json or summary.json in {folder} is damaged ({type(error).__name__}: "
            f"{error})."
        ) from error
    return report


def _progress(course: Course) -> Iterator[Remark]:
    if course.steps:
        episodes = counted(len(course.returns), "logged episode")
        yield Note(f"{counted(course.steps, 'step')} and {episodes}.")
    if both := ends(course.returns):
        first, last = (number(each.mean()) for each in both)
        verdict = "" if has_risen(course.returns) else ": no clear rise"
        yield Note(
            f"The first {len(both[0])} episodes earned {first} on average, and the last {last}"
            f"{verdict}."
        )
    if course.goal is not None:
        reached = "has reached" if course.has_succeeded else "is short of"
        yield Note(f"The run {reached} its goal, a return of {number(course.goal)}.")
    if not course.summary:
        yield Note("There is no summary.json to read: the run is still going, or was killed.")
    if not course.signal("loss").size:
        yield Note("No update has been logged, so there are no signals to judge.")


def _failure(course: Course) -> Iterator[Remark]:
    if course.summary.get("stop_reason") != "error":
        return
    lines = str(course.summary.get("error", "")).strip().splitlines()
    cause = lines[-1][:_LONGEST_ERROR] if lines else "It did not record which."
    examine = "`coach doctor -p` with its preset looks for NaN and bad scales"
    if "no longer finite" in cause:
        field, fix = "learning_rate", f"Lower learning_rate. {examine}."
    else:
        field, fix = "env.level", f"{examine} in the environment that env.level names."
    yield Finding("failed-run", f"The run ended in an error. {cause}", field, fix)


def _endless(course: Course) -> Iterator[Remark]:
    each = course.steps // (course.setting("num_threads") * course.setting("env.envs_per_worker"))
    is_logged = course.setting("visualization.dump_csv")
    if is_logged and not course.returns.size and each >= course.setting("max_evaluation_steps"):
        yield endless_episode(each)


def _simulator(course: Course) -> Iterator[Remark]:
    phases = course.summary.get("phase_seconds") or {}
    if not course.steps or not (total := sum(phases.values())):
        return
    share, workers = phases.get("simulating", 0) / total, course.setting("num_threads")
    step = share * course.summary.get("seconds", 0) * workers / course.steps
    text = f"The simulator took {share:.0%} of the time, at {1e3 * step:.2g} ms a step."
    if share < MOST_SIMULATING or step < SLOW_STEP or workers >= (cores := max(_cores(), 2)):
        yield Note(text)
        return
    fix = f"Raise num_threads (-n) from {workers} to {cores}, to step environments side by side."
    yield Finding("slow-simulator", text, "num_threads", fix)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
