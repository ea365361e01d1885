"""One episode in a dataset's file. Its observations are read a few at a time."""

import io
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from coach.demonstrations import layout
from coach.demonstrations.metadata import damaged
from coach.env_spec import Array
from coach.preprocessing.spaces import Space, leaves

_BLOCK_BYTES = 2**22


class StoredEpisode:
    """Each array is checked for its length and shape when it is asked for, before it is read."""

    def __init__(self, file: Any, number: int, folder: Path) -> None:
        self._folder, self._number = folder, number
        if layout.episode_name(number) not in file:
            raise damaged(folder, f"episode {number} is missing")
        self._group = file[layout.episode_name(number)]
        self.steps = len(self._array(layout.REWARDS))
        if not self.steps:
            raise self.damaged("has no steps")

    def damaged(self, finding: str) -> Exception:
        return damaged(self._folder, f"episode {self._number} {finding}")

    def has(self, name: str) -> bool:
        return name in self._group

    def scalars(self, name: str, length: int) -> Array:
        return np.array([*self._rows(name, length, ())])

    def members(self, root: str, length: int, space: Space) -> Iterator[Any]:
        """Values that are nested as `space` is."""
        columns = {
            path: self._rows(layout.column_name(root, path), length, leaf.shape or ())
            for path, leaf in leaves(space, root)
        }
        if () in columns:
            return columns[()]
        return (layout.assemble(space, lambda path: next(columns[path])) for _ in range(length))

    def info(self, key: str) -> Iterator[Any]:
        """An entry for each observation, in whatever shape and nesting it was stored."""
        return self._nested(f"{layout.INFOS}/{key}")

    def _nested(self, name: str) -> Iterator[Any]:
        if hasattr(node := self._group[name], "shape"):
            return self._rows(name, self.steps + 1, node.shape[1:])
        keys = [int(key[7:]) if key.startswith("_index_") else key for key in node]
        parts = [self._nested(f"{name}/{key}") for key in node]
        return (dict(zip(keys, row, strict=True)) for row in zip(*parts, strict=True))

    def _array(self, name: str) -> Any:
        if not getattr(array := self._group.get(name), "shape", ()):
            raise self.damaged(f"has no array {name}")
        if array.external or array.is_virtual or array.file != self._group.file:
            raise self.damaged(f"keeps its {name} in another file")
        return array

    def _rows(self, name: str, length: int, shape: tuple[int, ...]) -> Iterator[Any]:
        array = self._array(name)
        if len(array) != length:
            raise self.damaged(f"has {len(array)} {name}, where {self.steps} steps need {length}")
        if len(shape) in (2, 3) and _holds_byte_strings(array):
            return (self._decode(name, each, shape) for each in array)
        if array.dtype.kind not in "biuf":
            raise self.damaged(f"has {name} that are not numbers")
        if np.broadcast_to(0, array.shape[1:]).squeeze().shape != tuple(n for n in shape if n != 1):
            raise self.damaged(f"has {name} of the shape {array.shape[1:]}, not {shape}")
        return self._blocks(name, array, shape)

    def _blocks(self, name: str, array: Any, shape: tuple[int, ...]) -> Iterator[Any]:
        together = _BLOCK_BYTES // max(math.prod(shape) * array.dtype.itemsize, 1) + 1
        for start in range(0, len(array), together):
            block = array[start : start + together]
            if block.dtype.kind == "f" and not np.isfinite(block).all():
                step = start + np.argwhere(~np.isfinite(block))[0, 0]
                raise self.damaged(f"has NaN or infinity in its {name}, at step {step}")
            yield from block.reshape(len(block), *shape)

    def _decode(self, name: str, data: Array, shape: tuple[int, ...]) -> Array:
        from PIL import Image

        # Left to guess the format, Pillow would hand PostScript to an interpreter.
        with Image.open(io.BytesIO(data.tobytes()), formats=["JPEG"]) as image:
            if (image.height, image.width) != shape[:2]:
                raise self.damaged(f"has {name} of {image.width} × {image.height} pixels")
            return np.asarray(image).reshape(shape)


def _holds_byte_strings(array: Any) -> bool:
    """Minari's JPEGs: of varying length, or all of the same."""
    return bool(array.dtype.kind == "O" or (array.ndim == 2 and array.dtype == np.uint8))
