"""Writing safely: a file is whole or untouched, and a folder has one writer."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from coach.errors import RunError
from coach.locks import exclusively


def cannot_write(path: Path, error: OSError) -> RunError:
    return RunError(f"Cannot write {path}: {error.strerror or error}.")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Raise any OSError within the block as a RunError that names `path`."""
    try:
        yield
    except OSError as error:
        raise cannot_write(path, error) from error


@contextmanager
def replacing(path: Path, before: Callable[[], None] | None = None) -> Iterator[BinaryIO]:
    """Write a file atomically: to a temporary one, which is synced and then renamed to `path`.

    Args:
        before: called just before the rename.
    """
    partial = path.with_name(f".{path.name}.partial")
    try:
        with writing(path):
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if before:
                before()
            partial.replace(path)
    finally:
        with suppress(OSError):
            partial.unlink()


def remove_partial_files(folder: Path) -> None:
    """Delete the temporary files that `replacing` left in a run's folder when it was killed."""
    for pattern in ("", "checkpoints/", "checkpoints/blocks/", "gifs/"):
        for path in folder.glob(f"{pattern}.*.partial"):
            with suppress(OSError):
                path.unlink()


def sync_folder(folder: Path) -> None:
    """Make a folder's file names survive a loss of power, where the file system can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def locked(folder: Path) -> AbstractContextManager[None]:
    """Keep other runs from writing to `folder`."""
    return exclusively(folder, f"The run in {folder} is still going. Stop it first.")


def write_json(path: Path, data: Any) -> None:
    with replacing(path) as file:
        file.write(json.dumps(data, indent=2).encode() + b"\n")
