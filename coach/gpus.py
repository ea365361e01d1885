"""The NVIDIA cards of this machine as `nvidia-smi` lists them, without loading TensorFlow."""

import csv
import os
import subprocess
from dataclasses import dataclass

_QUERY = ("--query-gpu=index,uuid,name,memory.free", "--format=csv,noheader,nounits")
_TIMEOUT_SECONDS = 10


@dataclass(frozen=True)
class Gpu:
    """One NVIDIA card."""

    index: int
    uuid: str
    name: str
    free_bytes: int | None
    """None where the driver does not say, as on cards that share the machine's memory."""


def installed_gpus() -> list[Gpu]:
    """Every card that the driver reports. There are none without a working `nvidia-smi`."""
    try:
        listing = subprocess.run(
            ["nvidia-smi", *_QUERY],
            capture_output=True,
            text=True,
            check=True,
            timeout=_TIMEOUT_SECONDS,
        )
    except (OSError, subprocess.SubprocessError):
        return []
    rows = csv.reader(listing.stdout.splitlines(), skipinitialspace=True)
    return [_parse(row) for row in rows if len(row) == 4 and row[0].isdigit()]


def visible_gpus() -> list[Gpu]:
    """The cards that `CUDA_VISIBLE_DEVICES` allows, in its order.

    As in CUDA, an entry is an index or the start of a UUID, and the list ends at the first entry
    that names no card. So `''` and `-1` allow none.
    """
    gpus = installed_gpus()
    if (allowed := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return gpus
    visible = []
    for entry in allowed.split(","):
        matches = [gpu for gpu in gpus if _is_named_by(gpu, entry.strip())]
        if len(matches) != 1:
            break
        visible.append(matches[0])
    return visible


def _parse(row: list[str]) -> Gpu:
    index, uuid, name, free_mebibytes = row
    free_bytes = int(free_mebibytes) * 2**20 if free_mebibytes.isdigit() else None
    return Gpu(int(index), uuid, name, free_bytes)


def _is_named_by(gpu: Gpu, entry: str) -> bool:
    return entry == str(gpu.index) or (entry.startswith("GPU-") and gpu.uuid.startswith(entry))
