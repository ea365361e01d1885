"""Reading a run's logs as they grow. A line that is half written, or damaged, is left out."""

import csv
import itertools
import json
import math
import os
import re
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from coach.env_spec import Array, Arrays
from coach.runs.episode_info import INFO_PREFIX

CHUNK_BYTES = 4 * 2**20
"""How much is read in one go. No line may be longer."""
MAX_COLUMNS = 256
SAMPLED_PLACES = 200
"""A log that there is no time to read is sampled at this many places."""
_TAIL_BYTES = 4096
_REMEMBERED_BYTES = 256
_MAX_HEADER_BYTES = 2**17
_COLUMNS_OF_SHORT_LINE = 8
_LARGEST_POINT = np.float64(1e100)
_EMPTY_CELL = re.compile(rb",(?=,|\r?$)", re.MULTILINE)


class LogReader(ABC):
    """Reads the numbers of one log by column, and parses each line only once.

    Args:
        find: gives the file, or None while there is none.
        exact: keep float64. Otherwise numbers keep seven digits, which is enough for a chart.
    """

    _block_bytes: int
    """The size of one sample. It holds a whole short line, wherever it starts."""
    _lines_in_block: int
    """How many lines of each sample to keep."""

    def __init__(self, find: Callable[[], Path | None], *, exact: bool = False) -> None:
        self._find = find
        self._exact = exact
        self._start_over()

    def _start_over(self) -> None:
        self._columns: Arrays = {}
        self._sample: Arrays | None = None
        self._offset = 0
        self._last_bytes = b""
        """What the file held just before `_offset`. If that changes, it has been rewritten."""

    @abstractmethod
    def _parse(self, file: BinaryIO, lines: list[bytes]) -> Arrays:
        """Columns of equal length, with NaN where a line has no number."""

    def _line_scale(self, file: BinaryIO) -> int:
        """How many times longer this file's lines may be than short ones."""
        return 1

    def read(self, has_time: Callable[[], bool] = lambda: True) -> tuple[Arrays, bool]:
        """The columns, and whether they are whole.

        Once `has_time` says no, the columns are a sample, and the next call reads on.
        """
        if path := self._find():
            with suppress(OSError), path.open("rb", buffering=0) as file:
                return self._read_on(file, has_time)
        return {}, True

    def tail(self) -> Arrays:
        """The columns of the last few lines, whatever the file's size."""
        if path := self._find():
            with suppress(OSError), path.open("rb", buffering=0) as file:
                count = _TAIL_BYTES * self._line_scale(file)
                return self._parse(file, _whole_lines(file, max(0, _size(file) - count), count))
        return {}

    def _read_on(self, file: BinaryIO, has_time: Callable[[], bool]) -> tuple[Arrays, bool]:
        size = _size(file)
        known = len(self._last_bytes)
        if _read_at(file, self._offset - known, known) != self._last_bytes:
            self._start_over()  # a resumed run has cut its log, or it has gained a column
        block_bytes = self._block_bytes * self._line_scale(file)
        while self._offset < size:
            is_sampling_cheaper = size - self._offset > SAMPLED_PLACES * block_bytes
            if is_sampling_cheaper and not has_time():
                if self._sample is None:
                    self._sample = self._parse(file, self._sample_lines(file, size, block_bytes))
                return self._sample, False
            chunk = _read_at(file, self._offset, CHUNK_BYTES)
            end = chunk.rfind(b"\n") + 1
            if not end:
                if len(chunk) < CHUNK_BYTES:  # the last line is still being written
                    break
                end = len(chunk)  # the line is too long, and is skipped
            new_columns = self._parse(file, chunk[:end].split(b"\n")[:-1])
            self._columns = _concatenate(self._columns, new_columns)
            self._offset += end
            self._last_bytes = chunk[max(0, end - _REMEMBERED_BYTES) : end]
        self._sample = None
        return self._columns, True

    def _as_arrays(self, columns: Iterable[tuple[str, Any]]) -> Arrays:
        with np.errstate(over="ignore"):
            return {
                name: np.array(values, "f8" if self._exact or name == "env_steps" else "f4")
                for name, values in columns
            }

    def _sample_lines(self, file: BinaryIO, size: int, block_bytes: int) -> list[bytes]:
        """Lines from evenly spaced places, in order."""
        lines: list[bytes] = []
        for start in np.linspace(0, size - block_bytes, SAMPLED_PLACES, dtype=int).tolist():
            lines += _whole_lines(file, start, block_bytes)[: self._lines_in_block]
        return lines


class CsvLogReader(LogReader):
    """Reads a log with a header and a row of numbers on each line. An empty cell is NaN."""

    _block_bytes = 512
    _lines_in_block = 512

    def _line_scale(self, file: BinaryIO) -> int:
        return 1 + min(_header(file).count(b","), MAX_COLUMNS) // _COLUMNS_OF_SHORT_LINE

    def _parse(self, file: BinaryIO, lines: list[bytes]) -> Arrays:
        header = _header(file)
        names = column_names(header)[:MAX_COLUMNS]
        rows = lines[1:] if lines and lines[0] == header else lines
        if any(name.startswith(INFO_PREFIX) for name in names):
            rows = _EMPTY_CELL.sub(b",nan", b"\n".join(rows)).split(b"\n")
        try:
            with warnings.catch_warnings(action="ignore"):  # NumPy warns of an empty list
                table = np.loadtxt(rows, delimiter=",", comments=None, ndmin=2)
            table = table.reshape(len(table), len(names))
        except ValueError:  # some row is damaged, so parse them one by one
            whole = [cells for cells in map(_cells, rows) if len(cells) == len(names)]
            table = np.array([list(map(_number, cells)) for cells in whole])
            table = table.reshape(len(whole), len(names))
        return self._as_arrays(zip(names, table.T, strict=True))


class JsonLogReader(LogReader):
    """Reads a log with a JSON object on each line."""

    _block_bytes = 2048
    _lines_in_block = 1

    def _parse(self, file: BinaryIO, lines: list[bytes]) -> Arrays:
        parsed = _json_or_none(b"[" + b",".join(lines) + b"]")
        if parsed is None:  # some line is damaged, so parse them one by one
            parsed = map(_json_or_none, lines)
        rows = [row for row in parsed if isinstance(row, dict)]
        names = list(dict.fromkeys(itertools.chain.from_iterable(rows)))[:MAX_COLUMNS]
        return self._as_arrays((name, _numbers([row.get(name) for row in rows])) for name in names)


def open_log(name: str, find: Callable[[], Path | None], *, exact: bool = False) -> LogReader:
    """The right kind of reader for a log with this file name."""
    if name.endswith(".jsonl"):
        return JsonLogReader(find, exact=exact)
    return CsvLogReader(find, exact=exact)


def read_columns(path: Path) -> Arrays:
    """All of a log, exactly. One that is missing or cannot be read has no columns."""
    columns, _ = open_log(path.name, lambda: path, exact=True).read()
    return columns


def read_points(path: Path, x: str, y: str) -> tuple[Array, Array]:
    """Two columns of a log, from the lines where both are finite and can be plotted."""
    columns = read_columns(path)
    if x not in columns or y not in columns:
        return np.empty(0), np.empty(0)
    is_sound = (np.abs(columns[x]) < _LARGEST_POINT) & (np.abs(columns[y]) < _LARGEST_POINT)
    return columns[x][is_sound], columns[y][is_sound]


def _size(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size


def _read_at(file: BinaryIO, start: int, count: int) -> bytes:
    file.seek(start)
    return file.read(count)


def _whole_lines(file: BinaryIO, start: int, count: int) -> list[bytes]:
    """The lines that lie wholly within `count` bytes from `start`."""
    lines = _read_at(file, start, count).split(b"\n")[:-1]
    return lines[1:] if start else lines


def _json_or_none(text: bytes) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _header(file: BinaryIO) -> bytes:
    return _read_at(file, 0, _MAX_HEADER_BYTES).partition(b"\n")[0]


def column_names(header: bytes) -> list[str]:
    """The names in a CSV header. Coach's own may have any case and spacing, but not `info`'s."""
    return [
        cell if cell.startswith(INFO_PREFIX) else cell.strip().lower() for cell in _cells(header)
    ]


def _cells(line: bytes) -> list[str]:
    """The cells of one line of a CSV file, or none if it is damaged."""
    try:
        return next(csv.reader([line.decode("utf-8-sig", "replace")]), [])
    except csv.Error:
        return []


def _numbers(values: list[Any]) -> Array:
    try:
        return np.fromiter(values, float)
    except (TypeError, ValueError, OverflowError):
        return np.fromiter(map(_number, values), float)


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def _concatenate(first: Arrays, second: Arrays) -> Arrays:
    """The rows of two tables. A column that one of them lacks is NaN in its rows."""
    names = list(first | second)[:MAX_COLUMNS]
    return {name: np.concatenate([_column(first, name), _column(second, name)]) for name in names}


def _column(table: Arrays, name: str) -> Array:
    if name in table:
        return table[name]
    rows = max(map(len, table.values()), default=0)
    return np.full(rows, np.nan, "f4")
