"""An experiment's keys, by dotted path, and the account that is kept of each."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from coach.errors import nearest
from coach.importers.documents import (
    LineError,
    SourceDict,
    UnevaluatedCode,
    brief,
    plain,
    printable,
)
from coach.importers.report import KeyFate, KeyFinding
from coach.importers.yaml_reader import parse_scalar
from coach.parameters.conform import MismatchError, conform, describe

REQUIRED: Any = object()
"""The default of a key that has none."""


@dataclass(frozen=True)
class _KeyEntry:
    spelling: str
    value: Any
    line: int


class ExperimentKeys:
    """Gives values, with the toolkit's defaults for those left out. Whatever is not accounted
    for in the end is unsupported, so that nothing can be dropped in silence."""

    def __init__(self, line: int) -> None:
        self.line = line
        self.defaults: dict[str, Any] = {}
        self._entries: dict[str, _KeyEntry] = {}
        self._fates: dict[str, tuple[KeyFate, list[str]]] = {}
        self._extra: list[KeyFinding] = []

    def add(self, table: SourceDict, prefix: str = "") -> None:
        for name, value in table.items():
            key, line = prefix + name, table.line_of(name)
            if name in table.repeated:
                self.remark(key, table.repeated[name], KeyFate.DEAD, f"line {line} replaces it")
            if isinstance(value, SourceDict) and value:
                self.add(value, f"{key}.")
            else:
                self._enter(key, _KeyEntry(key, value, line))

    def _enter(self, key: str, entry: _KeyEntry) -> None:
        """Of two entries for one thing, the later one counts, unless it is empty."""
        if rival := self._entries.get(key):
            lost, entry = sorted((rival, entry), key=lambda each: (not _unset(each), each.line))
            self.remark(lost.spelling, lost.line, KeyFate.DEAD, f"line {entry.line} replaces it")
        self._entries[key] = entry

    def unpack(self, key: str, table: SourceDict) -> None:
        """Put the mapping that a key's string stands for in its place."""
        if table:
            del self._entries[key]
            self.add(table, f"{key}.")
        else:
            self.dead(key, "it is empty")

    def drop(self, key: str, reason: str) -> None:
        """Report a key, and all below it, as dead. Whatever reads it later gets its default."""
        for each in self.under(key):
            entry = self._entries.pop(each)
            name, value = printable(entry.spelling), brief(entry.value)
            self._extra.append(KeyFinding(name, value, entry.line, KeyFate.DEAD, reason))

    def rename(self, names: Mapping[str, str]) -> None:
        """Know keys, and all below them, by other names."""
        for old, new in names.items():
            for key in self.under(old):
                self._enter(new + key.removeprefix(old), self._entries.pop(key))

    def __contains__(self, key: str) -> bool:
        return key in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._entries))

    def under(self, key: str) -> list[str]:
        """That key, or those below it."""
        return [each for each in self._entries if each == key or each.startswith(f"{key}.")]

    def line_of(self, *keys: str) -> int:
        lines = [self._entries[each].line for key in keys for each in self.under(key)]
        return lines[0] if lines else self.line

    def raw(self, key: str) -> Any:
        """A key's value as it is written, or else its default."""
        value = self._entries[key].value if key in self else self.defaults.get(key)
        if value is REQUIRED:
            raise LineError(self.line, f"this experiment needs {key}.")
        return value

    def get(self, key: str, kind: Any) -> Any:
        """A key's value, which must fit the annotation `kind`."""
        value = self.raw(key)
        for candidate in (value, *_readings(value)):
            try:
                return conform(plain(candidate), kind)
            except MismatchError:
                continue
        raise self.refuse(key, f"but must be {describe(kind)}.")

    def refuse(self, key: str, reason: str) -> LineError:
        value = self.raw(key)
        spelling = printable(self._entries[key].spelling if key in self else key)
        hint = (
            " Coach runs no code: write the value itself."
            if isinstance(value, UnevaluatedCode)
            else ""
        )
        return LineError(self.line_of(key), f"{spelling} is {brief(value)}, {reason}{hint}")

    def mapped(self, key: str, detail: str) -> None:
        self._account(key, KeyFate.MAPPED, detail)

    def dead(self, key: str, reason: str) -> None:
        self._account(key, KeyFate.DEAD, reason)

    def harmless(self, key: str, reason: str) -> None:
        self._account(key, KeyFate.HARMLESS, reason)

    def unsupported(self, key: str, reason: str) -> None:
        """Also if the file leaves the key to its default."""
        if not self.under(key):
            self._extra.append(
                KeyFinding(key, brief(self.raw(key)), None, KeyFate.UNSUPPORTED, reason)
            )
        self._account(key, KeyFate.UNSUPPORTED, reason)

    def only(self, key: str, usual: Any, reason: str) -> None:
        """A key of which Coach supports one value."""
        if all(self.raw(each) == usual for each in self.under(key) or [key]):
            self.mapped(key, "as in Coach")
        else:
            self.unsupported(key, reason)

    def remark(self, what: str, line: int, fate: KeyFate, detail: str) -> None:
        """A finding about something that is not, or no longer, a key."""
        self._extra.append(KeyFinding(printable(what), "", line, fate, detail))

    def explain(self, fate: KeyFate, reasons: Mapping[str, str]) -> None:
        """Account for remaining keys by a table from reasons to the patterns that they cover."""
        for reason, patterns in reasons.items():
            globs = [glob for each in patterns.split() for glob in (each, f"{each}.*")]
            for key in self._entries.keys() - self._fates.keys():
                if not _unset(self._entries[key]) and any(fnmatchcase(key, g) for g in globs):
                    self._fates[key] = fate, [reason]

    def _account(self, key: str, fate: KeyFate, detail: str) -> None:
        """That a key is unsupported outweighs all else, and that it is mapped the rest."""
        weight = {KeyFate.UNSUPPORTED: 2, KeyFate.MAPPED: 1}
        for each in [key] if fate is KeyFate.MAPPED else self.under(key):
            before, details = self._fates.get(each, (fate, []))
            if before is fate:
                self._fates[each] = fate, list(dict.fromkeys([*details, detail]))
            elif weight.get(fate, 0) > weight.get(before, 0):
                self._fates[each] = fate, [detail]

    def findings(self) -> list[KeyFinding]:
        """One for each key, in the file's order."""
        findings, unknown = list(self._extra), 0
        for key, entry in self._entries.items():
            if key in self._fates:
                fate, details = self._fates[key]
            elif _unset(entry):
                fate, details = KeyFate.DEAD, ["it is empty"]
            else:
                unknown += 1  # searching is slow, and a few suggestions are all that gets read
                hint = self._suggestion(key) if unknown <= 20 else ""
                fate, details = KeyFate.UNSUPPORTED, [f"Coach does not know this key here.{hint}"]
            name, value = printable(entry.spelling), brief(entry.value)
            findings.append(KeyFinding(name, value, entry.line, fate, "; ".join(details)))
        return sorted(findings, key=lambda each: each.line or 0)

    def _suggestion(self, key: str) -> str:
        """A known key of nearly that name, in any place."""
        homes = {known.rpartition(".")[2]: known for known in self.defaults if known != key}
        match = nearest(key.rpartition(".")[2][:100], homes, cutoff=0.8)
        return f" Did you mean {homes[match]}?" if match else ""


def _unset(entry: _KeyEntry) -> bool:
    return entry.value is None or (isinstance(entry.value, dict | list) and not entry.value)


def _readings(value: Any) -> list[Any]:
    """A number in quotes, 0 or 1 for a switch, and Python's one-item tuple from a stray comma."""
    match value:
        case str():
            return [parse_scalar(value)]
        case 0 | 1 if not isinstance(value, bool):
            return [bool(value)]
        case tuple([item]):
            return [item]
    return []
