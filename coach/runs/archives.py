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
from coach.runs.blocks import BLOCKS, LEAST_BYTES, NUMBERS, Blocks

MAX_DEPTH = 64
MAX_JSON_BYTES = 256 << 20
# In the JSON, a dict with one of these keys stands for something that JSON cannot hold.
_ARRAY = "__array__"
_BLOCK = "__block__"
_PAIRS = "__pairs__"
_MARKS = (_ARRAY, _BLOCK, _PAIRS)


class DamageError(InputError):
    """A checkpoint cannot be read."""


class StatePacker:
    """Turns a state into JSON data, with a reference in the place of each array.

    Small arrays gather in `arrays`, for the archive. Large ones are written to `blocks`.
    """

    def __init__(self, blocks: Blocks) -> None:
        self._blocks = blocks
        self.arrays: dict[str, Array] = {}
        self.block_names: list[str] = []

    def pack(self, value: Any, depth: int = 0) -> Any:
        if depth > MAX_DEPTH:
            raise _cannot_hold(f"what is nested over {MAX_DEPTH} deep")
        if isinstance(value, dict):
            if all(isinstance(key, str) and key not in _MARKS for key in value):
                return {key: self.pack(each, depth + 1) for key, each in value.items()}
            return {_PAIRS: self.pack(list(value.items()), depth + 1)}
        if isinstance(value, list | tuple):
            return [self.pack(each, depth + 1) for each in value]
        if isinstance(value, np.ndarray):
            return self._pack_array(value)
        if isinstance(value, np.generic):
            return value.item()
        return value

    def _pack_array(self, array: Array) -> dict[str, Any]:
        if array.dtype.kind not in NUMBERS:
            raise _cannot_hold(f"an array of {array.dtype}")
        if array.nbytes >= LEAST_BYTES:
            name = self._blocks.write(array)
            self.block_names.append(name)
            return {_BLOCK: [name, array.dtype.str, array.shape]}
        key = f"arrays/{len(self.arrays)}"
        self.arrays[key] = array
        return {_ARRAY: key}


def json_as_array(data: Any) -> Array:
    """JSON text as an array of bytes, since all entries of the archive are arrays."""

    def refuse(value: object) -> None:
        raise _cannot_hold(f"a {type(value).__name__}")

    text = json.dumps(data, default=refuse).encode()
    if len(text) > MAX_JSON_BYTES:
        raise _cannot_hold(f"over {MAX_JSON_BYTES >> 20} MB outside arrays")
    return np.frombuffer(text, np.uint8)


def _cannot_hold(what: str) -> InputError:
    return InputError(
        f"A checkpoint cannot hold {what}. The attributes in the `checkpoint_fields` of an agent "
        "or a callback must be numbers, strings, arrays of numbers, variables, generators, or "
        "lists and dicts of these."
    )


class ArchiveReader:
    """Reads the entries of a checkpoint's file.

    Each entry is checked before it is parsed, and can be read only once, so that a forged file
    cannot take more memory than its size.
    """

    def __init__(self, file: zipfile.ZipFile, blocks: Blocks) -> None:
        self._file = file
        self._blocks = blocks
        self._unread = set(file.namelist())

    def array(self, key: str) -> Array:
        name = f"{key}.npy"
        if name not in self._unread:
            raise ValueError(f"{key} is missing, or is used twice")
        self._unread.remove(name)
        array: Array = np.load(io.BytesIO(self._file.read(name)), allow_pickle=False)
        if array.dtype.kind not in NUMBERS:
            raise ValueError(f"{key} holds no numbers")
        return array

    def json(self, key: str) -> Any:
        text = self.array(key)
        if text.nbytes > MAX_JSON_BYTES:
            raise ValueError(f"{key} is over {MAX_JSON_BYTES >> 20} MB")
        return json.loads(text.tobytes())

    def unpack(self, value: Any, depth: int = 0) -> Any:
        """The inverse of `StatePacker.pack`. A large array comes back as a `Block`."""
        if depth > MAX_DEPTH:
            raise ValueError(f"it is nested over {MAX_DEPTH} deep")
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
    """Turn a list, as JSON stores a tuple, back into one."""
    return tuple(map(_as_key, key)) if isinstance(key, list) else key


@contextmanager
def open_archive(path: Path) -> Iterator[ArchiveReader]:
    """Open a checkpoint's file. Any error within the block is raised as its `DamageError`."""
    try:
        with path.open("rb") as raw, zipfile.ZipFile(raw) as file:
            entries = file.infolist()
            size = os.fstat(raw.fileno()).st_size
            is_compressed = any(each.compress_type != zipfile.ZIP_STORED for each in entries)
            if is_compressed or sum(each.compress_size for each in entries) > size:
                raise ValueError("its entries are compressed, or overlap")
            yield ArchiveReader(file, Blocks(path.parent / BLOCKS))
    except InputError:
        raise
    except Exception as error:  # zipfile and NumPy raise a dozen kinds of error
        raise DamageError(f"{path} is damaged, or is not a checkpoint ({error}).") from error
