"""Reading a run's logs as they grow. A line that is half written, or damaged, is left out."""

import csv
import itertools
import json
import math
import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from coach.env_spec import Array, Arrays

CHUNK_BYTES = 4 * 2**20
"""What is read in one go, and so the longest line."""
MAX_COLUMNS = 200
SAMPLED_PLACES = 200
_TAIL_BYTES, _SEAL_BYTES = 4096, 256

_T = TypeVar("_T")


class Log(ABC):
    """The numbers in one file, by column. `find` gives the file, or None while there is none.

    Unless they are to be `exact`, they keep seven digits, which is enough for a chart.
    """

    _block_bytes: int
    """Enough for a whole line, wherever the block starts."""
    _lines_in_block: int

    def __init__(self, find: Callable[[], Path | None], *, exact: bool = False) -> None:
        self._find, self._exact = find, exact
        self._forget()

    def _forget(self) -> None:
        self._columns: Arrays = {}
        self._sample: Arrays | None = None
        self._offset, self._seal = 0, b""

    @abstractmethod
    def _parse(self, descriptor: int, lines: list[bytes]) -> Arrays:
        """Columns of equal length, with NaN where a line has no number."""

    def read(self, has_time: Callable[[], bool] = lambda: True) -> tuple[Arrays, bool]:
        """The columns, and whether they are whole. Without time to read on, they are a sample."""
        found = self._opened(lambda descriptor, size: self._read(descriptor, size, has_time))
        return found or ({}, True)

    def tail(self) -> Arrays:
        """The last lines, whatever the file's size."""

        def last_lines(descriptor: int, size: int) -> Arrays:
            start = max(0, size - _TAIL_BYTES)
            lines = os.pread(descriptor, _TAIL_BYTES, start).split(b"\n")
            return self._parse(descriptor, lines[bool(start) : -1])

        return self._opened(last_lines) or {}

    def _opened(self, use: Callable[[int, int], _T]) -> _T | None:
        if path := self._find():
            with suppress(OSError), path.open("rb", buffering=0) as file:
                return use(file.fileno(), os.fstat(file.fileno()).st_size)
        return None

    def _read(
        self, descriptor: int, size: int, has_time: Callable[[], bool]
    ) -> tuple[Arrays, bool]:
        if os.pread(descriptor, len(self._seal), self._offset - len(self._seal)) != self._seal:
            self._forget()  # a resumed run has cut its log, or another run has taken its place
        while self._offset < size:
            is_little = size - self._offset <= SAMPLED_PLACES * self._block_bytes  # as a sample is
            if not is_little and not has_time():
                if self._sample is None:
                    self._sample = self._parse(descriptor, self._sampled(descriptor, size))
                return self._sample, False
            chunk = os.pread(descriptor, CHUNK_BYTES, self._offset)
            end = chunk.rfind(b"\n") + 1 or (len(chunk) if len(chunk) == CHUNK_BYTES else 0)
            if not end:
                break
            more = self._parse(descriptor, chunk[:end].split(b"\n")[:-1])
            self._columns = _joined(self._columns, more)
            self._offset, self._seal = self._offset + end, chunk[max(0, end - _SEAL_BYTES) : end]
        self._sample = None
        return self._columns, True

    def _arrays(self, columns: Iterable[tuple[str, Any]]) -> Arrays:
        with np.errstate(over="ignore"):
            return {
                name: np.array(values, "f8" if self._exact or name == "env_steps" else "f4")
                for name, values in columns
            }

    def _sampled(self, descriptor: int, size: int) -> list[bytes]:
        """Lines from evenly spaced places, in order."""
        lines: list[bytes] = []
        for start in np.linspace(0, size - self._block_bytes, SAMPLED_PLACES, dtype=int).tolist():
            block = os.pread(descriptor, self._block_bytes, start).split(b"\n")
            lines += block[bool(start) : -1][: self._lines_in_block]
        return lines


class CsvLog(Log):
    _block_bytes = _lines_in_block = 512

    def _parse(self, descriptor: int, lines: list[bytes]) -> Arrays:
        header = os.pread(descriptor, _TAIL_BYTES, 0).partition(b"\n")[0]
        names = [name.strip().lower() for name in _cells(header)][:MAX_COLUMNS]
        rows = lines[1:] if lines and lines[0] == header else lines
        try:
            with warnings.catch_warnings(action="ignore"):  # of an empty list
                table = np.loadtxt(rows, delimiter=",", comments=None, ndmin=2)
            table = table.reshape(len(table), len(names))
        except ValueError:
            whole = [cells for cells in map(_cells, rows) if len(cells) == len(names)]
            table = np.array([list(map(_number, cells)) for cells in whole])
            table = table.reshape(len(whole), len(names))
        return self._arrays(zip(names, table.T, strict=True))


class JsonLog(Log):
    _block_bytes, _lines_in_block = 2048, 1

    def _parse(self, descriptor: int, lines: list[bytes]) -> Arrays:
        parsed = _json(b"[" + b",".join(lines) + b"]") or map(_json, lines)  # at once is faster
        rows = [row for row in parsed if isinstance(row, dict)]
        names = list(dict.fromkeys(itertools.chain.from_iterable(rows)))[:MAX_COLUMNS]
        return self._arrays((name, _numbers([row.get(name) for row in rows])) for name in names)


def log_kind(name: str) -> type[Log]:
    return JsonLog if name.endswith(".jsonl") else CsvLog


def read_columns(path: Path) -> Arrays:
    """All of a log, exactly. One that is missing or cannot be read has no columns."""
    return log_kind(path.name)(lambda: path, exact=True).read()[0]


def read_points(path: Path, x: str, y: str) -> tuple[Array, Array]:
    """Two columns, in the lines where both are finite."""
    columns = read_columns(path)
    if x not in columns or y not in columns:
        return np.empty(0), np.empty(0)
    known = np.isfinite(columns[x]) & np.isfinite(columns[y])
    return columns[x][known], columns[y][known]


def _json(text: bytes) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _cells(line: bytes) -> list[str]:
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


def _joined(*parts: Arrays) -> Arrays:
    names = list(dict.fromkeys(itertools.chain(*parts)))[:MAX_COLUMNS]
    blanks = [np.full(max(map(len, part.values()), default=0), np.nan, "f4") for part in parts]
    return {
        name: np.concatenate(
            [part.get(name, blank) for part, blank in zip(parts, blanks, strict=True)]
        )
        for name in names
    }
