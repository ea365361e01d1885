"""Sharing trials among worker processes, and replacing a worker whose simulator fails."""

import functools
import time
from collections.abc import Callable, Sequence
from multiprocessing.connection import wait

from coach.benchmark.episodes import TrialSetup, play_trials
from coach.benchmark.report import RouteResult
from coach.console.output import print_to_stderr
from coach.errors import InputError, RunError
from coach.jobs.interface import JobOutcome, ReportProgress
from coach.jobs.job_process import JobProcess, end_all
from coach.jobs.scheduling import closing_if_busy
from coach.parameters import Preset
from coach.processes import SECONDS_TO_START, require_posix
from coach.processes.child import POLL_SECONDS

_SECONDS_BETWEEN_REPORTS = 1.0
_ONE_TENSORFLOW_THREAD = {"TF_NUM_INTRAOP_THREADS": "1", "TF_NUM_INTEROP_THREADS": "1"}
"""So that a network's sums, and with them the results, are the same for any number of workers."""


class TrialWorkers:
    """Plays all of a suite's trials. Worker `i` of `n` takes every `n`-th, from the `i`-th on.

    Args:
        preset: gives `worker_timeout_sec` and `max_worker_restarts`.
        results: receives each trial's result, under its index.
        warn: shows the user a warning.
    """

    def __init__(
        self,
        setup: TrialSetup,
        count: int,
        preset: Preset,
        results: dict[int, RouteResult],
        warn: Callable[[str], None],
    ) -> None:
        require_posix("Driving in worker processes", "drive a function with one worker")
        self._setup = setup
        self._count = count
        self._timeout = preset.worker_timeout_sec
        self._most_restarts = preset.max_worker_restarts
        self._results = results
        self._warn = warn
        self._processes: dict[int, JobProcess] = {}
        self._failures: dict[int, int] = {}
        """How often a worker has failed in a trial, by the trial's index."""
        self._lines_shown: set[str] = set()

    def run(self) -> None:
        """Return when every trial has a result."""
        with closing_if_busy(lambda: bool(self._processes), self._close) as interrupts:
            for worker in range(self._count):
                self._start(worker)
            while self._processes and not interrupts.received:
                wait([process.fileno() for process in self._processes.values()], POLL_SECONDS)
                for worker, process in list(self._processes.items()):
                    if outcome := process.poll(self._receive):
                        self._finish(worker, outcome)

    def _remaining(self, worker: int) -> list[int]:
        own = range(worker, len(self._setup.suite.trials), self._count)
        return [number for number in own if number not in self._results]

    def _start(self, worker: int) -> None:
        work = functools.partial(_work, self._setup, worker, self._remaining(worker), self._timeout)
        self._processes[worker] = JobProcess(None, _ONE_TENSORFLOW_THREAD)
        self._processes[worker].start(work, self._timeout + SECONDS_TO_START)

    def _receive(self, finished: dict[int, RouteResult]) -> bool:
        self._results.update(finished)
        return False

    def _finish(self, worker: int, outcome: JobOutcome) -> None:
        """End a worker's process. If it has failed, start another at the trial that it was in."""
        end_all([self._processes.pop(worker)])
        self._show(outcome.output)
        if isinstance(outcome.result, InputError):
            raise outcome.result
        remaining = self._remaining(worker)
        if not remaining:
            return
        number = remaining[0]
        trial = self._setup.suite.trials[number]
        cause = f"Worker {worker} failed on route {trial.route} of {trial.town}. {outcome.failure}"
        self._failures[number] = self._failures.get(number, 0) + 1
        if self._failures[number] > self._most_restarts:
            raise RunError(cause)
        self._warn(f"{cause}\nA new worker drives that route again.")
        self._start(worker)

    def _show(self, output: str) -> None:
        """Print what a worker has printed, unless another has printed the same."""
        lines = output.splitlines()
        for line in lines:
            if line not in self._lines_shown:
                print_to_stderr(line)
        self._lines_shown.update(lines)

    def _close(self) -> None:
        processes = list(self._processes.values())
        self._processes = {}
        end_all(processes)


def _work(
    setup: TrialSetup, worker: int, numbers: Sequence[int], timeout: float, report: ReportProgress
) -> InputError | None:
    """A worker's program. It reports each result, and returns an error that no restart can mend."""
    last_report = -_SECONDS_BETWEEN_REPORTS

    def show_life() -> None:
        nonlocal last_report
        if time.monotonic() - last_report >= _SECONDS_BETWEEN_REPORTS:
            report({}, timeout + _SECONDS_BETWEEN_REPORTS)
            last_report = time.monotonic()

    try:
        for number, result in play_trials(setup, worker, numbers, show_life):
            report({number: result}, timeout + SECONDS_TO_START)  # it may now load another town
    except InputError as error:
        return InputError(str(error))
    return None
