"""How many cores and how much memory this process may use.

Containers, Slurm and systemd set their limits in control groups (cgroups). Those nest, and the
tightest limit on the way from this process's group up to the root is the one that holds.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

from coach.errors import InputError

_PROC = Path("/proc/self")
_MEMORY_LIMIT_FILES = ("memory.max", "memory.high", "memory.limit_in_bytes")
_ADDRESS_SPACE_STEP = 2**27
"""Free address space is rounded down to this, so that small changes do not resize a replay."""


def usable_cores() -> int:
    """The number of cores that this process may keep busy: its affinity mask or its CPU quota."""
    if hasattr(psutil.Process, "cpu_affinity"):
        cores = len(psutil.Process().cpu_affinity())
    else:  # macOS has no affinity masks
        cores = psutil.cpu_count() or 1
    for group in _control_groups("cpu"):
        if quota := _cpu_quota(group):
            cores = min(cores, math.ceil(quota))
    return cores


def machine_memory() -> int:
    """The bytes that this process and its children share: the machine's, or a cgroup's limit."""
    limits = [psutil.virtual_memory().total]
    for group in _control_groups("memory"):
        for name in _MEMORY_LIMIT_FILES:
            with suppress(OSError, ValueError):  # no such file, or "max"
                limits.append(int((group / name).read_text()))
    return min(limits)


def total_memory() -> int:
    """The most bytes that this one process can allocate.

    That is `machine_memory()`, or less under `ulimit -v`. The latter counts all that is mapped,
    which for TensorFlow is gigabytes, so only the address space that is still free counts.
    """
    free = _free_address_space()
    return machine_memory() if free is None else min(machine_memory(), free)


def address_space_is_the_limit() -> bool:
    """Whether `ulimit -v` is tighter than the memory, so that reserving counts as using."""
    free = _free_address_space()
    return free is not None and free < machine_memory()


def require_memory(needed: int, fix: str, what: str = "This preset's buffers need") -> None:
    """Refuse `needed` bytes if they cannot fit.

    Args:
        fix: tells the user what to change.
        what: the words before the size.
    """
    total = total_memory()
    if needed <= total:
        return
    if address_space_is_the_limit():
        limit = f"`ulimit -v` leaves {total / 1e9:,.1f} GB of address space"
    else:
        limit = f"this machine has {total / 1e9:,.1f} GB of memory"
    raise InputError(f"{what} {needed / 1e9:,.1f} GB, and {limit}. {fix}")


def limit_further_memory(size: int) -> None:
    """Make this process's allocations fail once it has taken `size` more bytes. Linux only."""
    free = _free_address_space()
    if hasattr(psutil, "RLIMIT_AS") and (free is None or size < free):
        process = psutil.Process()
        limit = process.memory_info().vms + size
        process.rlimit(psutil.RLIMIT_AS, (limit, limit))


def _free_address_space() -> int | None:
    """The bytes that `ulimit -v` still lets this process map, or None if there is no limit."""
    if not hasattr(psutil, "RLIMIT_AS"):  # macOS and Windows enforce none
        return None
    process = psutil.Process()
    limit, _ = process.rlimit(psutil.RLIMIT_AS)
    if limit == psutil.RLIM_INFINITY:
        return None
    free = max(0, limit - process.memory_info().vms)
    return free - free % _ADDRESS_SPACE_STEP


def _cpu_quota(group: Path) -> float | None:
    """How many cores' worth of time a cgroup may use, or None if it has no quota."""
    try:
        if (group / "cpu.max").exists():
            quota, period = (group / "cpu.max").read_text().split()
        else:
            quota = (group / "cpu.cfs_quota_us").read_text()
            period = (group / "cpu.cfs_period_us").read_text()
        cores = int(quota) / int(period)
    except (OSError, ValueError):  # no such file, or version 2's "max"
        return None
    return cores if cores > 0 else None  # version 1 writes -1 for no quota


def _control_groups(controller: str) -> Iterator[Path]:
    """The folders of this process's cgroup and its ancestors, in cgroups of version 1 and 2."""
    try:
        memberships = (_PROC / "cgroup").read_text().splitlines()
        mounts = (_PROC / "mountinfo").read_text(errors="replace").splitlines()
    except OSError:  # not Linux
        return
    for membership in memberships:
        _, controllers, path = membership.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        version = "cgroup" if controllers else "cgroup2"
        for mounted_group, folder in _mounts(mounts, version, controller):
            # A container mounts only its own group, and so hides the start of the path.
            if PurePosixPath(path).is_relative_to(mounted_group):
                inner = PurePosixPath(path).relative_to(mounted_group)
                for group in (inner, *inner.parents):
                    yield folder / group


def _mounts(mountinfo: list[str], version: str, controller: str) -> Iterator[tuple[str, Path]]:
    """For each mount of a controller's hierarchy: the group at its top, and its folder."""
    for line in mountinfo:
        mount, _, source = line.partition(" - ")
        file_system, *_, options = source.split()
        has_controller = version == "cgroup2" or controller in options.split(",")
        if file_system == version and has_controller:
            mounted_group, folder = mount.split()[3:5]
            yield mounted_group, Path(folder)
