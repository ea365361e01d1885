"""The limits on cores and memory, on made-up cgroup trees, and the locks on folders."""

import os
import subprocess
import sys

import psutil
import pytest

from coach import resources
from coach.errors import InputError
from coach.locks import LOCK_FILE, exclusively
from coach.runs.folder import Destination

GB = 10**9
NO_LIMIT_V1 = 9223372036854771712


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Make a machine of 64 cores and 500 GB, with these cgroups."""

    def make(memberships, mounts, files):
        lines = [
            f"3{n} 27 0:3{n} {top} {tmp_path / folder} rw shared:9 - {kind} cgroup rw,{options}"
            for n, (top, folder, kind, options) in enumerate(mounts)
        ]
        files = {"cgroup": memberships, "mountinfo": "\n".join(lines), **files}
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")

    memory = psutil.virtual_memory()._replace(total=500 * GB)
    monkeypatch.setattr(resources, "_PROC", tmp_path)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    monkeypatch.setattr(psutil.Process, "cpu_affinity", lambda _: range(64), raising=False)
    return make


def limits():
    return resources.usable_cores(), resources.machine_memory()


def test_without_cgroups_the_machine_is_the_limit(machine):
    assert limits() == (64, 500 * GB)


def test_the_tightest_ancestor_holds_in_version_2(machine):
    files = {
        "v2/slurm/memory.max": 90 * GB,
        "v2/slurm/cpu.max": "250000 100000",
        "v2/slurm/job/memory.max": 8 * GB,
        "v2/slurm/job/cpu.max": "800000 100000",
        "v2/slurm/job/step/memory.max": "max",
        "v2/slurm/job/step/cpu.max": "max 100000",
        "v2/slurm/other/memory.max": GB,
    }
    machine("0::/slurm/job/step", [("/", "v2", "cgroup2", "nsdelegate")], files)
    assert limits() == (3, 8 * GB)


def test_each_controller_has_its_own_tree_in_version_1(machine):
    files = {
        "mem/memory.limit_in_bytes": NO_LIMIT_V1,
        "mem/job/memory.limit_in_bytes": 6 * GB,
        "mem/job/step/memory.limit_in_bytes": NO_LIMIT_V1,
        "mem/batch/memory.limit_in_bytes": GB,
        "cpu/cpu.cfs_quota_us": -1,
        "cpu/cpu.cfs_period_us": 100000,
        "cpu/batch/cpu.cfs_quota_us": 50000,
        "cpu/batch/cpu.cfs_period_us": 100000,
    }
    mounts = [("/", "mem", "cgroup", "memory"), ("/", "cpu", "cgroup", "cpu,cpuacct")]
    machine("4:memory:/job/step\n3:cpuset:/\n2:cpu,cpuacct:/batch\n0::/", mounts, files)
    assert limits() == (1, 6 * GB)


def test_a_container_mounts_only_its_own_group(machine):
    files = {"mem/memory.limit_in_bytes": 4 * GB, "mem/inner/memory.limit_in_bytes": 3 * GB}
    machine("4:memory:/docker/abc/inner", [("/docker/abc", "mem", "cgroup", "memory")], files)
    assert limits() == (64, 3 * GB)


def test_a_quota_above_the_affinity_mask_adds_no_cores(machine):
    machine("0::/", [("/", "v2", "cgroup2", "x")], {"v2/cpu.max": "9900000 100000"})
    assert resources.usable_cores() == 64


LIMITED = """
import mmap, os, resource, psutil
from coach import resources
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
limit = psutil.Process().memory_info().vms + 2**30 + 2**26
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
before = resources.total_memory()
untouched = mmap.mmap(-1, 2**29)
print(resources.usable_cores(), before, resources.total_memory(), flush=True)
resources.require_memory(2**30, "Use less.")
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces these limits")
def test_ulimit_leaves_only_what_is_not_mapped_yet():
    child = subprocess.run([sys.executable, "-c", LIMITED], capture_output=True, text=True)
    assert child.stdout.split() == ["1", str(2**30), str(2**29)]
    assert "`ulimit -v` leaves 0.5 GB of address space. Use less." in child.stderr


def test_a_folder_has_one_writer_and_keeps_no_lock_file(tmp_path):
    with exclusively(tmp_path, "first"):
        assert (tmp_path / LOCK_FILE).stat().st_mode & 0o777 == 0o666  # for other users
        for _ in range(2):  # a refusal must not undo the lock
            with pytest.raises(InputError, match="second"), exclusively(tmp_path, "second"):
                pass
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_the_lock_of_a_killed_process_holds_nothing(tmp_path):
    code = (
        "import pathlib, sys; from coach.locks import exclusively\n"
        "with exclusively(pathlib.Path(sys.argv[1]), ''): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, os.fspath(tmp_path)], **pipes) as holder:
        holder.stdout.readline()
        with pytest.raises(InputError, match="taken"), exclusively(tmp_path, "taken"):
            pass
        holder.kill()
        holder.wait()
    assert (tmp_path / LOCK_FILE).exists()
    with exclusively(Destination.at(tmp_path).create(), "taken"):
        pass
