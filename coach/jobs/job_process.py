"""A process that does one job after another, as its parent sees it. `serve` is the other side."""

import os
import pickle
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

import psutil

from coach.gpus import NO_GPUS
from coach.jobs.interface import JobOutcome, Work
from coach.processes import (
    SECONDS_TO_CLOSE,
    SECONDS_TO_START,
    ChildDiedError,
    ChildHungError,
    ChildProcess,
)
from coach.processes.child import ONE_THREAD
from coach.processes.parent import SECONDS_TO_SAVE
from coach.processes.pickling import pickle_naming_files

BYTES_FOR_A_PROCESS = 1.5e9
"""Room for TensorFlow and a small run. Runs leave graphs behind, so a larger one is replaced."""
MAX_OUTPUT_BYTES = 2**20
_STACK_LINES = 4


class JobProcess(ChildProcess):
    """Runs work, passes its reports on, and explains a crash or a hang.

    Args:
        kind: the `Job.kind` of the jobs that it serves.
        variables: environment variables to set.
    """

    def __init__(self, kind: Hashable, variables: Mapping[str, str]) -> None:
        self.kind = kind
        self.variables = variables
        self.is_busy = False
        self._output = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - `kill` closes it
        variables = {**ONE_THREAD, "PYTHONUNBUFFERED": "1", **variables}
        super().__init__("coach.jobs.serve", variables=variables, output=self._output)

    def start(self, work: Work, timeout: float) -> None:
        """Begin the work. Once the process is up, it has `timeout` seconds to report or end."""
        request = str(Path.cwd()), sys.path, pickle_naming_files(work), timeout
        self._output.seek(0)  # the child shares this position
        self._output.truncate()
        self.is_busy = True
        self.expect_within(SECONDS_TO_START)
        self.send(pickle.dumps(request))

    def poll(self, on_report: Callable[[Any], bool]) -> JobOutcome | None:
        """Handle a waiting message, if there is one. Return the outcome if the work has ended."""
        if not self.is_ready():
            return None
        try:
            topic, content, timeout = pickle.loads(self.receive())
        except ChildDiedError as how:
            return self._failure(f"It crashed ({how}).")
        except ChildHungError:
            self.send_signal(signal.SIGUSR1)  # on which it prints its stack
            self.wait(0.5)
            return self._failure(f"It hung: no progress in {self.timeout:g} seconds.")
        if topic == "result":
            self.is_busy = False
            return JobOutcome(result=content, output=self._printed())
        if topic == "failure":
            self.is_busy = False
            return JobOutcome(failure=content, output=self._printed())
        if topic == "report":
            should_stop = on_report(content)
            self.send(pickle.dumps(should_stop))
        self.expect_within(timeout)
        return None

    def is_reusable_after(self, outcome: JobOutcome) -> bool:
        """Whether it should serve another job: this one went well, and left little behind."""
        if outcome.failure is not None or not self.is_alive():
            return False
        return psutil.Process(self.pid).memory_info().rss <= BYTES_FOR_A_PROCESS

    def may_hold_a_gpu(self) -> bool:
        """Whether it can see a card, on which it would keep memory even while it is idle."""
        return self.variables.get("CUDA_VISIBLE_DEVICES") != NO_GPUS

    def kill(self) -> None:
        super().kill()
        self._output.close()

    def _failure(self, cause: str) -> JobOutcome:
        """The outcome of a crash or a hang, with the top of any stack that `faulthandler` wrote."""
        output = self._printed()
        _, heading, stack = output.rpartition("(most recent call first):\n")
        frames = [line for line in stack.splitlines()[:_STACK_LINES] if line.startswith("  File ")]
        if heading and frames:
            cause = "\n".join([f"{cause} Where it was, innermost first:", *frames])
        return JobOutcome(failure=cause, output=output)

    def _printed(self) -> str:
        """The last that the work printed. `pread` leaves the shared position alone."""
        file = self._output.fileno()
        start = max(0, os.fstat(file).st_size - MAX_OUTPUT_BYTES)
        return os.pread(file, MAX_OUTPUT_BYTES, start).decode(errors="replace")


def end_all(processes: Sequence[JobProcess]) -> None:
    """End processes side by side. Running work is asked to stop, then interrupted, then killed."""
    busy = [process for process in processes if process.is_busy]
    try:
        for process in processes:
            process.disconnect()
        for seconds in (SECONDS_TO_SAVE, SECONDS_TO_CLOSE / 2):
            deadline = time.monotonic() + seconds
            for process in busy:
                process.send_signal(signal.SIGTERM)
            for process in processes:
                process.wait(deadline - time.monotonic())
    finally:
        for process in processes:
            process.kill()
