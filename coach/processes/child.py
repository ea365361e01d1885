"""A Python child process, as its parent sees it: messages, a deadline, and how it died."""

import math
import os
import select
import socket
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import IO, Any

from coach.processes.groups import ProcessGroup

SECONDS_TO_START = 300
"""What a child may take to start its simulator, on top of the time-out of a step."""
SECONDS_TO_CLOSE = 20
"""How long a child may take to close its simulator before it is killed."""
POLL_SECONDS = 0.2
"""How often a parent that is waiting checks that its children are alive."""
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
"""Variables that keep numerical libraries from starting a thread for every core."""


class ChildDiedError(Exception):
    """A child has ended without answering. The text says how, such as "exit status 3"."""


class ChildHungError(Exception):
    """A child has not answered by its deadline."""


def python_path() -> str:
    """A `PYTHONPATH` with which a child imports the same modules as this process."""
    return os.pathsep.join(str(Path(folder).absolute()) for folder in sys.path)


class ChildProcess(ProcessGroup):
    """Runs a module in a new interpreter, and exchanges messages of bytes with it.

    The module calls `connect_to_parent`, and then ends with this process, even if that is killed.
    `multiprocessing` is not used because its spawn runs the user's script again, which needs a
    `__main__` guard and fails in notebooks, and because a fork of TensorFlow hangs.

    Args:
        module: what `python -m` runs.
        arguments: its command line, from `sys.argv[1]` on.
        variables: environment variables to set, on top of this process's.
        output: a file for all that it prints. By default it prints where this process does.
        pass_fds: further file descriptors that it inherits.
    """

    def __init__(
        self,
        module: str,
        arguments: Sequence[str] = (),
        *,
        variables: Mapping[str, str] = {},
        output: IO[Any] | None = None,
        pass_fds: Sequence[int] = (),
    ) -> None:
        ours, theirs = socket.socketpair()
        with ours, theirs:
            super().__init__(
                [sys.executable, "-P", "-m", module, *arguments, str(theirs.fileno())],
                output=output,
                pass_fds=[theirs.fileno(), *pass_fds],
                environment={**os.environ, **variables, "PYTHONPATH": python_path()},
            )
            self._connection = Connection(ours.detach())
        self._poll = select.poll()  # `Connection.poll` would build a selector for every step
        self._poll.register(self._connection, select.POLLIN)
        self.timeout = math.inf
        """The seconds that it was last given to answer."""
        self.deadline = math.inf
        """When that time is up, on the monotonic clock."""

    def fileno(self) -> int:
        """The connection's descriptor, for `multiprocessing.connection.wait`."""
        return self._connection.fileno()

    def expect_within(self, seconds: float) -> None:
        """Set the deadline for the next message."""
        self.timeout = seconds
        self.deadline = time.monotonic() + seconds

    def is_overdue(self) -> bool:
        """Whether the deadline has passed."""
        return time.monotonic() >= self.deadline

    def is_ready(self) -> bool:
        """Whether `receive` would return or raise at once."""
        return bool(self._poll.poll(0)) or not self.is_alive() or self.is_overdue()

    def send(self, message: bytes) -> None:
        """Send a message. If the child has died, the next `receive` says so."""
        with suppress(OSError):
            self._connection.send_bytes(message)

    def receive(self) -> bytes:
        """Wait for the next message.

        Raises:
            ChildDiedError: if the child has ended without sending one.
            ChildHungError: if none has come by the deadline.
        """
        while True:
            seconds = min(max(0.0, self.deadline - time.monotonic()), POLL_SECONDS)
            if self._poll.poll(1000 * seconds):
                break
            # A native fork of the child can hold the connection open after the child's death.
            if not self.is_alive() and not self._poll.poll(0):
                raise self._died()
            if self.is_overdue():
                raise ChildHungError
        try:
            return self._connection.recv_bytes()
        except (EOFError, OSError):
            raise self._died() from None

    def _died(self) -> ChildDiedError:
        self.wait(1)  # the connection closes just before the process ends
        return ChildDiedError(self.how_it_ended() or "it closed its connection")

    def disconnect(self) -> None:
        """Close the connection, which tells an idle child to end."""
        self._connection.close()

    def kill(self) -> None:
        super().kill()
        self._connection.close()
