"""Turning presets into regression tests, and judging their runs."""

import copy
import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from coach.console.formats import number
from coach.errors import InputError
from coach.jobs.training_job import RunJob, RunWatcher, prepare
from coach.parameters import Preset
from coach.parameters.validation import validate
from coach.regression.selection import NO_TEST
from coach.runs.counters import step_unit_of
from coach.runs.folder import Destination
from coach.training.builder import check_parts

DEFAULT_SEED = 0
MIN_EVALUATION_EPISODES = 10
MAX_SEEDS = 1000


@dataclass(frozen=True)
class Verdict:
    """The result of one preset's test with one seed. Its fields are the keys of `--json`."""

    preset: str
    seed: int
    passed: bool
    metric: str
    """What `threshold` and `score` are values of: the preset's `evaluation_metric`."""
    threshold: float
    score: float | None
    """The last evaluation's score. After a pass, that is the confirming evaluation."""
    evaluation_return: float | None
    """The same evaluation's return."""
    used: int
    budget: int
    unit: str
    """What `used` and `budget` count: steps, updates or episodes."""
    seconds: float
    cause: str | None
    """Why it failed, or None."""
    run_folder: str | None
    """The run's folder, which is kept only after a failure or if the user named it."""
    command: str | None
    """The command line that repeats this run."""


def as_test(preset: Preset, steps: int | None = None, workers: int | None = None) -> Preset:
    """Copy a preset so that it trains until it confirms its threshold or uses up its budget.

    Args:
        preset: a preset with a regression test.
        steps: replaces `test_max_env_steps`.
        workers: replaces `test_num_workers`.
    """
    test = validate(preset)
    name = type(test).__name__
    has_budget = test.test_max_env_steps or test.test_max_step_threshold != 1
    if not has_budget and not (test.test and test.test_min_return_threshold):
        raise InputError(f"{name} has no regression test. {NO_TEST}")
    test.test_max_env_steps = test.test_max_env_steps if steps is None else steps
    test.test_num_workers = workers or test.test_num_workers
    if test.test_max_env_steps:
        test.num_env_steps = test.test_max_env_steps
    elif not test.agent.collect_new_data:
        raise InputError(f"{name} plays no episodes: set test_max_env_steps.")
    else:
        test.num_episodes = test.test_max_step_threshold
        test.evaluate_every_x_episodes = max(1, test.num_episodes // 10)
    test.stop_at_return = test.test_min_return_threshold
    test.num_threads = test.test_num_workers
    test.seed = DEFAULT_SEED if test.seed is None else test.seed
    test.evaluation_episodes = max(test.evaluation_episodes, MIN_EVALUATION_EPISODES)
    test.visualization.dump_gifs = False
    has_processes = test.num_threads > 1 or check_parts(validate(test)).needs_process
    if has_processes and test.max_worker_restarts == Preset.max_worker_restarts:
        test.max_worker_restarts = 0  # a restart would hide a crash
    return validate(test)


def check_seeds(count: int) -> int:
    """Return `count` if it is a valid number of seeds, and raise `InputError` if not."""
    if not (isinstance(count, int) and 1 <= count <= MAX_SEEDS):
        raise InputError(f"The number of seeds is {count!r}, but must be from 1 to {MAX_SEEDS:,}.")
    return count


@dataclass(eq=False)
class RegressionJob(RunJob):
    """One seed of one preset's test."""

    command: str | None = None
    keep: bool = False
    """Keep the run folder even after a pass."""

    def usage(self) -> tuple[int, int, str]:
        """How much of the budget is used, the budget, and its unit."""
        if (budget := self.preset.test_max_env_steps) is None:
            return self.status.episodes, self.preset.test_max_step_threshold, "episodes"
        return self.status.steps, budget, step_unit_of(self.preset).plural

    def conclude(self) -> None:
        """Set `verdict` once the run has ended, and delete the folder of a pass."""
        cause = self.failure or self._shortfall()
        is_kept = bool(cause or self.keep) and self.folder.exists()
        if not is_kept:
            self._remove_folder()
        used, budget, unit = self.usage()
        score = self.status.latest_score
        mean_return = score if self.metric.is_return else self.summary.get("evaluation_return")
        self.verdict = Verdict(
            preset=self.label,
            seed=self.preset.seed or 0,
            passed=cause is None,
            metric=str(self.metric),
            threshold=self.preset.test_min_return_threshold,
            score=score,
            evaluation_return=mean_return,
            used=used,
            budget=budget,
            unit=unit,
            seconds=round(self.seconds, 2),
            cause=cause,
            run_folder=str(self.folder) if is_kept else None,
            command=self.command,
        )

    def _shortfall(self) -> str | None:
        """Why a run that ended normally has failed its test, or None if it has passed."""
        reason = self.summary["stop_reason"]
        if reason == "return":
            return None
        best_of = min if self.metric.lower_is_better else max
        best = best_of(self.status.scores, default=None)
        if best is None:
            return f"It used up its {reason}. No evaluation had {self.metric.name!r} in its info."
        was_reached = self.metric.reaches(best, self.preset.test_min_return_threshold)
        doubt = ", which fresh episodes did not confirm" if was_reached else ""
        return f"It used up its {reason}. Its best evaluation was {number(best)}{doubt}."

    def _remove_folder(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        with suppress(OSError):  # the folders that were made for it go too, once they are empty
            for folder in self.folder.parents[: len(self.where.path.parts)]:
                folder.rmdir()


def make_jobs(
    tests: dict[str, Preset],
    seeds: int,
    watcher: RunWatcher,
    destination: Destination | None = None,
    command: Callable[[str, int], str | None] = lambda name, seed: None,
) -> list[RegressionJob]:
    """Make a job for each seed of each test.

    Args:
        tests: presets from `as_test`, by name.
        seeds: how many seeds, counting up from each test's own.
        watcher: is told of the jobs' progress.
        destination: where the run folders go. Without it, only failures keep theirs.
        command: gives the command line that repeats the test of a name with a seed.
    """
    check_seeds(seeds)
    if destination and destination.exact and len(tests) * seeds > 1:
        raise InputError("-ep names one run folder, so choose one test with -p, or use -e.")
    class_names = [type(test).__name__ for test in tests.values()]
    jobs = []
    for name, test in tests.items():
        class_name = type(test).__name__
        label = class_name if class_names.count(class_name) == 1 else name
        for seeded in _with_seeds(test, seeds):
            where = destination or Destination.named(f"tests/{class_name}")
            repeat = command(name, seeded.seed or 0)
            keep = destination is not None
            jobs.append(RegressionJob(label, seeded, where, watcher, command=repeat, keep=keep))
    prepare(tests.values(), watcher)
    return jobs


def _with_seeds(test: Preset, count: int) -> Iterator[Preset]:
    for offset in range(count):
        seeded = copy.deepcopy(test)
        seeded.seed = (test.seed or 0) + offset
        yield seeded


def pass_counts(verdicts: Sequence[Verdict]) -> dict[str, tuple[int, int]]:
    """For each preset, how many seeds passed and how many ran."""
    ran = Counter(verdict.preset for verdict in verdicts)
    passed = Counter(verdict.preset for verdict in verdicts if verdict.passed)
    return {preset: (passed[preset], count) for preset, count in ran.items()}
