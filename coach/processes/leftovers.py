"""Ending this process although an environment has left threads or child processes behind."""

import multiprocessing
import os
import sys
import threading
from concurrent.futures import thread as thread_pools
from contextlib import suppress

import psutil

from coach.processes.groups import has_process_groups

SECONDS_FOR_THREADS = 2

_older_children: set[psutil.Process] | None = None
"""The children that this process had before it loaded an environment, such as a shell's `tee`."""


def note_older_children() -> None:
    """Call this before an environment's code first runs. Later calls do nothing."""
    global _older_children
    if _older_children is None:
        _older_children = set(psutil.Process().children(recursive=True))


def end_leftovers(status: int) -> None:
    """Call this last in a main program, so that it ends with `status` whatever is still running.

    Children get SIGTERM, unless they have a process group of their own. Threads get a moment.
    """
    if _older_children is None:
        return
    for child in set(psutil.Process().children(recursive=True)) - _older_children:
        with suppress(psutil.Error, OSError):
            if not has_process_groups() or os.getpgid(child.pid) == os.getpgrp():
                child.terminate()
    for started in multiprocessing.active_children():  # Python would wait for these
        started.kill()
    timer = threading.Timer(SECONDS_FOR_THREADS, _exit_if_threads_remain, [status])
    timer.daemon = True
    timer.start()


def _exit_if_threads_remain(status: int) -> None:
    main = threading.main_thread()
    # At exit, Python joins the threads of every ThreadPoolExecutor, even those that are daemons.
    pooled = getattr(thread_pools, "_threads_queues", ())
    names = [
        each.name
        for each in threading.enumerate()
        if each is not main and (not each.daemon or each in pooled)
    ]
    if not names:
        return
    with suppress(OSError, ValueError):
        sys.stdout.flush()
        print(f"Warning: Not waiting for the thread {names[0]!r}.", file=sys.stderr, flush=True)
    os._exit(status)
