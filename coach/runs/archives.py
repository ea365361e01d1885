"""A checkpoint's file: a zip archive of NumPy arrays and JSON, with checksums and no pickle."""

import io
import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from coach.env_spec import Array
from coach.errors import InputError
from coach.runs.blocks import LEAST_BYTES, NUMBERS, Blocks

MOST_DEPTH = 64
MOST_JSON_BYTES = 256 << 20
_MARKS = _ARRAY, _BLOCK, _PAIRS = "__array__", "__block__", "__pairs__"


class DamageError(InputError):
    """A checkpoint cannot be read."""


class Packer:
    """Turns a state into JSON data, in which each array is a reference."""

    def __init__(self, blocks: Blocks) -> None:
        self._blocks = blocks
        self.arrays: dict[str, Any] = {}
        self.names: list[str] = []

    def pack(self, value: Any, depth: int = 0) -> Any:
        if depth > MOST_DEPTH:
            raise _cannot_hold(f"what is nested over {MOST_DEPTH} deep")
        if isinstance(value, dict):
            if all(isinstance(key, str) and key not in _MARKS for key in value):
                return {key: self.pack(each, depth + 1) for key, each in value.items()}
            return {_PAIRS: self.pack(list(value.items()), depth + 1)}
        if isinstance(value, list | tuple):
            return [self.pack(each, depth + 1) for each in value]
        if not isinstance(value, np.ndarray):
            return value.item() if isinstance(value, np.generic) else value
        if value.dtype.kind not in NUMBERS:
            raise _cannot_hold(f"an array of {value.dtype}")
        if value.nbytes >= LEAST_BYTES:
            self.names.append(self._blocks.write(value))
            return {_BLOCK: [self.names[-1], value.dtype.str, value.shape]}
        self.arrays[key := f"arrays/{len(self.arrays)}"] = value
        return {_ARRAY: key}


def as_bytes(data: Any) -> Array:
    def refuse(value: object) -> None:
        raise _cannot_hold(f"a {type(value).__name__}")

    if len(text := json.dumps(data, default=refuse).encode()) > MOST_JSON_BYTES:
        raise _cannot_hold(f"over {MOST_JSON_BYTES >> 20} MB outside arrays")
    return np.frombuffer(text, np.uint8)


def _cannot_hold(what: str) -> InputError:
    return InputError(
        f"A checkpoint cannot hold {what}. The attributes in an agent's `kept` must be numbers, "
        "strings, arrays of numbers, variables, generators, or lists and dicts of these."
    )


class Archive:
    """Reads no more than the file holds, and checks each entry before it is parsed."""

    def __init__(self, file: zipfile.ZipFile, blocks: Blocks) -> None:
        self._file, self._blocks = file, blocks
        self._unread = set(file.namelist())

    def array(self, key: str) -> Array:
        if (name := f"{key}.npy") not in self._unread:
            raise ValueError(f"{key} is missing, or is used twice")
        self._unread.remove(name)
        array: Array = np.load(io.BytesIO(self._file.read(name)), allow_pickle=False)
        if array.dtype.kind not in NUMBERS:
            raise ValueError(f"{key} holds no numbers")
        return array

    def json(self, key: str) -> Any:
        if (text := self.array(key)).nbytes > MOST_JSON_BYTES:
            raise ValueError(f"{key} is over {MOST_JSON_BYTES >> 20} MB")
        return json.loads(text.tobytes())

    def unpack(self, value: Any, depth: int = 0) -> Any:
        if depth > MOST_DEPTH:
            raise ValueError(f"it is nested over {MOST_DEPTH} deep")
        if isinstance(value, list):
            return [self.unpack(each, depth + 1) for each in value]
        if not isinstance(value, dict):
            return value
        if _BLOCK in value:
            return self._blocks.open(*value[_BLOCK])
        if _ARRAY in value:
            return self.array(value[_ARRAY])
        if _PAIRS in value:
            return {_as_key(key): each for key, each in self.unpack(value[_PAIRS], depth + 1)}
        return {key: self.unpack(each, depth + 1) for key, each in value.items()}


def _as_key(key: Any) -> Any:
    return tuple(map(_as_key, key)) if isinstance(key, list) else key


@contextmanager
def opened(path: Path) -> Iterator[Archive]:
    """Whatever goes wrong within this is put down to the file."""
    try:
        with path.open("rb") as raw, zipfile.ZipFile(raw) as file:
            entries, size = file.infolist(), os.fstat(raw.fileno()).st_size
            is_compressed = any(each.compress_type != zipfile.ZIP_STORED for each in entries)
            if is_compressed or sum(each.compress_size for each in entries) > size:
                raise ValueError("its entries are compressed, or overlap")
            yield Archive(file, Blocks(path.parent / "blocks"))
    except InputError:
        raise
    except Exception as error:  # zipfile and NumPy have a dozen ways to say it
        raise DamageError(f"{path} is damaged, or is not a checkpoint ({error}).") from error
