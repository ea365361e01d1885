"""Files that are appended to: lines of text, CSV tables, and TensorBoard's events."""

import csv
import io
import itertools
import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from coach.errors import RunError
from coach.runs.files import cannot_write, replacing, writing
from coach.runs.log_readers import column_names


class LogWriter:
    """Appends to a file.

    Once a write has failed, `sync` fails too, so that no checkpoint gets ahead of its logs.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._failure: RunError | None = None
        with writing(path):
            path.parent.mkdir(exist_ok=True)
            self._file = path.open("ab")

    def write(self, data: bytes, *, flush: bool = True) -> None:
        try:
            self._file.write(data)
            if flush:
                self._file.flush()
        except OSError as error:
            self._failure = cannot_write(self._path, error)
            raise self._failure from error

    def sync(self) -> None:
        """Put all that was written on the disk."""
        if self._failure:
            raise self._failure
        with writing(self._path):
            self._file.flush()
            os.fsync(self._file.fileno())

    def close(self) -> None:
        with suppress(OSError):  # only what came after the last checkpoint can be lost
            self._file.close()


class CsvLogWriter(LogWriter):
    """Appends rows of numbers to a CSV file, and adds a column when a row brings a new name.

    Args:
        columns: the header of a new file. A file that exists keeps its own.
    """

    def __init__(self, path: Path, columns: Sequence[str]) -> None:
        super().__init__(path)
        with writing(path), path.open("rb") as file:
            header = file.readline()
        self._columns = dict.fromkeys(column_names(header) or columns)
        if not header:
            self.write(_header_line(columns))

    def write_row(self, row: Mapping[str, float], *, flush: bool = True) -> None:
        """Append a line. The cell of a column that `row` lacks stays empty."""
        if not row.keys() <= self._columns.keys():
            self._add_columns([name for name in row if name not in self._columns])
        cells = [str(row.get(name, "")) for name in self._columns]
        self.write(",".join(cells).encode() + b"\n", flush=flush)

    def _add_columns(self, names: list[str]) -> None:
        """Rewrite the file with more columns. A reader or a kill finds the old one or the new."""
        self.sync()
        self._file.close()
        ending = b"," * len(names) + b"\n"
        try:
            with replacing(self._path) as new, self._path.open("rb") as old:
                old.readline()
                new.write(_header_line([*self._columns, *names]))
                new.writelines(line.rstrip(b"\r\n") + ending for line in old)
            with writing(self._path):
                self._file = self._path.open("ab")
        except RunError as error:
            self._failure = error
            raise
        self._columns |= dict.fromkeys(names)


def _header_line(names: Iterable[str]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerow(names)
    return text.getvalue().encode()


class TensorBoardWriter(LogWriter):
    """Writes scalars to a new event file in `folder`.

    TensorBoard's own writer would lose its last seconds to a kill, and would report a full disk
    only in its own thread. If the folder has older files, TensorBoard is told to drop what they
    hold after `step`.
    """

    def __init__(self, folder: Path, step: int) -> None:
        from tensorboard.compat.proto.event_pb2 import Event, SessionLog
        from tensorboard.summary.writer.record_writer import RecordWriter

        is_resumed = folder.exists()
        super().__init__(folder / f"events.out.tfevents.{time.time():.6f}.coach")
        self._make_event: Any = Event
        self._records: Any = RecordWriter(self)
        self._add(Event(file_version="brain.Event:2"))
        if is_resumed:
            restart = Event(step=step + 1, session_log=SessionLog(status=SessionLog.START))
            self._add(restart)
            self._add(restart)  # TensorBoard's server ignores the first one that it ever sees

    def write_scalars(self, step: int, values: dict[str, float]) -> None:
        event = self._make_event(step=step)
        for name, value in values.items():
            event.summary.value.add(tag=name, simple_value=value)
        self._add(event)

    def _add(self, event: Any) -> None:
        event.wall_time = time.time()
        self._records.write(event.SerializeToString())


def set_aside_if_foreign(path: Path, columns: Sequence[str], warn: Callable[[str], None]) -> None:
    """Rename a CSV log that rows cannot be added to, as after a spreadsheet has saved it with `;`.

    Args:
        columns: Coach's own. The first numbers the rows, and so must be the file's first too.
    """
    with writing(path), suppress(FileNotFoundError):
        with path.open("rb") as file:
            header = file.readline()
        if not header.endswith(b"\n") or column_names(header)[:1] == [columns[0]]:
            return
        names = (path.with_stem(f"{path.stem}-damaged-{count}") for count in itertools.count(1))
        kept = path.rename(next(name for name in names if not name.exists()))
        warn(
            f"{path} does not begin with the column {columns[0]!r}, so no rows can be added. It is "
            f"kept as {kept.name}, and the log begins anew."
        )


def truncate_log(path: Path, keep: Callable[[int, bytes], bool]) -> None:
    """End a file after its last whole line that `keep(index, line)` accepts.

    So one damaged line in the middle cannot take the rest with it. A line for which `keep` raises
    ValueError is a header, or is not Coach's. It stays if the line before it does.
    """
    with writing(path), suppress(FileNotFoundError), path.open("r+b") as file:
        position = end = 0
        is_kept = True
        for index, line in enumerate(file):
            position += len(line)
            with suppress(ValueError):
                is_kept = keep(index, line)
            if is_kept and line.endswith(b"\n"):
                end = position
        file.truncate(end)
