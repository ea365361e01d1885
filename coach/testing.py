"""A preset's regression test, for your own pytest or unittest suite."""

from contextlib import closing

from coach.catalog import PresetLike, find_preset
from coach.errors import InputError
from coach.jobs import LocalExecutor
from coach.jobs.training_job import RunWatcher
from coach.regression.reports import explain
from coach.regression.suite import as_test, check_seeds, make_jobs

__all__ = ["assert_learns"]


def assert_learns(preset: PresetLike, *, seeds: int = 1, min_passes: int | None = None) -> None:
    """Assert that a preset passes its regression test, as `coach --test -p PRESET` does.

    Each seed trains in a child process until it reaches `test_min_return_threshold`, or until it
    has used `test_max_env_steps`.

    Args:
        preset: a shipped preset's name, `file.py:Class`, a class or an instance.
        seeds: how many seeds to try, counting up from the preset's own seed or from 0.
        min_passes: how many of them must pass; by default all.

    Raises:
        AssertionError: with the cause and the run folder of each seed that failed.
        InputError: if the preset has no test, or is invalid.
    """
    __tracebackhide__ = True
    check_seeds(seeds)
    needed = seeds if min_passes is None else min_passes
    if not 1 <= needed <= seeds:
        raise InputError(f"min_passes is {needed}, but must be from 1 to seeds ({seeds}).")
    test = as_test(find_preset(preset))
    name = type(test).__name__
    runs = make_jobs({name: test}, seeds, RunWatcher())
    with closing(LocalExecutor()) as executor:
        executor.run(runs)
    failed = [run.verdict for run in runs if not run.verdict.passed]
    passed = seeds - len(failed)
    if passed < needed:
        headline = (
            f"{name} reached a {runs[0].metric.name} of {test.test_min_return_threshold:g} with "
            f"{passed} of {seeds} seeds, and needs {needed}."
        )
        causes = [f"Seed {verdict.seed}: {explain(verdict)}" for verdict in failed]
        raise AssertionError("\n\n".join([headline, *causes]))
