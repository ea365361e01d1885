"""The stored form of one episode, which can be read without TensorFlow or the simulator.

A trace is a ZIP file: `trace.json`, and a picture for each step under `frames/` if there are any.
"""

import dataclasses
import io
import json
import math
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from coach.env_spec import Array
from coach.errors import InputError
from coach.runs.files import replacing
from coach.runs.folder import require_known_format

FORMAT_VERSION = 1
SUFFIX = ".trace"
MAX_MEMBER_BYTES = 128 * 2**20
_INDEX = "trace.json"
_LOSSLESS_PIXELS = 128 * 128


def encode_frame(picture: Array) -> bytes:
    """Encode a picture as JPEG. A small one is shown enlarged, so it gets lossless PNG."""
    from PIL import Image

    image = Image.fromarray(picture)
    buffer = io.BytesIO()
    if image.width * image.height <= _LOSSLESS_PIXELS:
        image.save(buffer, "PNG", compress_level=1)
    else:
        image.save(buffer, "JPEG", quality=88)
    return buffer.getvalue()


def write_trace(path: Path, episode: dict[str, Any], frames: Sequence[bytes]) -> None:
    """Write `episode` as `trace.json`, with the `frames` that `encode_frame` made."""
    index = {"format_version": FORMAT_VERSION, "frames": len(frames)} | _as_json(episode)
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_INDEX, json.dumps(index, allow_nan=False), zipfile.ZIP_DEFLATED)
        for step, frame in enumerate(frames):
            archive.writestr(f"frames/{step}", frame)


def _as_json(value: Any) -> Any:
    """Convert to JSON data, with six digits of each number and null for NaN."""
    if dataclasses.is_dataclass(value):
        value = vars(value)
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_as_json, value))
    if isinstance(value, float):
        return float(f"{value:.6g}") if math.isfinite(value) else None
    return value


def read_trace(path: Path) -> dict[str, Any]:
    """What a trace's `trace.json` holds."""
    with _reading(path):
        index: dict[str, Any] = json.loads(_read_member(path, _INDEX))
        require_known_format(index["format_version"], FORMAT_VERSION, Path(path.name))
        return index


def read_frame(path: Path, step: int) -> bytes:
    """One step's picture, as a PNG or a JPEG."""
    with _reading(path):
        return _read_member(path, f"frames/{step}")


def _read_member(path: Path, name: str) -> bytes:
    with zipfile.ZipFile(path) as archive:
        if archive.getinfo(name).file_size > MAX_MEMBER_BYTES:
            raise ValueError(f"{name} is over {MAX_MEMBER_BYTES >> 20} MB")
        return archive.read(name)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # zipfile and zlib raise a dozen kinds
        raise InputError(f"{path.name} is damaged, or is no trace of Coach's ({error}).") from error
