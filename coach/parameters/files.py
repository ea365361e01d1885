"""Reading a file that a user names, with a limit on its size."""

from pathlib import Path

from coach.errors import InputError


def read_bytes(path: Path, field: str, most: int) -> bytes:
    """Read a regular file of at most `most` bytes. Errors say that `field` named it."""
    try:
        if not path.is_file():
            finding = "is not a file" if path.exists() else "does not exist"
            where = "" if path.is_absolute() else f" A relative path starts from {Path.cwd()}."
            raise InputError(f"{field} names {path}, which {finding}.{where}")
        if (size := path.stat().st_size) > most:
            raise InputError(
                f"{field} names {path}, which has {size:,} bytes. The most is {most:,}."
            )
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{field} names {path}, which cannot be read: {error.strerror}.") from None
