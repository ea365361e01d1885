"""Which maps a WAD file holds. The engine hangs or crashes on one that it cannot start."""

import re
import struct
import zipfile
from pathlib import Path

from coach.errors import InputError

_PLAYER_START = 1
"""The type of the thing that marks where a single player begins."""


def read_maps(path: Path) -> dict[str, bool] | None:
    """Each map's name, and whether it has a start for a single player. None for a `.pk3`."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if data[:4] not in (b"IWAD", b"PWAD"):
        if zipfile.is_zipfile(path):
            return None
        raise InputError(f"{path} is not a WAD file. Export or download it again.")
    try:
        return _maps(_lumps(memoryview(data)))
    except struct.error as error:
        raise InputError(f"{path} is damaged or cut short. Export or download it again.") from error


def _lumps(data: memoryview) -> list[tuple[str, memoryview]]:
    count, start = struct.unpack_from("<II", data, 4)
    entries = (struct.unpack_from("<II8s", data, start + 16 * index) for index in range(count))
    return [
        (name.split(b"\0")[0].decode("latin-1").lower(), data[offset : offset + size])
        for offset, size, name in entries
    ]


def _maps(lumps: list[tuple[str, memoryview]]) -> dict[str, bool]:
    """Find the maps. Each is a lump with its name, then its things, as text or as records."""
    maps = {}
    for index, (kind, content) in enumerate(lumps[1:]):
        name = lumps[index][0]
        if kind == "textmap":
            maps[name] = bool(re.search(rb"(?i)\btype\s*=\s*%d\s*;" % _PLAYER_START, content))
        elif kind == "things":
            is_hexen_format = "behavior" in dict(lumps[index + 1 : index + 12])
            things = struct.iter_unpack("<10xH8x" if is_hexen_format else "<6xH2x", content)
            maps[name] = (_PLAYER_START,) in things
    return maps
