"""What all kinds of table have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

from coach.demonstrations.tables.columns import Roles
from coach.env_spec import Array, Arrays
from coach.errors import InputError

CELLS_IN_A_CHUNK = 100_000


class Chunk(NamedTuple):
    """Some consecutive rows of a table."""

    rows: Array
    """[N] the number by which the user finds each row."""
    cells: Arrays
    """[N, ...] by column. Text, and whatever else is no number, is an array of `str` objects."""


class Table(ABC):
    """A source of rows, which is read a chunk at a time."""

    name: str
    columns: Roles
    """The columns to read, spelled as in the table."""
    decimal = "."
    """The decimal mark of numbers that are text."""

    @abstractmethod
    def chunks(self) -> Iterator[Chunk]:
        """Yield all rows, in the table's order."""

    @property
    def used_columns(self) -> list[str]:
        return list(dict.fromkeys(name for names in self.columns.values() for name in names))

    def error(self, row: int, problem: str) -> InputError:
        """The error for a problem in a row."""
        return InputError(f"{self.name}, row {row}: {problem}")
