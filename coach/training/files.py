"""Writing safely: a file is whole or untouched, and a folder has one writer."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from coach.errors import InputError, RunError


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write to a neighbour of `path`, which takes its place once it is all on the disk."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise RunError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other runs from writing to `folder`. The lock ends with the process, however it ends."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"The run in {folder} is still going. Stop it first.") from None
        except OSError:
            pass  # some network file systems have no locks
        yield
    finally:
        os.close(descriptor)


def write_json(path: Path, data: Any) -> None:
    with replacing(path) as file:
        file.write(json.dumps(data, indent=2).encode() + b"\n")
