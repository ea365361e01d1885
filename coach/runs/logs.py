"""Files that are appended to: lines of text, and TensorBoard's events."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from coach.errors import RunError
from coach.runs.files import cannot_write, writing


class Log:
    """Once a write has failed, so does `sync`: no checkpoint may get ahead of a log."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._failure: RunError | None = None
        with writing(path):
            path.parent.mkdir(exist_ok=True)
            self._file = path.open("ab")
        self.is_new = not self._file.tell()

    def write(self, data: bytes, *, flush: bool = True) -> None:
        try:
            self._file.write(data)
            if flush:
                self._file.flush()
        except OSError as error:
            self._failure = cannot_write(self._path, error)
            raise self._failure from error

    def row(self, *cells: object, flush: bool = True) -> None:
        self.write(",".join(map(str, cells)).encode() + b"\n", flush=flush)

    def sync(self) -> None:
        if self._failure:
            raise self._failure
        with writing(self._path):
            self._file.flush()
            os.fsync(self._file.fileno())

    def close(self) -> None:
        with suppress(OSError):  # only what came after the last checkpoint can be left
            self._file.close()


class Events(Log):
    """TensorBoard's own writer would lose its last seconds to a kill, and fail in its thread."""

    def __init__(self, folder: Path, step: int) -> None:
        """TensorBoard is told to drop what older files in `folder` have past `step`."""
        from tensorboard.compat.proto.event_pb2 import Event, SessionLog
        from tensorboard.summary.writer.record_writer import RecordWriter

        is_resumed = folder.exists()
        super().__init__(folder / f"events.out.tfevents.{time.time():.6f}.coach")
        self._event: Any = Event
        self._records: Any = RecordWriter(self)
        self._add(Event(file_version="brain.Event:2"))
        for _ in range(2 * is_resumed):  # its server passes over the first that it ever sees
            self._add(Event(step=step + 1, session_log=SessionLog(status=SessionLog.START)))

    def plot(self, step: int, group: str, values: dict[str, float]) -> None:
        event = self._event(step=step)
        for name, value in values.items():
            event.summary.value.add(tag=f"{group}/{name}", simple_value=value)
        self._add(event)

    def _add(self, event: Any) -> None:
        event.wall_time = time.time()
        self._records.write(event.SerializeToString())


def cut(path: Path, keep: Callable[[int, bytes], bool]) -> None:
    """End a file before its first line that is half written, or that `keep(index, line)` drops."""
    with writing(path), suppress(FileNotFoundError), path.open("r+b") as file:
        end = 0
        for index, line in enumerate(file):
            with suppress(ValueError):  # a header; or not Coach's, so not Coach's to remove
                if not line.endswith(b"\n") or not keep(index, line):
                    break
            end += len(line)
        file.truncate(end)
