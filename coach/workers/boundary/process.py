"""Containing what environments do to the process in which they run."""

import atexit
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from coach.processes.leftovers import note_older_children
from coach.processes.pickling import let_multiprocessing_send_files
from coach.workers.boundary.exits import callers, guarded_exit, real_exit, report_native_exits

_Result = TypeVar("_Result")

_CALLS_BETWEEN_FOLDER_CHECKS = 64
_os_chdir = os.chdir


def current_folder() -> Path | None:
    """The working folder, or None if it has been deleted."""
    try:
        return Path.cwd()
    except FileNotFoundError:
        return None


def enter_folder(folder: Path | None) -> None:
    """Change the working folder, unless that one has been deleted."""
    if folder:
        with suppress(FileNotFoundError):
            _os_chdir(folder)


@contextmanager
def keeping_process_state() -> Iterator[None]:
    """Load or start environments in this block, and undo what would disturb Coach.

    That is a new handler for Ctrl-C, a new standard output and NumPy's error settings. Threads and
    child processes that start in the block do not keep the program from ending.
    """
    note_older_children()
    let_multiprocessing_send_files()
    may_set_handlers = threading.current_thread() is threading.main_thread()
    signals = (signal.SIGINT, signal.SIGTERM) if may_set_handlers else ()
    handlers = {number: signal.getsignal(number) for number in signals}
    streams = sys.stdout, sys.stderr
    older_children = set(multiprocessing.active_children())
    outer_exit = os._exit
    os._exit = guarded_exit  # for code that imports it by name
    try:
        with np.errstate(**np.geterr()), _starting_daemon_threads():
            yield
    finally:
        os._exit = outer_exit
        sys.stdout, sys.stderr = streams
        for number, handler in handlers.items():
            if handler is not None and signal.getsignal(number) is not handler:
                signal.signal(number, handler)
        for child in set(multiprocessing.active_children()) - older_children:
            atexit.register(_kill_if_running, child)


def _kill_if_running(child: BaseProcess) -> None:
    """End a child for which `multiprocessing` would wait at the program's end."""
    if child in multiprocessing.active_children():
        child.kill()


@contextmanager
def _starting_daemon_threads() -> Iterator[None]:
    """Make a daemon of each thread that this thread starts within the block."""
    start = threading.Thread.start
    starters = {threading.get_ident()}

    def start_as_daemon(self: threading.Thread) -> None:
        if threading.get_ident() in starters and self.ident is None:
            self.daemon = True
        start(self)

    threading.Thread.start = start_as_daemon  # type: ignore[method-assign]
    try:
        yield
    finally:
        starters.clear()
        threading.Thread.start = start  # type: ignore[method-assign]


class SharedProcessGuard:
    """Calls into environments that share the learner's process, as if they had their own.

    They keep a working folder apart from the learner's, and `os._exit` raises `SystemExit`.
    """

    def __init__(self) -> None:
        report_native_exits()
        self._home = current_folder()
        self._env_folder: Path | None = None
        """Where the environments have moved to, if they have."""
        self._calls_until_check = 0
        self._guarded_chdir = self._chdir

    def call(
        self, function: Callable[..., _Result], args: tuple[Any, ...], is_step: bool
    ) -> _Result:
        """Return `function(*args)`.

        Asking for the working folder would add a few percent to a fast step. So steps ask only
        after an `os.chdir`, and now and then for the sake of native code.
        """
        if self._env_folder or not is_step:
            self._home = current_folder()
            enter_folder(self._env_folder)
            self._calls_until_check = 0
        thread = threading.get_ident()
        callers.add(thread)
        os._exit = guarded_exit
        os.chdir = self._guarded_chdir
        try:
            return function(*args)
        finally:
            os._exit = real_exit
            os.chdir = _os_chdir
            callers.discard(thread)
            self._calls_until_check -= 1
            if self._calls_until_check < 0:
                self._return_home()

    def _return_home(self) -> None:
        self._calls_until_check = _CALLS_BETWEEN_FOLDER_CHECKS
        folder = current_folder()
        self._env_folder = None if folder == self._home else folder
        if folder != self._home:
            enter_folder(self._home)

    def _chdir(self, path: Any) -> None:
        self._calls_until_check = 0
        _os_chdir(path)
