"""Locks that allow one writer for each run, sweep or dataset. Readers take none.

A lock is held on a regular file, because NFS does not share locks on folders between machines.
The system releases it when the process ends, however it ends, so a leftover file means nothing.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from coach.errors import InputError

LOCK_FILE = ".lock"
"""The name of the lock inside a folder."""


def exclusively(folder: Path, if_taken: str) -> AbstractContextManager[None]:
    """Lock `folder` for a `with` block, or raise `InputError(if_taken)`."""
    return holding_lock(folder / LOCK_FILE, if_taken)


@contextmanager
def holding_lock(file: Path, if_taken: str) -> Iterator[None]:
    """Lock `file` for a `with` block, or raise `InputError(if_taken)`. It is deleted afterwards."""
    import filelock  # here, so that workers, which take no locks, start sooner

    lock = filelock.FileLock(
        file,
        blocking=False,
        thread_local=False,
        mode=0o666,  # so that another user of a shared folder can try it too
        fallback_to_soft=False,  # that would outlive a killed run, and keep it from being resumed
    )
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(if_taken) from None
    except OSError:
        pass  # the file system has no locks; or it is read-only, which the first write reports
    try:
        yield
    finally:
        if lock.is_locked:
            with suppress(OSError):
                file.unlink()  # before the release, so that nobody can lock a file about to vanish
            lock.release()
