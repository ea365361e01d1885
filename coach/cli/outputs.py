"""Checking a command's output file before the work begins."""

import os
from collections.abc import Collection
from pathlib import Path

from coach.errors import InputError


def output_file(name: str | Path, flag: str = "-o", endings: Collection[str] = ()) -> Path:
    """Check that a file can be written at `name`, and return its path.

    The file may exist already, and its folder need not exist yet.

    Args:
        name: the path that the user gave.
        flag: the flag that gave it, for error messages.
        endings: the allowed suffixes; any, if empty.
    """
    path = Path(name).expanduser()
    if endings and path.suffix.lower() not in endings:
        raise InputError(f"{flag} is {str(name)!r}, but must end in {' or '.join(endings)}.")
    try:
        if path.is_dir():
            raise InputError(f"{name} is a folder. Give {flag} the name of a file.")
        parent = next(folder for folder in path.absolute().parents if folder.exists())
    except OSError as error:
        raise InputError(f"Cannot write {name}: {error.strerror}.") from error
    if not (parent.is_dir() and os.access(parent, os.W_OK)):
        raise InputError(f"Cannot write {name}: {parent} is not a folder that can be written to.")
    return path


def new_file(name: str | Path, endings: Collection[str] = (), *, force: bool | None = None) -> Path:
    """Check the file of -o as `output_file` does, and also refuse it if it exists.

    `force` is the value of --force, or None for a command without that flag.
    """
    path = output_file(name, "-o", endings)
    if os.path.lexists(path) and not force:
        other_way = "" if force is None else ", or add --force"
        raise InputError(f"{name} exists. Choose another name with -o{other_way}.")
    return path


def make_folder_of(path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
