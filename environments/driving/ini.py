"""Parsing an INI file, in the encodings and line endings of any system."""

import math
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from coach.errors import InputError, did_you_mean
from coach.parameters.files import read_bytes
from coach.text import decode_text

MAX_BYTES = 100_000
_COMMENT = re.compile(r";.*|(^|\s)(#|//).*")
_ASSIGNMENT = re.compile(r"([^=:\[]+)[=:](.*)")
_QUOTES = "\"'\u2018\u2019\u201c\u201d"
_INVISIBLE = re.compile("[\ufeff\u200b-\u200f\u2060\x1a]")

T = TypeVar("T")


@dataclass(frozen=True)
class Entry:
    """A line `key=value`."""

    place: str
    """The file and the line."""
    section: str
    key: str
    value: str
    replaced_by: str = ""
    """A later line that gives the key another value."""

    def __str__(self) -> str:
        return f"{self.place}: {_shorten(f'{self.key}={self.value}')}"

    def refuse(self, reason: str) -> InputError:
        """The error to raise for a bad value."""
        return InputError(f"{self} {reason}")

    def number(self, low: float, high: float, hint: str = "", *, is_whole: bool = False) -> float:
        """The value as a number from `low` to `high`. `hint` is for one outside that range."""
        try:
            number = float(self.value.replace("−", "-"))
        except ValueError:
            number = math.nan
            hint = self._how_to_write(is_whole)
        if not low <= number <= high:
            bounds = f"of {low} or more" if high == math.inf else f"from {low} to {high}"
            raise self.refuse(f"must be a number {bounds}.{hint}")
        return number

    def _how_to_write(self, is_whole: bool) -> str:
        """Advice on a value that is no number, if its form shows what was meant."""
        if re.fullmatch(r"[-−+]?\d+,\d+", self.value) and not is_whole:
            return " Write it with a decimal point, and with no thousands separator."
        if len(re.findall(r"[\d.]+", self.value)) > 1:
            return " Give one number, with no thousands separator."
        return " Write it with no unit." if re.match(r"[-−+]?\d", self.value) else ""

    def integer(self, low: int, high: int) -> int:
        """The value as a whole number from `low` to `high`."""
        number = self.number(low, high, is_whole=True)
        if not number.is_integer():
            raise self.refuse("must be a whole number.")
        return int(number)

    def choice(self, options: Mapping[str, T]) -> T:
        """What the value stands for, in any letter case."""
        for name, meaning in options.items():
            if name.lower() == self.value.lower():
                return meaning
        raise self.refuse(
            f"must be one of {', '.join(options)}.{did_you_mean(self.value, options)}"
        )

    def flag(self) -> bool:
        """The value as a boolean."""
        yes = ("true", "yes", "on", "1")
        no = ("false", "no", "off", "0")
        return self.choice(dict.fromkeys(yes, True) | dict.fromkeys(no, False))


def read_entries(path: Path) -> list[Entry]:
    """Read a file's entries: first those in force, then those that a later line replaced.

    One with no value asks for the default, and is left out.
    """
    entries: dict[tuple[str, str], Entry] = {}
    replaced = []
    for entry in _parse(_decode(read_bytes(path, "env.config", MAX_BYTES), path), path):
        name = entry.section.lower(), entry.key.lower()
        if name in entries and entries[name].value not in ("", entry.value):
            replaced.append(replace(entries[name], replaced_by=entry.place.rpartition(", ")[2]))
        entries[name] = entry
    return [entry for entry in entries.values() if entry.value] + replaced


def _decode(content: bytes, path: Path) -> str:
    text = decode_text(content)
    if "\0" in text:
        raise InputError(f"env.config names {path}, which is not a text file. Save it as UTF-8.")
    return _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))


def _parse(text: str, path: Path) -> Iterator[Entry]:
    section = ""
    for number, whole_line in enumerate(re.split(r"\r*\n|\r", text), start=1):
        line = _COMMENT.sub("", whole_line).strip()
        place = f"{path}, line {number}"
        if line.startswith("[") and line.endswith("]"):
            section = "/".join(part.strip() for part in line[1:-1].split("/"))
        elif assignment := _ASSIGNMENT.fullmatch(line):
            key, value = assignment.groups()
            yield Entry(
                place, section, key.strip(), value.strip().rstrip(", \t").strip(_QUOTES).strip()
            )
        elif line:
            raise InputError(
                f"{place}: {_shorten(line)!r} is neither [a section] nor key=value. "
                "Begin a comment with a semicolon."
            )


def _shorten(text: str) -> str:
    return text if len(text) <= 100 else f"{text[:97]}..."
