"""Checksums of the user's files that a preset names, with which resuming notices a change."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import xxhash

from coach.runs.relocation import Relocation, map_texts, named_files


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
            what = "has changed since" if used == old else f"differs from {old} as it was when"
            yield f"{used} {what} the run last trained. It is used as it is now."
        elif used != old:
            yield f"The run now uses {used}, which equals the {old} that it had."
        for other in dict.fromkeys(places):
            if other not in (old, used) and checksum(Path(other)) not in (None, now[used]):
                yield (
                    f"The run uses {used}, and not {other}, which differs. To use that one, name "
                    "it with -lvl, -p or -cp."
                )
