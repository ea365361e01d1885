"""Where a worker runs. A transport posts a call to it, and later collects the answer."""

import os
import signal
import socket
import subprocess
import sys
import time
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, Protocol

import cloudpickle

from coach.errors import CoachError, InputError, RunError
from coach.parameters.imports import FILE_MODULE_PREFIX
from coach.workers.worker import Worker

SECONDS_TO_START = 300
"""What a worker may take to start, beyond the time-out of a step."""
SECONDS_TO_CLOSE = 20
"""How long a worker may take to close its simulator before it is killed."""


class Transport(Protocol):
    def post(self, method: str, *args: Any) -> None: ...
    def collect(self) -> Any: ...
    def ask_to_close(self) -> None: ...
    def close(self) -> None: ...


def call(worker: Worker, name: str, method: str, args: tuple[Any, ...]) -> Any:
    """Call a worker, and turn a failure of the environment into one that carries its traceback."""
    try:
        return getattr(worker, method)(*args)
    except CoachError:
        raise
    except Exception as error:
        raise environment_failure(name, error) from error


def environment_failure(where: str, error: Exception) -> RunError:
    details = "".join(traceback.format_exception(error)).rstrip()
    return RunError(f"The environment failed in {where}:\n\n{details}")


class InProcess:
    """A worker in the learner's own process."""

    def __init__(self, name: str) -> None:
        self._name, self._worker = name, Worker()

    def post(self, method: str, *args: Any) -> None:
        self._answer = call(self._worker, self._name, method, args)

    def collect(self) -> Any:
        return self._answer

    def ask_to_close(self) -> None:
        pass

    def close(self) -> None:
        self._worker.close()


class Subprocess:
    """A worker in a new interpreter.

    Not `multiprocessing`: its spawn runs the user's script again, which needs a `__main__` guard
    and fails in notebooks. A session of its own keeps Ctrl-C away until the learner has saved.
    """

    def __init__(self, name: str, board_file: int, timeout: float) -> None:
        self._name, self._timeout = name, timeout
        self._busy = False
        self.deadline = 0.0
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "coach.workers.serve", name, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                pass_fds=(theirs.fileno(), board_file),
                env={"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
                | os.environ
                | {"PYTHONPATH": os.pathsep.join(path or "." for path in sys.path)},
                start_new_session=True,
            )
        self._connection = Connection(ours.detach())
        for module_name, module in list(sys.modules.items()):
            if module_name.startswith(FILE_MODULE_PREFIX):  # no import would find these
                cloudpickle.register_pickle_by_value(module)

    def fileno(self) -> int:
        return self._connection.fileno()

    def post(self, method: str, *args: Any) -> None:
        try:
            message = cloudpickle.dumps((method, args))
        except Exception as error:
            raise InputError(
                f"The env parameters cannot be sent to a worker process: {error}. Create what "
                "cannot be copied inside the environment, or use one worker."
            ) from error
        self._limit = self._timeout + (SECONDS_TO_START if method == "start" else 0)
        self._busy, self.deadline = True, time.monotonic() + self._limit
        try:
            self._connection.send_bytes(message)
        except OSError:
            raise self._died() from None

    def collect(self) -> Any:
        if not self._connection.poll(max(0.0, self.deadline - time.monotonic())):
            raise RunError(
                f"{self._name.capitalize()} hung: no answer in {self._limit:g} seconds. If its "
                "environment is really that slow, raise worker_timeout_sec."
            )
        try:
            answer = self._connection.recv()
        except (EOFError, OSError):
            raise self._died() from None
        self._busy = False
        if isinstance(answer, CoachError):
            raise answer
        return answer

    def _died(self) -> RunError:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        status = self._process.returncode or 0
        how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        return RunError(f"{self._name.capitalize()} died ({how}).")

    def ask_to_close(self) -> None:
        self._connection.close()
        if self._busy:
            self._process.terminate()

    def close(self) -> None:
        hung = self._busy and time.monotonic() > self.deadline
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(SECONDS_TO_CLOSE / 4 if hung else SECONDS_TO_CLOSE)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)  # and whatever it left running
        self._process.wait()
