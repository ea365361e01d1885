"""Tables whose columns have types: arrays, whose rows count from 0, and Parquet, from 1."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from coach.demonstrations.arrow import import_pyarrow
from coach.demonstrations.tables.columns import Roles, find_columns
from coach.demonstrations.tables.table import CELLS_IN_A_CHUNK, Chunk, Table
from coach.env_spec import Array
from coach.errors import InputError


class ArrayTable(Table):
    """Columns by name, as in a dict, a pandas DataFrame or an open `.npz` file."""

    def __init__(self, arrays: Any, roles: Roles) -> None:
        self.name = "The table"
        header = [key for key in arrays.keys() if isinstance(key, str)]  # noqa: SIM118 - no dict
        self.columns = find_columns(roles, header, self.name)
        self._arrays = {name: _as_array(name, arrays) for name in self.used_columns}
        lengths = {name: len(array) for name, array in self._arrays.items()}
        if len(set(lengths.values())) > 1:
            raise InputError(f"Each column needs a row for each step, but they have {lengths}.")
        self._length = max(lengths.values())

    def chunks(self) -> Iterator[Chunk]:
        width = sum(math.prod(array.shape[1:]) for array in self._arrays.values())
        size = CELLS_IN_A_CHUNK // width + 1
        for start in range(0, self._length, size):
            rows = np.arange(start, min(start + size, self._length))
            yield Chunk(rows, {name: _cells(each[rows]) for name, each in self._arrays.items()})


class ParquetTable(Table):
    """A Parquet file. A cell may hold a list of numbers, of the same length in every row."""

    def __init__(self, path: Path, roles: Roles) -> None:
        self.name = str(path)
        self._arrow = import_pyarrow(f"{path} is a Parquet file")
        self._path = path
        try:
            header = self._arrow.parquet.read_schema(path).names
        except (self._arrow.ArrowException, OSError) as error:
            raise self._damaged(error) from None
        self.columns = find_columns(roles, header, self.name)
        self._list_lengths: dict[str, int] = {}

    def chunks(self) -> Iterator[Chunk]:
        names = self.used_columns
        size = CELLS_IN_A_CHUNK // len(names) // 4 + 1
        first = 1
        try:
            # Buffering ahead would hold on to all that has been read.
            with self._arrow.parquet.ParquetFile(self._path, pre_buffer=False) as file:
                for batch in file.iter_batches(size, columns=names, use_threads=False):
                    rows = np.arange(first, first + len(batch))
                    first += len(batch)
                    yield Chunk(rows, {name: self._read(name, batch, rows) for name in names})
        except (self._arrow.ArrowException, OSError) as error:
            raise self._damaged(error) from None

    def _read(self, name: str, batch: Any, rows: Array) -> Array:
        column = batch[name]
        if not self._arrow.types.is_nested(column.type):
            return _cells(column.to_numpy(zero_copy_only=False))
        if not hasattr(column, "value_lengths") or self._arrow.types.is_nested(
            column.type.value_type
        ):
            raise InputError(f"The column {name!r} is a {column.type}. Give it as flat lists.")
        lengths = column.value_lengths().fill_null(0).to_numpy()
        is_filled = lengths > 0
        width = self._list_lengths.setdefault(name, max(int(lengths[is_filled.argmax()]), 1))
        if (is_wrong := is_filled & (lengths != width)).any():
            at = is_wrong.argmax()
            raise self.error(rows[at], f"{name!r} has {lengths[at]} values, and not {width}.")
        values = _cells(column.flatten().to_numpy(zero_copy_only=False)).reshape(-1, width)
        if is_filled.all():
            return values
        cells = np.full((len(rows), width), "", object)
        cells[is_filled] = values.astype(str)
        return cells

    def _damaged(self, error: Exception) -> InputError:
        return InputError(f"{self.name} is a damaged Parquet file: {error}")


def _as_array(name: str, arrays: Any) -> Array:
    try:
        column = arrays[name]
        array = np.asarray(column)
        if isinstance(column, np.ma.MaskedArray) and column.mask.any():
            array = array.astype(object)
            array[column.mask] = None  # a gap, whatever number lies beneath it
        if array.dtype == object and array.ndim == 1 and array.size and np.ndim(array[0]):
            array = np.stack(list(array))  # a DataFrame's column of lists
    except ValueError as error:
        raise InputError(f"The column {name!r} is no array: {error}") from None
    if not array.ndim or 0 in array.shape[1:]:
        raise InputError(f"The column {name!r} needs one or more values for each step.")
    return array


def _cells(values: Array) -> Array:
    """Numbers as they are, and all else as text, which is empty where a value is missing."""
    if values.dtype.kind in "biuf":
        return values
    if values.dtype.kind == "S":
        values = np.strings.decode(values, errors="backslashreplace")
    texts = values.astype(str).astype(object)
    if values.dtype.kind != "U":
        import pandas

        texts[pandas.isna(values)] = ""
    return texts
