"""`coach doctor RUN`: finding faults in a run's logs and checkpoints."""

from collections.abc import Iterator

from coach import resources
from coach.console.formats import counted, number
from coach.doctor import metric_checks
from coach.doctor.checkpoint_checks import check_checkpoints
from coach.doctor.findings import Diagnosis, Fault, Note, Remark, about, endless_episode
from coach.doctor.return_levels import first_and_last, has_risen
from coach.doctor.run_history import PolicyHistory, RunHistory
from coach.errors import InputError
from coach.runs.folder import PathLike

MAX_SIMULATOR_SHARE = 0.75
"""The simulator is the bottleneck if it takes more than this share of the training time."""
SLOW_STEP_SECONDS = 0.001
"""For quicker steps, worker processes cost about as much as they save."""
_MAX_ERROR_LENGTH = 300


def examine_run(folder: PathLike) -> Diagnosis:
    """Run every check on a run folder. The run may still be going.

    Raises:
        InputError: if the folder holds no run.
    """
    try:
        history = RunHistory(folder)
        diagnosis = Diagnosis(f"{history.preset_name}, in {history.path}")
        for check in (
            _describe_progress,
            _check_failure,
            _check_episodes_end,
            check_checkpoints,
            _check_policies if history.is_game else _check_learning,
            _check_simulator_speed,
        ):
            diagnosis.add(*check(history))
    except InputError:
        raise
    except (TypeError, ValueError, LookupError, AttributeError, ArithmeticError) as error:
        raise InputError(
            f"The config.json, summary.json or checkpoint in {folder} is damaged "
            f"({type(error).__name__}: {error})."
        ) from error
    return diagnosis


def _check_learning(history: RunHistory) -> Iterator[Remark]:
    for check in (
        metric_checks.check_returns,
        metric_checks.check_kl,
        metric_checks.check_values,
        metric_checks.check_entropy,
        metric_checks.check_saturation,
        metric_checks.check_critic,
    ):
        yield from check(history)


def _check_policies(history: RunHistory) -> Iterator[Remark]:
    """Check each of a game's policies that learn, by its own returns and metrics."""
    for name, policy in history.policies.items():
        if policy["learns"]:
            own = PolicyHistory(history, name)
            for remark in (*_describe_policy(own), *_check_learning(own)):
                yield about(name, remark)


def _describe_policy(history: PolicyHistory) -> Iterator[Remark]:
    if history.is_always_zero and history.returns.size:
        yield Note(
            "Its return is always 0. Either it plays all sides of a zero-sum game, or it has found "
            "no reward. Only its other metrics are judged."
        )
        return
    yield from _describe_returns(history)
    if history.returns.size and not history.returns_show_progress:
        yield Note("Its opponents learn too, so its return is not judged.")


def _describe_progress(history: RunHistory) -> Iterator[Remark]:
    if history.steps:
        episodes = counted(len(history.returns), "logged episode")
        yield Note(f"{counted(history.steps, 'step')} and {episodes}.")
    if not history.is_game:
        yield from _describe_returns(history)
    if not history.summary:
        yield Note("There is no summary.json to read: the run is still going, or was killed.")
    if not history.has_updated:
        yield Note("No update has been logged, so there are no signals to judge.")


def _describe_returns(history: RunHistory) -> Iterator[Remark]:
    if ends := first_and_last(history.returns):
        first, last = ends
        verdict = "" if has_risen(history.returns) else ": no clear rise"
        yield Note(
            f"The first {len(first)} episodes earned {number(first.mean())} on average, and the "
            f"last {number(last.mean())}{verdict}."
        )
    if history.goal is not None:
        reached = "has reached" if history.has_succeeded else "is short of"
        yield Note(f"The run {reached} its goal, a return of {number(history.goal)}.")


def _check_failure(history: RunHistory) -> Iterator[Remark]:
    if history.summary.get("stop_reason") != "error":
        return
    lines = str(history.summary.get("error", "")).strip().splitlines()
    cause = lines[-1][:_MAX_ERROR_LENGTH] if lines else "It did not record which."
    examine = "`coach doctor -p` with its preset looks for NaN and bad scales"
    if "no longer finite" in cause:
        field = "learning_rate"
        fix = f"Lower learning_rate. {examine}."
    else:
        field = "env.level"
        fix = f"{examine} in the environment that env.level names."
    yield Fault("failed-run", f"The run ended in an error. {cause}", field, fix)


def _check_episodes_end(history: RunHistory) -> Iterator[Remark]:
    envs = history.setting("num_threads") * history.setting("env.envs_per_worker")
    steps_per_env = history.steps // envs
    if history.returns.size or not history.setting("visualization.dump_csv"):
        return
    if steps_per_env >= history.setting("max_evaluation_steps"):
        yield endless_episode(steps_per_env, is_game=history.is_game)


def _check_simulator_speed(history: RunHistory) -> Iterator[Remark]:
    phases = history.summary.get("phase_seconds") or {}
    total = sum(phases.values())
    if not history.steps or not total:
        return
    share = phases.get("simulating", 0) / total
    workers = history.setting("num_threads")
    step_seconds = share * history.summary.get("seconds", 0) * workers / history.steps
    cores = max(resources.usable_cores(), 2)
    text = f"The simulator took {share:.0%} of the time, at {1e3 * step_seconds:.2g} ms a step."
    if share < MAX_SIMULATOR_SHARE or step_seconds < SLOW_STEP_SECONDS or workers >= cores:
        yield Note(text)
        return
    fix = f"Raise num_threads (-n) from {workers} to {cores}, to step environments side by side."
    yield Fault("slow-simulator", text, "num_threads", fix)
