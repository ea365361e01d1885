"""Checksums of the files that a preset names or imports, with which resuming notices a change."""

import ast
import hashlib
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import xxhash

from coach.runs.relocation import Relocation, map_texts, named_files
from coach.text import python_source

_COACH = Path(__file__).parents[1]


def checksum(path: Path) -> str | None:
    """The XXH3-128 of a regular file, or None if there is none that can be read."""
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
    except (OSError, ValueError):
        return None


def checksums(stored_preset: Any) -> dict[str, str]:
    """By absolute path, each file that a preset's JSON data names, or imports from this folder."""
    found: dict[str, str] = {}

    def add(text: str) -> str:
        for name in named_files(text):
            path = Path(os.path.abspath(os.path.expanduser(name)))  # noqa: PTH100, PTH111
            if path.suffix and str(path) not in found and (digest := checksum(path)):
                found[str(path)] = digest
        return text

    map_texts(stored_preset, add)
    return found


def imported_checksums(named: Iterable[str]) -> dict[str, str]:
    """Return a checksum for each of the user's modules that the `named` files import, by its path.

    Indirect imports count too. Modules are looked for in the working folder, and in the folders of
    the `named` files.
    """
    pending = [Path(name) for name in named if name.lower().endswith(".py")]
    roots = {Path.cwd(), *(path.parent for path in pending)}
    seen = set(pending)
    found: dict[str, str] = {}
    while pending:
        for path in sorted(set(_possible_imports(pending.pop(), roots)) - seen):
            seen.add(path)
            if not path.is_relative_to(_COACH) and (digest := checksum(path)):
                found[str(path)] = digest
                pending.append(path)
    return found


def _possible_imports(file: Path, roots: Iterable[Path]) -> Iterator[Path]:
    """Yield the paths that a file's `import` statements could refer to, existing or not."""
    try:
        with warnings.catch_warnings(action="ignore"):  # importing the file has shown them already
            tree = ast.parse(python_source(file.read_bytes()))
    except (OSError, SyntaxError, ValueError, RecursionError):
        return
    for node in ast.walk(tree):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        folders, package = roots, []
        if isinstance(node, ast.ImportFrom):
            package = node.module.split(".") if node.module else []
            if node.level:
                folders = file.parents[node.level - 1 : node.level]
        for alias in node.names:
            for place in folders:
                for part in package + alias.name.split("."):
                    yield from (place / f"{part}.py", place / part / "__init__.py")
                    place /= part


def describe_imported_changes(
    before: Mapping[str, Any], now: Mapping[str, str], relocation: Relocation
) -> Iterator[str]:
    """Yield a sentence for each imported module that was edited, but not for one that moved."""
    for old, old_digest in before.items():
        places = map(str, relocation.candidates(old))
        used = next((place for place in places if place in now), None)
        if used and now[used] != old_digest:
            yield _changed(old, used)


def _changed(old: str, used: str) -> str:
    what = "has changed since" if used == old else f"differs from {old} as it was when"
    return f"{used} {what} the run last trained. It is used as it is now."


def describe_changes(
    before: Mapping[str, Any], now: Mapping[str, str], relocation: Relocation
) -> Iterator[str]:
    """Yield a sentence for each of a run's files that has moved or changed, or has a rival.

    Args:
        before: the `checksums` of the run as it was stored.
        now: those of the preset with which it goes on.
    """
    for old, old_digest in before.items():
        places = [str(path) for path in relocation.candidates(old)]
        used = next((place for place in places if place in now), None)
        if used is None:  # the user has named another file
            continue
        if now[used] != old_digest:
            yield _changed(old, used)
        elif used != old:
            yield f"The run now uses {used}, which equals the {old} that it had."
        for other in dict.fromkeys(places):
            if other not in (old, used) and checksum(Path(other)) not in (None, now[used]):
                yield (
                    f"The run uses {used}, and not {other}, which differs. To use that one, name "
                    "it with -lvl, -p or -cp."
                )
