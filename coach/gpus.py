"""The NVIDIA cards of this machine as `nvidia-smi` lists them, without loading TensorFlow."""

import csv
import os
import subprocess
import threading
from collections.abc import Sequence
from dataclasses import dataclass

NO_GPUS = "-1"
"""The value of `CUDA_VISIBLE_DEVICES` that hides every card."""
MAX_JOBS_PER_GPU = 4
"""How many runs share a card at most. Its processes take turns, so more would only wait."""
GPU_BYTES_FOR_A_JOB = 3 * 2**30
"""An estimate for a CUDA context, a convolutional network and its batches."""

_QUERY = ("--query-gpu=index,uuid,name,memory.free", "--format=csv,noheader,nounits")
_TIMEOUT_SECONDS = 10

process_has_one_run = threading.Event()
"""Set by the command, which may hide the cards that its run does not use. A script that calls
Coach may not, since its later runs may need them."""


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


def choose_gpus(count: int, gpus: Sequence[Gpu], in_use: Sequence[Gpu]) -> list[Gpu] | None:
    """Choose the `count` least loaded of `gpus` for a job, or None if too few have room.

    `in_use` lists a card once for each job that is running on it.
    """
    with_room = [gpu for gpu in gpus if in_use.count(gpu) < _capacity(gpu)]
    if len(with_room) < count:
        return None
    with_room.sort(key=lambda gpu: (in_use.count(gpu), -(gpu.free_bytes or 0)))
    return with_room[:count]


def _capacity(gpu: Gpu) -> int:
    """How many jobs a card takes at once, by the memory that was free before the first."""
    if gpu.free_bytes is None:
        return MAX_JOBS_PER_GPU
    return max(1, min(MAX_JOBS_PER_GPU, gpu.free_bytes // GPU_BYTES_FOR_A_JOB))


def _parse(row: list[str]) -> Gpu:
    index, uuid, name, free_mebibytes = row
    free_bytes = int(free_mebibytes) * 2**20 if free_mebibytes.isdigit() else None
    return Gpu(int(index), uuid, name, free_bytes)


def _is_named_by(gpu: Gpu, entry: str) -> bool:
    return entry == str(gpu.index) or (entry.startswith("GPU-") and gpu.uuid.startswith(entry))
