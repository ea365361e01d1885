"""Standard output that cannot be written: a full disk, a closed pipe or a closed terminal."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import Any, TextIO, cast

from coach.errors import RunError


class OutputError(RunError):
    """Standard output cannot be written."""


class _GuardedOutput:
    """Stands in for `sys.stdout`. Its first failure is an `OutputError`, and then it is silent."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.failure: OutputError | None = None

    def write(self, text: str) -> int:
        if not self.failure:
            try:
                self._stream.write(text)
            except OSError as error:
                raise self._give_up(error) from error
        return len(text)

    def flush(self) -> None:
        if not self.failure:
            try:
                self._stream.flush()
            except OSError as error:
                raise self._give_up(error) from error

    def _give_up(self, error: OSError) -> OutputError:
        cause = error.strerror or error
        if isinstance(error, BrokenPipeError):
            cause = "the program that read it has ended"
        self.failure = OutputError(f"Cannot write to standard output: {cause}.")
        discard_output(self._stream)
        return self.failure

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def guarding_output() -> Iterator[None]:
    """Raise `OutputError` if standard output fails within the block, at the latest as it ends."""
    if sys.stdout is None:  # as after `>&-`
        raise OutputError("Cannot write to standard output: it is closed.")
    guarded = _GuardedOutput(sys.stdout)
    with redirect_stdout(cast(TextIO, guarded)):
        try:
            yield
        except SystemExit:  # as after --help
            guarded.flush()
            raise
        guarded.flush()
    if guarded.failure:
        raise guarded.failure


def is_output_lost() -> bool:
    """Whether standard output has failed, so that what is printed there reaches nobody."""
    return isinstance(getattr(sys.stdout, "failure", None), OutputError)


def discard_output(stream: TextIO) -> None:
    """Send a broken stream nowhere, or Python would fail in flushing it as it exits."""
    with suppress(OSError), open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), stream.fileno())


def print_to_stderr(text: str) -> None:
    """Print a warning or an error. If that fails too, there is nobody left to tell."""
    try:
        print(text, file=sys.stderr, flush=True)
    except OSError:
        discard_output(sys.stderr)
