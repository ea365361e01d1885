"""What must work on Windows, in an interpreter from which POSIX's own parts are removed."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

SCRIPT = """
import os, select, signal, sys, warnings
import multiprocessing.connection, psutil, subprocess  # on Windows these take other paths

for name in ("fcntl", "resource", "termios", "pty", "tty", "grp"):
    sys.modules[name] = None
missing = {
    os: "sysconf pread killpg setsid memfd_create sched_getaffinity getuid geteuid waitid",
    signal: "SIGHUP SIGUSR1 SIGKILL SIGPIPE SIGALRM pthread_sigmask",
    select: "poll",
    psutil: "RLIMIT_AS",
}
for module, names in missing.items():
    for name in names.split():
        vars(module).pop(name, None)
warnings.filterwarnings("ignore", "only soft file lock")

from pathlib import Path
import coach, coach.dashboard.server
from coach.cli.main import main
from coach.dashboard.run_index import RunIndex

def command(*arguments):
    sys.argv[1:] = arguments
    try:
        return main() or 0
    except SystemExit as end:
        return end.code

train = "-p", "CartPole_A3C", "-cp", "evaluation_episodes=1", "--steps"
assert command(*train, "40", "-ep", "run") == 0
assert command("--resume", "run", "--steps", "60") == 0
assert coach.load_policy("run").act([0.0] * 4) in (0, 1)
assert len(RunIndex(Path()).overview()["groups"]) == 1
assert command("doctor", "-p", "CartPole_A3C") == 0
for refused in (
    (*train, "40", "-n", "2"),
    (*train, "40", "--cluster", "auto"),
    ("--test", "-p", "CartPole_A3C"),
    ("compare", "CartPole_A3C", "CartPole_DQN", "--steps", "9"),
    ("sweep", *train, "9", "--search", "learning_rate=log(1e-4, 1e-2)"),
):
    assert command(*refused) == 2, refused
    assert os.listdir() == ["run"], refused
"""


def test_one_worker_needs_no_posix_and_the_rest_is_refused(in_tmp):
    result = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stderr.count("On Windows, run Coach in WSL") == 5
