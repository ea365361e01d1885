"""A CSV file as programs and spreadsheets save it. Its rows are numbered as in a spreadsheet."""

import csv
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from coach.demonstrations.tables.columns import Roles, find_columns, matches
from coach.demonstrations.tables.numerals import possible_marks
from coach.demonstrations.tables.table import CELLS_IN_A_CHUNK, Chunk, Table
from coach.errors import InputError
from coach.text import open_text

SEPARATORS = (",", ";", "\t", "|")
LAST_HEADER_ROW = 100
_MAX_LINE_LENGTH = 2**20


class CsvTable(Table):
    """Finds the header and the separator by the columns that the user has named.

    Args:
        decimal: the decimal mark. By default the first number that settles it decides.
    """

    def __init__(self, path: Path, roles: Roles, decimal: str | None) -> None:
        self.name = str(path)
        self._path = path
        self._separator, self._header_row, self._header = self._find_header(roles)
        where = f"The header of {path}, in row {self._header_row},"
        self.columns = find_columns(roles, self._header, where)
        self.decimal = decimal or self._find_decimal_mark()

    def chunks(self) -> Iterator[Chunk]:
        places = {name: self._header.index(name) for name in self.used_columns}
        size = CELLS_IN_A_CHUNK // len(self._header)
        rows = self._data_rows()
        while batch := list(itertools.islice(rows, size)):
            numbers, cells = zip(*batch, strict=True)
            grid = np.array(cells, object)
            yield Chunk(np.array(numbers), {name: grid[:, at] for name, at in places.items()})

    def _data_rows(self) -> Iterator[tuple[int, list[str]]]:
        """The rows beneath the header, each as wide as it, without empty ones and its repeats."""
        width = len(self._header)
        rows = self._rows(self._separator, strict=True)
        _, header = next(itertools.islice(rows, self._header_row - 1, None))
        for number, cells in rows:
            if cells == header or not "".join(cells).strip():
                continue
            if len(cells) != width:
                if "".join(cells[width:]).strip():
                    raise self.error(
                        number,
                        f"it has {len(cells)} cells, and the header has {width}. Put quotes "
                        f"around a cell that contains {self._separator!r}.",
                    )
                cells = (cells + [""] * width)[:width]
            yield number, cells

    def _rows(self, separator: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
        number = 0
        with open_text(self._path) as file:
            lines = self._checked(iter(lambda: file.readline(_MAX_LINE_LENGTH), ""))
            skips_spaces = separator != "\t"
            reader = csv.reader(
                lines, delimiter=separator, skipinitialspace=skips_spaces, strict=strict
            )
            try:
                for number, cells in enumerate(reader, 1):
                    yield number, cells
            except csv.Error as error:
                if strict:
                    raise self.error(number + 1, f"{error}. Check its quotes.") from None

    def _checked(self, lines: Iterable[str]) -> Iterator[str]:
        for line in lines:
            if "\0" in line:
                raise InputError(f"{self.name} is no text. Save it as CSV or Parquet.")
            if len(line) == _MAX_LINE_LENGTH:
                raise InputError(f"{self.name} has a line of over a million characters.")
            yield line

    def _find_header(self, roles: Roles) -> tuple[str, int, list[str]]:
        """The separator, number and cells of the first row that has most of the named columns."""
        names = [name for names in roles.values() for name in names]
        best = None
        best_score = (0, False)
        for separator in SEPARATORS:
            rows = self._rows(separator, strict=False)
            for number, cells in itertools.islice(rows, LAST_HEADER_ROW):
                header = [cell.strip() for cell in cells]
                while header and not header[-1]:
                    header.pop()
                found = sum(bool(matches(name, header)) for name in names)
                score = (found, len(header) > 1)
                if header and (best is None or score > best_score):
                    best, best_score = (separator, number, header), score
                if found == len(names) and len(header) > 1:
                    return separator, number, header
        if best is None:
            raise InputError(f"{self.name} has no header in its first {LAST_HEADER_ROW} rows.")
        return best

    def _find_decimal_mark(self) -> str:
        numeric = [names for role, names in self.columns.items() if role not in ("episode", "time")]
        places = [self._header.index(name) for names in numeric for name in names]
        doubtful = None
        for number, cells in self._data_rows():
            for text in (cells[at] for at in places if "." in cells[at] or "," in cells[at]):
                marks = possible_marks(text)
                if len(marks) == 1:
                    return marks[0]
                is_plain = self._separator == "," and "," not in text
                if marks and not is_plain and doubtful is None:
                    doubtful = number, text
        if doubtful:
            number, text = doubtful
            raise self.error(
                number,
                f"{text!r} may have decimals or thousands, and no other number tells which. Give "
                "the decimal mark, '.' or ',', as decimal.",
            )
        return "."
