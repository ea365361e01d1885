"""One process that serves jobs, as its parent sees it."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from coach.jobs.interface import JobOutcome, Work
from coach.jobs.packing import pack
from coach.workers.transports import SECONDS_TO_CLOSE, SECONDS_TO_START

MAX_OUTPUT_BYTES = 2**20
_SECONDS_TO_SAVE = 3
_JOBS_TO_GROW_OLD = 12


class Process:
    """A new interpreter in a session of its own, so that all it starts can be ended with it."""

    def __init__(self, kind: Hashable) -> None:
        self.kind, self.is_busy, self.deadline, self._jobs = kind, False, 0.0, 0
        self._output = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self.connection, theirs = (Connection(end.detach()) for end in socket.socketpair())
        with theirs:
            self._child = subprocess.Popen(
                [sys.executable, "-Pum", "coach.jobs.serve", str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=subprocess.STDOUT,
                pass_fds=[theirs.fileno()],
                env=os.environ | _environment(),
                start_new_session=True,
            )

    def start(self, work: Work, patience: float) -> None:
        order = str(Path.cwd()), sys.path, pack(work), patience
        self._output.seek(0)  # for the child too
        self._output.truncate()
        self.is_busy, self._jobs = True, self._jobs + 1
        self._expect_within(SECONDS_TO_START)
        self._send(order)

    def _send(self, message: object) -> None:
        with suppress(OSError):  # it has died, which the next look finds
            self.connection.send(message)

    def _expect_within(self, patience: float) -> None:
        self._patience, self.deadline = patience, time.monotonic() + patience

    def answer(self, hear: Callable[[Any], bool]) -> JobOutcome | None:
        """Take the message that is waiting. If it is the last of the work, return its outcome."""
        try:
            topic, content, patience = self.connection.recv()
        except (EOFError, OSError):
            return self.crashed()
        if topic in ("result", "failure"):
            self.is_busy = False
            return JobOutcome(**{topic: content}, output=self._printed())
        if topic == "report":
            self._send(hear(content))
        self._expect_within(patience)
        return None

    def crashed(self) -> JobOutcome:
        self.wait(1)
        status = self._child.returncode or 0
        how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        return JobOutcome(failure=f"It crashed ({how}).{self._stack()}", output=self._printed())

    def hung(self) -> JobOutcome:
        self.signal(signal.SIGUSR1)
        self.wait(0.5)
        failure = f"It hung: no progress in {self._patience:g} seconds.{self._stack()}"
        return JobOutcome(failure=failure, output=self._printed())

    def _printed(self) -> str:
        file = self._output.fileno()
        start = max(0, os.fstat(file).st_size - MAX_OUTPUT_BYTES)
        return os.pread(file, MAX_OUTPUT_BYTES, start).decode(errors="replace")

    def _stack(self) -> str:
        """The innermost lines of the stack that `faulthandler` printed, if it did."""
        _, found, rest = self._printed().rpartition("(most recent call first):\n")
        lines = [line for line in rest.splitlines()[:4] if line.startswith("  File ")]
        return "\n".join([" Where it was, innermost first:", *lines]) if found and lines else ""

    def has_outgrown(self, limit: float) -> bool:
        """Whether it holds more bytes than this. Where the system does not say, age stands in."""
        try:
            pages = int(Path(f"/proc/{self._child.pid}/statm").read_text().split()[1])
        except OSError:
            return self._jobs >= _JOBS_TO_GROW_OLD
        return pages * os.sysconf("SC_PAGE_SIZE") > limit

    def is_alive(self) -> bool:
        return self._child.poll() is None

    def signal(self, number: int) -> None:
        self._child.send_signal(number)

    def wait(self, seconds: float) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(max(0.0, seconds))

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._child.pid, signal.SIGKILL)
        self._child.wait()
        self.connection.close()
        self._output.close()


def end_all(processes: Sequence[Process]) -> None:
    """Work that is under way is asked to stop, then interrupted, and at last killed."""
    busy = [process for process in processes if process.is_busy]
    try:
        for process in processes:
            process.connection.close()
        for seconds in (_SECONDS_TO_SAVE, SECONDS_TO_CLOSE / 2):
            deadline = time.monotonic() + seconds
            for process in busy:
                process.signal(signal.SIGTERM)
            for process in processes:
                process.wait(deadline - time.monotonic())
    finally:
        for process in processes:
            process.kill()


def _environment() -> dict[str, str]:
    """The same Coach, and no library that takes more than its share of the cores."""
    paths = os.pathsep.join(str(Path(path).absolute()) for path in sys.path)
    return {"PYTHONPATH": paths} | dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
