"""Large arrays as files named by their checksum, so that what has not changed is written once."""

import hashlib
import math
import operator
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from coach.env_spec import Array
from coach.runs.files import replacing

BLOCKS = "blocks"
"""The name of their folder, beside the checkpoints."""
LEAST_BYTES = 256 << 10
"""A smaller array goes into the checkpoint's own file."""
NUMBERS = "biuf"
"""The NumPy kinds that are stored: booleans, integers and floats."""
_NAME = re.compile("[0-9a-f]{32}")


@dataclass(frozen=True)
class Block:
    """An array on disk, which NumPy reads when it needs it."""

    path: Path
    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.fromfile(self.path, self.dtype).reshape(self.shape)


class Blocks:
    """The folder of blocks that a run's checkpoints share."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._verified: set[str] = set()

    def write(self, array: Array) -> str:
        """Store an array, unless it is stored already. Returns its block's name."""
        data = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
        path = self._folder / xxhash.xxh3_128_hexdigest(data)
        if not path.exists() or path.stat().st_size != len(data):
            self._folder.mkdir(exist_ok=True)
            with replacing(path) as file:
                file.write(data)
        return path.name

    def open(self, name: str, dtype: str, shape: list[int]) -> Block:
        """Check a block against its checksum. Raises ValueError or OSError if it is damaged."""
        if not _NAME.fullmatch(name) or np.dtype(dtype).kind not in NUMBERS or min(shape) < 1:
            raise ValueError(f"{name!r} is no block of numbers")
        block = Block(self._folder / name, np.dtype(dtype), tuple(map(operator.index, shape)))
        if block.path.stat().st_size != math.prod(block.shape) * block.dtype.itemsize:
            raise ValueError(f"blocks/{name} has the wrong size")
        if name not in self._verified:
            try:
                self.verify(name)
            except ValueError:
                block.path.unlink()  # or the next save would not write it again
                raise
            self._verified.add(name)
        return block

    def verify(self, name: str) -> None:
        """Raise ValueError or OSError unless a block matches its checksum. Nothing is deleted."""
        if not _NAME.fullmatch(name) or not (self._folder / name).is_file():
            raise ValueError(f"blocks/{name} is missing")
        with (self._folder / name).open("rb") as file:
            found = hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
        if found != name:
            raise ValueError(f"blocks/{name} does not match its checksum")

    def keep_only(self, names: Collection[str]) -> None:
        """Delete all other blocks."""
        for path in self._folder.glob("*"):
            if path.name not in names and _NAME.fullmatch(path.name):
                with suppress(OSError):
                    path.unlink()
