"""Finding the files that a stored preset names, after its project has been moved or copied."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# `os.path` is used because, unlike `pathlib`, it does not raise for a name that is too long.
# ruff: noqa: PTH100, PTH111, PTH113


@dataclass(frozen=True)
class Relocation:
    """Where a run or a sweep was when it was stored, and where it is now.

    A project that is moved or copied takes its runs along, and they then use the files at the same
    places in it. A run that was moved alone still uses the files of the project that it left.
    """

    working_folder: Path
    """The folder from which the stored relative paths start."""
    old_folder: Path | None
    """None if it was not recorded, as in runs of the first release."""
    new_folder: Path

    def candidates(self, stored: str) -> Iterator[Path]:
        """Where a stored path may be now, the likeliest place first."""
        old = Path(os.path.abspath(self.working_folder / os.path.expanduser(stored)))
        has_moved = self.old_folder != self.new_folder
        if has_moved and self.old_folder:
            old_root, new_root = _without_common_end(self.old_folder, self.new_folder)
            if old.is_relative_to(old_root):
                yield new_root / old.relative_to(old_root)
        if not old.is_relative_to(self.working_folder):
            yield old
            return
        here = Path.cwd() / old.relative_to(self.working_folder)
        has_left = has_moved and not self.new_folder.is_relative_to(self.working_folder)
        if has_left and self.new_folder.is_relative_to(Path.cwd()):
            yield from (here, old)
        else:
            yield from (old, here)

    def exists(self, stored: str) -> bool:
        return any(map(os.path.exists, self.candidates(stored)))

    def locate(self, stored: str) -> str:
        """What a stored path means now. It is unchanged if it still works, or is nowhere."""
        found = next(filter(os.path.exists, self.candidates(stored)), None)
        if found is None or str(found) == os.path.abspath(os.path.expanduser(stored)):
            return stored
        return str(found)

    def locate_in(self, data: Any) -> Any:
        """JSON data in which each text that names a file, as `env.py:Class` does, is located."""
        return map_texts(data, self._locate_in_text)

    def _locate_in_text(self, text: str) -> str:
        file, rest = split_file(text)
        if os.path.isabs(file):  # noqa: PTH117
            return self.locate(file) + rest
        if Path(file).suffix and os.path.isfile(located := self.locate(file)):
            return located + rest
        return text


def split_file(text: str) -> tuple[str, str]:
    """Split `file.py:Name` before its colon. Any other text may be a path as a whole."""
    end = text.lower().rfind(".py:")
    return (text, "") if end < 0 else (text[: end + 3], text[end + 3 :])


def named_files(text: str) -> list[str]:
    """The files that a text may stand for: itself, that of `file.py:Name`, or of `module:Name`."""
    file, rest = split_file(text)
    module, colon, _ = text.partition(":")
    return [file, f"{module.replace('.', '/')}.py"] if colon and not rest else [file]


def map_texts(data: Any, change: Callable[[str], str]) -> Any:
    """A copy of JSON data, with each string that is no key passed through `change`."""
    if isinstance(data, dict):
        return {key: map_texts(item, change) for key, item in data.items()}
    if isinstance(data, list):
        return [map_texts(item, change) for item in data]
    return change(data) if isinstance(data, str) else data


def _without_common_end(old: Path, new: Path) -> tuple[Path, Path]:
    """The folder that was moved, then and now: `/a/runs/x` and `/b/runs/x` give `/a` and `/b`."""
    while old.name and old.name == new.name:
        old, new = old.parent, new.parent
    return old, new
