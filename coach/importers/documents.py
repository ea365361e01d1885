"""What the readers make of a file: plain data that remembers its lines."""

import re
import reprlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from coach.errors import InputError

MAX_BYTES = 200_000
MAX_NESTING = 30
MAX_VALUES = 50_000
"""Counted with every alias and variable written out."""


class LineError(InputError):
    """A refusal of one line. Whoever knows the file's name puts it in front."""

    def __init__(self, line: int, reason: str) -> None:
        super().__init__(f"line {line}: {reason}")


class SourceDict(dict[str, Any]):
    """A mapping that knows the line of each key, and of the earlier ones that a key replaced."""

    def __init__(self, pairs: Iterable[tuple[str, Any]] = (), line: int = 1) -> None:
        super().__init__(pairs)
        self.line = line
        self.lines: dict[str, int] = {}
        self.repeated: dict[str, int] = {}

    def put(self, key: str, value: Any, line: int) -> None:
        self[key], self.lines[key] = value, line

    def line_of(self, key: str) -> int:
        return self.lines.get(key, self.line)

    def take(self, other: "SourceDict") -> None:
        for key, value in other.items():
            self.put(key, value, other.line_of(key))


@dataclass(frozen=True, eq=False)
class UnevaluatedCode:
    """Python that was not run: a name such as `nn.ReLU`, a call of one, or anything else."""

    name: str
    line: int
    arguments: list[Any] = field(default_factory=list)
    keywords: SourceDict = field(default_factory=SourceDict)
    owner: Any = None
    """That whose method is called, or whose item is taken."""

    @property
    def last_name(self) -> str:
        return self.name.rpartition(".")[2]

    def __repr__(self) -> str:
        return self.name


def require_within_limits(value: Any, line: int) -> None:
    """Refuse what is too deep or too large once written out, and what contains itself."""
    level, count = [value], 0
    for _ in range(MAX_NESTING + 1):
        inner: list[Any] = []
        for each in level:
            if isinstance(each, dict | list | tuple):
                inner += each.values() if isinstance(each, dict) else each
            if count + len(inner) > MAX_VALUES:
                raise too_large(line)
        if not inner:
            return
        level, count = inner, count + len(inner)
    raise too_deep(line)


def too_deep(line: int) -> LineError:
    return LineError(line, f"values may be nested at most {MAX_NESTING} deep.")


def too_large(line: int) -> LineError:
    return LineError(line, f"written out, the file has more than {MAX_VALUES:,} values.")


def plain(value: Any) -> Any:
    """`value` with ordinary dicts."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return type(value)(map(plain, value)) if isinstance(value, list | tuple) else value


class _BriefRepr(reprlib.Repr):
    repr_SourceDict = reprlib.Repr.repr_dict

    def __init__(self) -> None:
        super().__init__()
        self.maxlevel, self.maxstring, self.maxother = 3, 70, 60


def brief(value: Any) -> str:
    """A value for a message."""
    return printable(_BriefRepr().repr(value))


def printable(text: str) -> str:
    """A file's own words on one short line, with nothing that would steer a terminal."""
    text = re.sub(r"\s+", " ", text[:200])
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
