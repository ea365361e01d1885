"""Reading one episode from a dataset, a block of rows at a time."""

import io
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from coach.demonstrations import layout
from coach.demonstrations.metadata import damaged
from coach.env_spec import Array
from coach.errors import InputError
from coach.preprocessing.spaces import Space, leaves

_BLOCK_BYTES = 2**22


class StoredEpisode:
    """One episode's arrays. Each is checked for length and shape before it is read.

    Args:
        file: an open HDF5 file, or `ArrowEpisodes`.
    """

    def __init__(self, file: Any, number: int, folder: Path) -> None:
        self._folder = folder
        self._number = number
        if layout.episode_name(number) not in file:
            raise damaged(folder, f"episode {number} is missing")
        self._group = file[layout.episode_name(number)]
        self.steps = len(self._array(layout.REWARDS))
        if not self.steps:
            raise self.damaged("has no steps")

    def damaged(self, problem: str) -> Exception:
        return damaged(self._folder, f"episode {self._number} {problem}")

    def has(self, name: str) -> bool:
        return name in self._group

    def scalars(self, name: str, length: int) -> Array:
        """Read a [length] array, such as the rewards."""
        return np.array([*self._rows(name, length, ())])

    def members(self, root: str, length: int, space: Space) -> Iterator[Any]:
        """Iterate over the `length` members of `space` that are stored under `root`."""
        columns = {
            path: self._rows(layout.column_name(root, path), length, leaf.shape or ())
            for path, leaf in leaves(space, root)
        }
        if () in columns:  # the space is not nested
            return columns[()]
        return (layout.assemble(space, lambda path: next(columns[path])) for _ in range(length))

    def info(self, key: str) -> Iterator[Any]:
        """Iterate over `info[key]` for each observation, in its stored shape and nesting."""
        return self._nested(f"{layout.INFOS}/{key}")

    def _nested(self, name: str) -> Iterator[Any]:
        node = self._group[name]
        if hasattr(node, "shape"):  # an array, and not a group of them
            return self._rows(name, self.steps + 1, node.shape[1:])
        keys = [_nested_key(key) for key in node]
        parts = [self._nested(f"{name}/{key}") for key in node]
        return (dict(zip(keys, row, strict=True)) for row in zip(*parts, strict=True))

    def _array(self, name: str) -> Any:
        array = self._group.get(name)
        if not getattr(array, "shape", ()):
            raise self.damaged(f"has no array {name}")
        if isinstance(array, np.ndarray):
            return array
        if array.external or array.is_virtual or array.file != self._group.file:
            raise self.damaged(f"keeps its {name} in another file")
        return array

    def _rows(self, name: str, length: int, shape: tuple[int, ...]) -> Iterator[Any]:
        """Check an array now, and return an iterator over its rows."""
        array = self._array(name)
        if len(array) == self.steps and name.partition("/")[0] == layout.OBSERVATIONS:
            raise InputError(
                f"In the dataset {self._folder}, episode {self._number} has {self.steps} {name}, "
                f"where {self.steps} steps need {length}. Either its first or its last is missing, "
                "so no action can be matched with its observation. Early versions of Minari's "
                "AntMaze and PointMaze have this fault: download a later one."
            )
        if len(array) != length:
            raise self.damaged(f"has {len(array)} {name}, where {self.steps} steps need {length}")
        if len(shape) in (2, 3) and _holds_byte_strings(array):
            return (self._decode_jpeg(name, each, shape) for each in array)
        if array.dtype.kind not in "biuf":
            raise self.damaged(f"has {name} that are not numbers")
        if _squeezed(array.shape[1:]) != _squeezed(shape):
            raise self.damaged(f"has {name} of the shape {array.shape[1:]}, not {shape}")
        return self._blocks(name, array, shape)

    def _blocks(self, name: str, array: Any, shape: tuple[int, ...]) -> Iterator[Any]:
        rows_per_block = _BLOCK_BYTES // max(math.prod(shape) * array.dtype.itemsize, 1) + 1
        for start in range(0, len(array), rows_per_block):
            block = array[start : start + rows_per_block]
            if block.dtype.kind == "f" and not np.isfinite(block).all():
                step = start + np.argwhere(~np.isfinite(block))[0, 0]
                raise self.damaged(f"has NaN or infinity in its {name}, at step {step}")
            yield from block.reshape(len(block), *shape)

    def _decode_jpeg(self, name: str, data: Array, shape: tuple[int, ...]) -> Array:
        from PIL import Image

        # Left to guess the format, Pillow would hand PostScript to an interpreter.
        with Image.open(io.BytesIO(data.tobytes()), formats=["JPEG"]) as image:
            if (image.height, image.width) != shape[:2]:
                raise self.damaged(f"has {name} of {image.width} × {image.height} pixels")
            return np.asarray(image).reshape(shape)


def _nested_key(name: str) -> str | int:
    """The dict key or tuple index that the name of an HDF5 group's member stands for."""
    return int(name.removeprefix("_index_")) if name.startswith("_index_") else name


def _squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(size for size in shape if size != 1)


def _holds_byte_strings(array: Any) -> bool:
    """Whether an array holds Minari's JPEGs, which have varying or equal lengths."""
    return bool(array.dtype.kind == "O" or (array.ndim == 2 and array.dtype == np.uint8))
