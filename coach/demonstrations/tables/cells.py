"""Reading a chunk's cells as numbers, flags, times and labels. A bad cell is named with its row."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np

from coach.demonstrations.tables.numerals import parse_number, possible_marks
from coach.demonstrations.tables.table import Chunk, Table
from coach.env_spec import Array
from coach.errors import InputError

_FLAGS = {"true": 1.0, "yes": 1.0, "y": 1.0, "t": 1.0, "false": 0.0, "no": 0.0, "n": 0.0, "f": 0.0}
_MISSING = {"", "nan", "na", "n/a", "#n/a", "null"}
_LARGEST = float(np.finfo(np.float32).max)


class Cells:
    """The cells of one chunk. A method's `skip` flags the rows in which a cell may be missing."""

    def __init__(self, table: Table, chunk: Chunk) -> None:
        self._table = table
        self.rows, self._cells = chunk
        self._no_rows = np.zeros(len(self.rows), bool)

    def raw(self, name: str) -> Array:
        return self._cells[name]

    def missing(self, name: str) -> Array:
        """[N] whether the column has no value."""
        cells = self._cells[name].reshape(len(self.rows), -1)
        if cells.dtype != object:
            return np.asarray(np.isnan(cells).all(axis=1))
        gaps = {text for text in set(cells.flat) if text.strip().casefold() in _MISSING}
        if not gaps:
            return self._no_rows
        return np.array([gaps.issuperset(row) for row in cells.tolist()])

    def numbers(self, name: str, skip: Array | None = None) -> Array:
        """[N, width] finite numbers. True and false are 1 and 0."""
        return self._read(name, skip, self._number, self._advice_on_number)

    def flags(self, name: str, skip: Array | None = None) -> Array:
        """[N, width] booleans."""
        advice = "Write 1 or 0, true or false, or yes or no."
        values = self._read(name, skip, self._number, lambda text: advice)
        self.require(name, (values == 0) | (values == 1), advice)
        return values.astype(bool)

    def times(self, name: str) -> Array:
        """[N, width] numbers, or dates as seconds."""
        advice = "Write a number, or a date as in 2024-01-31 13:45:00."
        return self._read(name, None, self._time, lambda text: advice)

    def labels(self, name: str, skip: Array | None = None) -> tuple[list[str], Array]:
        """The column's distinct values as text, by first appearance, and [N] indices into them."""
        import pandas

        cells = self.single(name, self._cells[name].reshape(len(self.rows), -1))
        skip = self._no_rows if skip is None else skip
        self.require(name, skip | ~self.missing(name), "Fill the gap.")
        indices = np.zeros(len(cells), int)
        indices[~skip], distinct = pandas.factorize(cells[~skip])
        return [str(each).strip() for each in distinct.tolist()], indices

    def single(self, name: str, values: Array) -> Array:
        """[N] the values of a column that must have one in each row."""
        if values.shape[1] != 1:
            raise InputError(f"The column {name!r} needs one value a row, not {values.shape[1]}.")
        return values[:, 0]

    def require(self, name: str, is_right: Array, advice: str | Callable[[str], str]) -> None:
        """Refuse the first cell of a column that [N] or [N, width] flags do not call right."""
        if is_right.all():
            return
        at, place = np.argwhere(~is_right.reshape(len(self.rows), -1))[0]
        text = str(self._cells[name].reshape(len(self.rows), -1)[at, place]).strip()
        found = f"{text!r:.60}" if text else "empty"
        if text.casefold() in _MISSING:
            advice = "Fill the gap, or leave the episode out."
        elif callable(advice):
            advice = advice(text)
        raise self._table.error(self.rows[at], f"{name!r} is {found}. {advice}")

    def _read(
        self,
        name: str,
        skip: Array | None,
        parse: Callable[[str], float],
        advice: Callable[[str], str],
    ) -> Array:
        cells = self._cells[name].reshape(len(self.rows), -1)
        values = self._parse(cells, parse) if cells.dtype == object else cells.astype(np.float64)
        if skip is not None and skip.any():
            values[skip & self.missing(name)] = 0
        self.require(name, np.abs(values) <= _LARGEST, advice)
        return values

    def _parse(self, cells: Array, parse: Callable[[str], float]) -> Array:
        """The values of texts, and NaN for any that has none."""
        texts = cells.ravel().tolist()
        with suppress(ValueError):  # nearly all chunks have only plain numbers
            if self._table.decimal == ".":
                return cells.astype(np.float64)
            if "." not in "".join(texts):
                plain = [float(text.replace(",", ".")) for text in texts]
                return np.reshape(plain, cells.shape)
        values = {text: parse(text) for text in set(texts)}
        return np.reshape([values[text] for text in texts], cells.shape)

    def _number(self, text: str) -> float:
        value = parse_number(text, self._table.decimal)
        return _FLAGS.get(text.strip().casefold(), math.nan) if value is None else value

    def _time(self, text: str) -> float:
        if (value := parse_number(text, self._table.decimal)) is not None:
            return value
        text = re.sub(r"^(\d\d)\.(\d\d)\.(\d{4})", r"\3-\2-\1", text.strip())
        text = re.sub(r"^(\d{4})/(\d\d)/", r"\1-\2-", text)
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            return math.nan
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()

    def _advice_on_number(self, text: str) -> str:
        marks = possible_marks(text)
        if marks and self._table.decimal not in marks:
            return f"This table's decimal mark is {self._table.decimal!r}. Use one mark throughout."
        return "Write a finite number that fits a float32, without a unit."
