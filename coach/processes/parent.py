"""The parent, as a `ChildProcess` sees it: a connection, and a reason to end."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, wait

from coach.processes.child import SECONDS_TO_CLOSE

SECONDS_TO_SAVE = 3
"""The time between a first SIGTERM, on which a run saves, and a second, which interrupts it."""

# It is a process and no thread, because stuck native code can keep every thread from running.
_WATCHDOG = f"""
read -r line  # returns when the parent has died
sleep 1       # an idle child notices by itself, and begins to close
kill "$1" && sleep {SECONDS_TO_SAVE} && kill "$1" && sleep {SECONDS_TO_CLOSE - SECONDS_TO_SAVE}
kill -9 0     # the whole process group
"""


@contextmanager
def connect_to_parent() -> Iterator[Connection]:
    """Give a child's main program its connection, and end the child if the parent dies.

    The child then gets SIGTERM, so that it can clean up. When the `with` block ends, or after
    `SECONDS_TO_CLOSE` at the latest, it is killed with all that it has started.
    """
    connection = Connection(int(sys.argv[-1]))
    # A simulator that held on to the connection would hide this process's death.
    os.set_inheritable(connection.fileno(), False)
    os.register_at_fork(after_in_child=connection.close)
    lifeline = _take_standard_input()
    watchdog = subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG, "coach-watchdog", str(os.getpid())],
        stdin=lifeline,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    try:
        yield connection
    finally:
        has_parent_died = bool(wait([lifeline], timeout=0))
        if has_parent_died:
            with suppress(OSError):
                sys.stdout.flush()
            os.killpg(0, signal.SIGKILL)
        watchdog.kill()
        watchdog.wait()


def _take_standard_input() -> int:
    """Move the lifeline to a new descriptor, so that user code which reads input does not block."""
    lifeline = os.dup(0)
    nothing = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    os.close(nothing)
    return lifeline
