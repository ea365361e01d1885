"""Starting, watching and ending child processes, for all of Coach.

- `child`: a Python child, as its parent sees it. Workers, jobs and the doctor's trial are such.
- `parent`: the parent, as such a child sees it.
- `watchdog`: ending other programs and deleting files, even if this process is killed.
- `leftovers`: ending this process in spite of an environment's threads and children.
- `pickling`: sending the user's own classes and functions to another process.

All of it rests on process groups and `/bin/sh`. It can be imported on Windows, but not used.
"""

from coach.processes.child import (
    SECONDS_TO_CLOSE,
    SECONDS_TO_START,
    ChildDiedError,
    ChildHungError,
    ChildProcess,
)
from coach.processes.groups import describe_exit, has_process_groups, require_posix
from coach.processes.parent import connect_to_parent
from coach.processes.watchdog import GuardedCommand, Janitor

__all__ = [
    "SECONDS_TO_CLOSE",
    "SECONDS_TO_START",
    "ChildDiedError",
    "ChildHungError",
    "ChildProcess",
    "GuardedCommand",
    "Janitor",
    "connect_to_parent",
    "describe_exit",
    "has_process_groups",
    "require_posix",
]
