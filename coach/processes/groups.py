"""Process groups: a child and all that it starts, which can be killed together.

Each group gets a lifeline: a pipe, as its standard input, whose other end only this process holds.
The system closes that end however this process dies, so a reader of the pipe always finds out.
"""

import os
import signal
import subprocess
import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import IO, Any

from coach.errors import InputError

_lifelines: weakref.WeakSet[IO[bytes]] = weakref.WeakSet()


def has_process_groups() -> bool:
    """Whether this system can run Coach's child processes. Windows cannot."""
    return hasattr(os, "killpg")


def require_posix(feature: str, alternative: str = "") -> None:
    """Refuse `feature` on Windows. `alternative` completes "run Coach in WSL, or ..."."""
    if not has_process_groups():
        advice = f"run Coach in WSL, or {alternative}" if alternative else "run Coach in WSL"
        raise InputError(f"{feature} needs Linux or macOS. On Windows, {advice}.")


def describe_exit(status: int) -> str:
    """A `Popen.returncode` in words, such as "exit status 3" or "Segmentation fault"."""
    if status < 0:
        return signal.strsignal(-status) or f"signal {-status}"
    return f"exit status {status}"


class ProcessGroup:
    """A program in a session of its own, where the terminal's Ctrl-C does not reach it.

    Args:
        command: the program and its arguments.
        output: a file for its standard output and error. By default they are this process's.
        pass_fds: file descriptors that it inherits.
        environment: its environment variables. By default they are this process's.
    """

    def __init__(
        self,
        command: Sequence[str],
        *,
        output: IO[Any] | int | None = None,
        pass_fds: Sequence[int] = (),
        environment: Mapping[str, str] | None = None,
    ) -> None:
        require_posix("Starting a child process")
        self._process = subprocess.Popen(
            command,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            pass_fds=pass_fds,
            env=environment,
            start_new_session=True,
        )
        assert self._process.stdin is not None
        self._lifeline = self._process.stdin
        _lifelines.add(self._lifeline)
        self.pid = self._process.pid

    def is_alive(self) -> bool:
        """Whether the program itself is still running."""
        return self._process.poll() is None

    def how_it_ended(self) -> str | None:
        """The program's exit status or fatal signal in words, or None if it is still running."""
        status = self._process.poll()
        return None if status is None else describe_exit(status)

    def send_signal(self, number: int) -> None:
        """Signal the program alone, if it is still running."""
        self._process.send_signal(number)

    def wait(self, seconds: float) -> None:
        """Wait until the program has ended, for `seconds` at most."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(max(0.0, seconds))

    def kill(self) -> None:
        """Kill the program and whatever it has started. A second call does nothing."""
        if self._lifeline.closed:  # by now the group's number may be another's
            return
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        self._process.wait()
        self._lifeline.close()


def _close_lifelines() -> None:
    """Close a fork's copies of the lifelines, which would hide the death of this process."""
    for lifeline in list(_lifelines):
        lifeline.close()


if has_process_groups():
    os.register_at_fork(after_in_child=_close_lifelines)
