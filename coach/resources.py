"""What the machine can hold."""

import os
from contextlib import suppress
from pathlib import Path

from coach.errors import InputError

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def total_memory() -> int:
    """In bytes: the machine's, or the container's if that is less."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for file in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(file).read_text()))
    return min(limits)


def require_memory(needed: int, fix: str) -> None:
    if needed > (total := total_memory()):
        raise InputError(
            f"This preset's buffers need {needed / 1e9:,.1f} GB, and this machine has "
            f"{total / 1e9:,.1f} GB of memory. {fix}"
        )
