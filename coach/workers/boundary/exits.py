"""Keeping an environment from ending the learner's process as if the run were done.

`sys.exit` is an exception, and so needs none of this.
"""

import atexit
import ctypes
import faulthandler
import functools
import os
import sys
import threading
from contextlib import suppress
from typing import NoReturn

real_exit = os._exit

callers: set[int] = set()
"""The threads that are running an environment's code now."""
_process = os.getpid()


def guarded_exit(status: int) -> NoReturn:
    """Stands in for `os._exit`, and raises `SystemExit` in an environment's code."""
    if not _is_in_call():
        real_exit(status)
    if threading.get_ident() in callers:
        raise SystemExit(status)
    _fail(f"Another thread has called os._exit({status}) while the environment ran.")


@functools.cache
def report_native_exits() -> None:
    """From now on, a crash shows where it was, and C's `exit` in an environment is a failure."""
    if not faulthandler.is_enabled():
        with suppress(OSError, ValueError):  # there is no standard error
            faulthandler.enable(2, all_threads=False)
    if sys.platform != "linux":
        return
    libc = ctypes.CDLL(None)
    handle = ctypes.cast(_on_native_exit, ctypes.c_void_p)
    libc["__cxa_atexit"](_on_native_exit, None, handle)
    atexit.register(libc["__cxa_finalize"], handle)  # withdraws it while Python still runs


@ctypes.CFUNCTYPE(None, ctypes.c_void_p)  # type: ignore[untyped-decorator]
def _on_native_exit(_: object) -> None:
    if _is_in_call():
        _fail("The environment's native code has ended the program. With -n 2 it is restarted.")


def _is_in_call() -> bool:
    """False in a fork, which ends with `os._exit` as a matter of course."""
    return bool(callers) and os.getpid() == _process


def _fail(cause: str) -> NoReturn:
    print(f"Error: {cause}", file=sys.stderr, flush=True)
    real_exit(1)
