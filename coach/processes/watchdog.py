"""Cleaning up after this process even if it is killed, when no `finally` block runs.

Each watchdog is a small shell that waits for its lifeline to close (see `groups`).
"""

import os
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import IO, Any, Self

from coach.processes.groups import ProcessGroup

# A shell gives its background jobs no standard input, so the lifeline goes there as descriptor 3.
_GUARD = """
{ { trap '' HUP INT TERM; read -r line <&3; kill -9 0; } >/dev/null 2>&1 & } 3<&0
exec "$@" </dev/null
"""

# A line on the lifeline dismisses the janitor. If it ends without one, its owner has died.
_CLEAN_UP = 'read -r line || { [ -z "$1" ] || kill -9 "$1"; shift; rm -rf -- "$@"; }'


class GuardedCommand(ProcessGroup):
    """Runs a program, such as a simulator's server, for no longer than this process lives.

    The program and all that it starts are killed by `kill`, at the end of a `with` block, or when
    this process dies. If it cannot be run, it ends with exit status 126 or 127, and `output` says
    why. The arguments are those of `ProcessGroup`.
    """

    def __init__(
        self,
        command: Sequence[str],
        *,
        output: IO[Any] | None = None,
        pass_fds: Sequence[int] = (),
        environment: Mapping[str, str] | None = None,
    ) -> None:
        guarded = ["/bin/sh", "-c", _GUARD, "coach-watchdog", *command]
        super().__init__(guarded, output=output, pass_fds=pass_fds, environment=environment)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.kill()


class Janitor(ProcessGroup):
    """Kills a process and deletes files if this process dies before it has dismissed the janitor.

    It suits what a library has started, such as ViZDoom's engine. Leaving a `with` block dismisses
    it, so the block must do its own cleaning.

    Args:
        paths: files and folders to delete.
        victim: the id of a process to kill first.
        detach: make the janitor no child of this process, so that it survives being killed
            together with its children, as Ray does to an actor.
    """

    def __init__(
        self,
        paths: Iterable[str | os.PathLike[str]] = (),
        *,
        victim: int | None = None,
        detach: bool = False,
    ) -> None:
        script = f"{{ {{ {_CLEAN_UP}; }} <&3 & }} 3<&0" if detach else _CLEAN_UP
        arguments = [str(victim or ""), *(os.fspath(path) for path in paths)]
        command = ["/bin/sh", "-c", script, "coach-janitor", *arguments]
        super().__init__(command, output=subprocess.DEVNULL)
        if detach:
            self._process.wait()

    def dismiss(self) -> None:
        """End the janitor, and leave the process and the files alone."""
        if self._lifeline.closed:
            return
        with self._lifeline, suppress(BrokenPipeError):
            self._lifeline.write(b"\n")
        self._process.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.dismiss()
