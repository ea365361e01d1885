"""What became of each key of an imported experiment."""

import textwrap
from dataclasses import dataclass
from enum import Enum
from typing import Any

WIDTH = 100


class KeyFate(Enum):
    MAPPED = "Mapped"
    DEAD = "Without effect in the original too"
    HARMLESS = "Unsupported, with no bearing on learning"
    UNSUPPORTED = "Unsupported, and changes learning"


@dataclass(frozen=True)
class KeyFinding:
    key: str
    value: str
    line: int | None
    """`None` for a default of the toolkit."""
    fate: KeyFate
    detail: str

    def __str__(self) -> str:
        place = f"line {self.line}" if self.line else "default"
        value = f" = {self.value}" if self.value else ""
        return f"{place}: {self.key}{value}{self.detail and ' → '}{self.detail}"


@dataclass(frozen=True)
class ImportReport:
    title: str
    findings: list[KeyFinding]
    departures: list[str]
    """Where the run is not the original's, although no key says so."""

    def of(self, fate: KeyFate) -> list[KeyFinding]:
        return [each for each in self.findings if each.fate is fate]

    def text(self, *, in_full: bool) -> str:
        """Unless `in_full`, keys that need no decision are only named."""
        lines = [f"{self.title}."]
        for fate in KeyFate:
            if not (findings := self.of(fate)):
                continue
            if in_full or fate is KeyFate.UNSUPPORTED:
                lines += [f"{fate.value}:", *(f"  {each}" for each in findings)]
            else:
                lines.append(_filled(f"{fate.value}: {', '.join(f.key for f in findings)}."))
        if self.departures:
            lines += ["Where Coach departs:", *(_filled(f"  - {d}", 4) for d in self.departures)]
        return "\n".join(lines)

    def docstring(self, width: int) -> str:
        """What whoever keeps the preset must still know."""
        left_out = [f"Unsupported: {each}" for each in self.of(KeyFate.UNSUPPORTED)]
        points = [_filled(f"- {each}", 2, width) for each in (*left_out, *self.departures)]
        heading = ["", "Where it departs:"] if points else []
        return "\n".join([_filled(f"{self.title}.", 0, width), *heading, *points])

    def as_json(self) -> dict[str, Any]:
        keys = [vars(each) | {"fate": each.fate.name.lower()} for each in self.findings]
        return {"title": self.title, "keys": keys, "departures": self.departures}


def _filled(text: str, indent: int = 2, width: int = WIDTH) -> str:
    return textwrap.fill(
        text, width, subsequent_indent=" " * indent, break_long_words=False, break_on_hyphens=False
    )
