"""Where a worker runs: in the learner's process, or in a child process.

A `Host` starts workers and makes their buffers. A `Transport` stands for one worker: it posts a
call, and later collects the answer. `coach.workers.cluster` has a third kind of each, for Ray.
"""

import math
import os
import pickle
import signal
import tempfile
from collections.abc import Collection
from multiprocessing.connection import wait
from typing import IO, Any, Protocol

from coach.env_spec import EnvironmentSpec
from coach.errors import CoachError, InputError, RunError, WorkerError
from coach.processes import (
    SECONDS_TO_CLOSE,
    SECONDS_TO_START,
    ChildDiedError,
    ChildHungError,
    ChildProcess,
    require_posix,
)
from coach.processes.child import ONE_THREAD
from coach.processes.pickling import pickle_copying_files
from coach.workers.boundary.failures import explain_failure
from coach.workers.boundary.process import SharedProcessGuard
from coach.workers.shared_buffers import SharedBuffers
from coach.workers.worker import Worker

EMPTY_MESSAGE = b""
"""Stands for a call of `step`, and for the answer `None`. Nearly all messages so skip pickling."""


class Transport(Protocol):
    """The learner's handle on one worker."""

    name: str

    @property
    def deadline(self) -> float:
        """When its answer is due, on the monotonic clock."""

    def post(self, method: str, *args: Any) -> None:
        """Call a method of the `Worker`, without waiting for it."""

    def attach(self, buffers: SharedBuffers, rows: slice) -> None:
        """Post `attach`. From then on, these rows are up to date after each `collect`."""

    def collect(self) -> Any:
        """Wait for the result of the posted call.

        Raises:
            WorkerError: if the worker has died or hangs, or its simulator has failed.
        """

    def ask_to_close(self) -> None:
        """Tell the worker to close its environments, without waiting for it."""

    def close(self) -> None:
        """Wait for the worker to end, and kill it if it takes too long."""


class Host(Protocol):
    """Starts workers of one kind."""

    can_restart: bool
    """Whether workers run in other processes, so that one which fails can be replaced."""

    def launch(self, name: str) -> Transport:
        """Start a worker."""

    def make_buffers(self, env_spec: EnvironmentSpec, count: int) -> SharedBuffers:
        """Make the buffers for `count` environments."""

    def wait(self, workers: Collection[Any], seconds: float) -> list[Any]:
        """Wait `seconds` at most for a worker to answer or die, and return those that have."""

    def close(self) -> None:
        """Release what the workers shared. They are closed first."""


def call_worker(worker: Worker, name: str, method: str, args: tuple[Any, ...]) -> Any:
    """Call a worker, and turn whatever its environments raise into an error that explains it."""
    try:
        return getattr(worker, method)(*args)
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        explained = explain_failure(name, error)
        if explained is error:
            raise
        raise explained from error


def timeout_failure(name: str, seconds: float) -> WorkerError:
    """The error for a worker that has not answered in time."""
    return WorkerError(
        f"{name.capitalize()} hung: no answer in {seconds:g} seconds. If its environment is really "
        "that slow, raise worker_timeout_sec."
    )


class InProcessWorker:
    """A worker in the learner's own process. A call runs when it is collected."""

    deadline = math.inf

    def __init__(self, name: str) -> None:
        self.name = name
        self._worker = Worker()
        self._guard = SharedProcessGuard()

    def post(self, method: str, *args: Any) -> None:
        self._call = self._worker, self.name, method, args
        self._is_step = method == "step"

    def attach(self, buffers: SharedBuffers, rows: slice) -> None:
        self.post("attach", buffers)

    def collect(self) -> Any:
        return self._guard.call(call_worker, self._call, self._is_step)

    def ask_to_close(self) -> None:
        pass

    def close(self) -> None:
        self._guard.call(self._worker.close, (), is_step=False)


class InProcessHost:
    """Runs its worker in the learner's own process."""

    can_restart = False

    def launch(self, name: str) -> Transport:
        return InProcessWorker(name)

    def make_buffers(self, env_spec: EnvironmentSpec, count: int) -> SharedBuffers:
        return SharedBuffers(env_spec, count)

    def wait(self, workers: Collection[Any], seconds: float) -> list[Any]:
        return list(workers)

    def close(self) -> None:
        pass


class SubprocessWorker:
    """A worker in a child process, which runs `coach.workers.serve`.

    Args:
        name: what errors call it.
        buffers_file: the descriptor of the file that holds the shared buffers.
        timeout: the seconds that a call may take.
    """

    def __init__(self, name: str, buffers_file: int, timeout: float) -> None:
        self.name = name
        self._buffers_file = buffers_file
        self._timeout = timeout
        self._is_busy = False
        variables = {key: os.environ.get(key, value) for key, value in ONE_THREAD.items()}
        self._child = ChildProcess(
            "coach.workers.serve", [name], variables=variables, pass_fds=[buffers_file]
        )

    @property
    def deadline(self) -> float:
        return self._child.deadline

    def fileno(self) -> int:
        return self._child.fileno()

    def post(self, method: str, *args: Any) -> None:
        message = EMPTY_MESSAGE if method == "step" else _pickle_call(method, args)
        extra_seconds = SECONDS_TO_START if method == "start" else 0
        self._is_busy = True
        self._child.expect_within(self._timeout + extra_seconds)
        self._child.send(message)

    def attach(self, buffers: SharedBuffers, rows: slice) -> None:
        self.post("attach", (len(buffers.acting), self._buffers_file))

    def collect(self) -> Any:
        try:
            message = self._child.receive()
        except ChildHungError:
            raise timeout_failure(self.name, self._child.timeout) from None
        except ChildDiedError as how:
            raise WorkerError(f"{self.name.capitalize()} died ({how}).") from None
        self._is_busy = False
        if message == EMPTY_MESSAGE:
            return None
        answer = pickle.loads(message)
        if isinstance(answer, CoachError):
            raise answer
        return answer

    def ask_to_close(self) -> None:
        self._child.disconnect()
        if self._is_busy:
            self._child.send_signal(signal.SIGTERM)

    def close(self) -> None:
        is_hung = self._is_busy and self._child.is_overdue()
        self._child.wait(SECONDS_TO_CLOSE / 4 if is_hung else SECONDS_TO_CLOSE)
        self._child.kill()


class SubprocessHost:
    """Runs each worker in a child process. They share their buffers through an unnamed file."""

    can_restart = True

    def __init__(self, timeout: float) -> None:
        require_posix(
            "Stepping environments in worker processes",
            "use -n 1 with a simulator that needs no process of its own",
        )
        self._timeout = timeout
        self._file = _unnamed_file()

    def launch(self, name: str) -> Transport:
        try:
            return SubprocessWorker(name, self._file.fileno(), self._timeout)
        except OSError as error:
            raise RunError(f"Cannot start {name}: {error.strerror}.") from error

    def make_buffers(self, env_spec: EnvironmentSpec, count: int) -> SharedBuffers:
        return SharedBuffers(env_spec, count, self._file.fileno())

    def wait(self, workers: Collection[Any], seconds: float) -> list[Any]:
        return list(wait(workers, seconds))

    def close(self) -> None:
        self._file.close()


def _unnamed_file() -> IO[bytes]:
    """A file in memory on Linux, where containers keep /dev/shm small; elsewhere, on disk."""
    if hasattr(os, "memfd_create"):
        return os.fdopen(os.memfd_create("coach"), "r+b")
    return tempfile.TemporaryFile()


def _pickle_call(method: str, args: tuple[Any, ...]) -> bytes:
    try:
        return pickle_copying_files((method, args))
    except Exception as error:
        raise InputError(
            f"The env parameters cannot be sent to a worker process: {error}. Create what "
            "cannot be copied inside the environment, or use one worker."
        ) from error
