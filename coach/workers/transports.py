"""Where a worker runs. A transport posts a call to it, and later collects the answer."""

import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Collection
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any, Protocol

import cloudpickle

from coach.env_spec import EnvironmentSpec
from coach.errors import BadValueError, CoachError, InputError, RunError, WorkerError
from coach.parameters.imports import FILE_MODULE_PREFIX
from coach.workers.shared_buffers import SharedBuffers
from coach.workers.worker import Worker

SECONDS_TO_START = 300
"""What a worker may take to start, beyond the time-out of a step."""
SECONDS_TO_CLOSE = 20
"""How long a worker may take to close its simulator before it is killed."""
PLAIN = b""
"""The message for a step, and the answer `None`: nearly all of them, so they skip pickling."""


class Transport(Protocol):
    """One worker. `collect` raises `WorkerError` if it has died, hangs, or its simulator fails."""

    name: str
    deadline: float
    """By when, on the monotonic clock, it must answer."""

    def post(self, method: str, *args: Any) -> None: ...
    def collect(self) -> Any: ...
    def ask_to_close(self) -> None: ...
    def close(self) -> None: ...

    def attach(self, buffers: SharedBuffers, rows: slice) -> None:
        """Post `attach`. From then on, these rows are up to date after each `collect`."""


class Host(Protocol):
    """Starts workers of one kind."""

    can_restart: bool

    def launch(self, name: str) -> Transport: ...
    def make_buffers(self, env_spec: EnvironmentSpec, count: int) -> SharedBuffers: ...
    def close(self) -> None: ...

    def wait(self, workers: Collection[Any], seconds: float) -> list[Any]:
        """Those that have answered or died, as soon as one has; or none, after `seconds`."""


def call(worker: Worker, name: str, method: str, args: tuple[Any, ...]) -> Any:
    """Call a worker, and turn a failure of the environment into one that carries its traceback."""
    try:
        return getattr(worker, method)(*args)
    except (InputError, BadValueError):
        raise
    except RunError as error:  # an adapter has explained it
        raise WorkerError(str(error)) from error
    except Exception as error:
        raise environment_failure(name, error) from error


def hung(name: str, seconds: float) -> WorkerError:
    return WorkerError(
        f"{name.capitalize()} hung: no answer in {seconds:g} seconds. If its environment is really "
        "that slow, raise worker_timeout_sec."
    )


def pickled(method: str, args: tuple[Any, ...]) -> bytes:
    """A call, with any of the user's files that it refers to."""
    for module_name, module in list(sys.modules.items()):
        if module_name.startswith(FILE_MODULE_PREFIX):  # no import would find these
            cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps((method, args)))
    except Exception as error:
        raise InputError(
            f"The env parameters cannot be sent to a worker process: {error}. Create what "
            "cannot be copied inside the environment, or use one worker."
        ) from error


def environment_failure(where: str, error: Exception) -> WorkerError:
    details = "".join(traceback.format_exception(error)).rstrip()
    return WorkerError(f"The environment failed in {where}:\n\n{details}")


class InProcess:
    """A worker in the learner's own process."""

    deadline = float("inf")

    def __init__(self, name: str) -> None:
        self.name, self._worker = name, Worker()

    def post(self, method: str, *args: Any) -> None:
        self._call = method, args

    def attach(self, buffers: SharedBuffers, rows: slice) -> None:
        self.post("attach", buffers)

    def collect(self) -> Any:
        return call(self._worker, self.name, *self._call)

    def ask_to_close(self) -> None:
        pass

    def close(self) -> None:
        self._worker.close()


class OwnProcess:
    """The host of `InProcess`."""

    can_restart = False
    launch, make_buffers = InProcess, SharedBuffers

    def wait(self, workers: Collection[Any], seconds: float) -> list[Any]:
        return list(workers)

    def close(self) -> None:
        pass


class Processes:
    """The host of `Subprocess`. Their buffers is a file without a name, in memory if possible."""

    can_restart = True

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        if hasattr(os, "memfd_create"):  # free of the small /dev/shm of containers
            self._file: Any = os.fdopen(os.memfd_create("coach"), "r+b")
        else:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._lifeline = list(os.pipe())
        """Nothing is written to it. Its end tells the workers that this process has gone."""

    def launch(self, name: str) -> Transport:
        try:
            return Subprocess(name, self._file.fileno(), self._lifeline[0], self._timeout)
        except OSError as error:
            raise RunError(f"Cannot start {name}: {error.strerror}.") from error

    def make_buffers(self, env_spec: EnvironmentSpec, count: int) -> SharedBuffers:
        return SharedBuffers(env_spec, count, self._file.fileno())

    def wait(self, workers: Collection[Any], seconds: float) -> list[Any]:
        return list(wait(workers, seconds))

    def close(self) -> None:
        self._file.close()
        while self._lifeline:
            os.close(self._lifeline.pop())


class Subprocess:
    """A worker in a new interpreter.

    Not `multiprocessing`: its spawn runs the user's script again, which needs a `__main__` guard
    and fails in notebooks. A session of its own keeps Ctrl-C away until the learner has saved.
    """

    def __init__(self, name: str, buffers_file: int, lifeline: int, timeout: float) -> None:
        self.name, self._timeout, self._buffers_file = name, timeout, buffers_file
        self._busy = self._is_closed = False
        self.deadline = 0.0
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "coach.workers.serve", name, str(theirs.fileno())],
                stdin=lifeline,
                pass_fds=(theirs.fileno(), buffers_file),
                env={"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
                | os.environ
                | {"PYTHONPATH": os.pathsep.join(path or "." for path in sys.path)},
                start_new_session=True,
            )
        self._connection = Connection(ours.detach())
        self._poll = select.poll()
        self._poll.register(self._connection, select.POLLIN)

    def fileno(self) -> int:
        return self._connection.fileno()

    def post(self, method: str, *args: Any) -> None:
        message = PLAIN if method == "step" else pickled(method, args)
        self._limit = self._timeout + (SECONDS_TO_START if method == "start" else 0)
        self._busy, self.deadline = True, time.monotonic() + self._limit
        with suppress(OSError):  # it has died, as `collect` will find
            self._connection.send_bytes(message)

    def attach(self, buffers: SharedBuffers, rows: slice) -> None:
        self.post("attach", (len(buffers.acting), self._buffers_file))

    def collect(self) -> Any:
        if not self._poll.poll(min(1000 * max(0.0, self.deadline - time.monotonic()), 2**31 - 1)):
            raise hung(self.name, self._limit)
        try:
            message = self._connection.recv_bytes()
        except (EOFError, OSError):
            raise self._died() from None
        self._busy = False
        answer = None if message == PLAIN else cloudpickle.loads(message)
        if isinstance(answer, CoachError):
            raise answer
        return answer

    def _died(self) -> WorkerError:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        status = self._process.returncode or 0
        how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        return WorkerError(f"{self.name.capitalize()} died ({how}).")

    def ask_to_close(self) -> None:
        self._connection.close()
        if self._busy:
            self._process.terminate()

    def close(self) -> None:
        if self._is_closed:  # its number may be another's by now
            return
        is_hung = self._busy and time.monotonic() > self.deadline
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(SECONDS_TO_CLOSE / 4 if is_hung else SECONDS_TO_CLOSE)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)  # and whatever it left running
        self._process.wait()
        self._is_closed = True
