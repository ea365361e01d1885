"""Child processes and watchdogs, with owners that end well and owners that are killed."""

import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from coach.processes import (
    ChildDiedError,
    ChildHungError,
    ChildProcess,
    GuardedCommand,
    Janitor,
    describe_exit,
)

pytestmark = pytest.mark.slow

EVALUATOR = """
import ctypes, os, time
from coach.processes import connect_to_parent
with connect_to_parent() as parent:
    while True:
        parent.send_bytes(repr(eval(parent.recv_bytes())).encode())
"""


def eventually(condition):
    for _ in range(1200):
        if condition():
            return True
        time.sleep(0.05)
    return False


def has_ended(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


@pytest.fixture
def child(tmp_path, monkeypatch):
    (tmp_path / "evaluator.py").write_text(EVALUATOR)
    monkeypatch.syspath_prepend(tmp_path)
    child = ChildProcess("evaluator", variables={"COLOUR": "red"})
    yield child
    child.kill()


def test_a_child_answers_until_it_hangs(child):
    child.send(b"os.environ['COLOUR'], open(0).read()")
    assert child.receive() == b"('red', '')"
    assert not child.is_ready()
    child.send(b"time.sleep(600)")
    child.expect_within(0)
    assert child.is_ready()
    with pytest.raises(ChildHungError):
        child.receive()


def test_a_death_is_noticed_although_a_native_fork_holds_the_connection(child):
    child.send(b"ctypes.CDLL(None).fork() or time.sleep(600)")
    fork = int(child.receive())
    child.send(b"os._exit(3)")
    with pytest.raises(ChildDiedError, match="exit status 3"):
        child.receive()
    child.kill()
    assert eventually(lambda: has_ended(fork))


def test_a_signal_is_named():
    assert describe_exit(-signal.SIGSEGV).startswith("Segmentation fault")


def test_a_guarded_command_keeps_its_status_output_and_descriptors(tmp_path):
    with (tmp_path / "log").open("wb") as log, (tmp_path / "passed").open("wb") as passed:
        code = f"import os; os.write({passed.fileno()}, b'mine'); print(repr(open(0).read())); 1/0"
        command = [sys.executable, "-uSc", code]
        with GuardedCommand(command, output=log, pass_fds=[passed.fileno()]) as server:
            server.wait(60)
            assert server.how_it_ended() == "exit status 1"
    assert (tmp_path / "passed").read_text() == "mine"
    assert (tmp_path / "log").read_text().startswith("''\nTraceback")


@pytest.mark.parametrize("detach", [False, True])
def test_a_dismissed_janitor_leaves_everything(tmp_path, detach):
    with Janitor([tmp_path], detach=detach):
        pass

    def janitors():
        found = psutil.process_iter(["cmdline"])
        return [each for each in found if str(tmp_path) in (each.info["cmdline"] or ())]

    assert eventually(lambda: not janitors())
    assert tmp_path.exists()


OWNER = """
import os, subprocess, sys, time
from coach.processes import GuardedCommand, Janitor
server = GuardedCommand(["sh", "-c", "trap '' TERM; sleep 600 & echo $!; wait"])
engine = subprocess.Popen(["sleep", "600"])
janitors = Janitor(["a folder"], victim=engine.pid), Janitor(["-file"], detach=True)
if os.fork() == 0:
    sys.stdin.read()
    os._exit(0)
print(server.pid, engine.pid, flush=True)
time.sleep(600)
"""


def test_a_killed_owner_leaves_nothing_although_its_fork_lives_on(in_tmp):
    paths = Path("a folder"), Path("-file")
    paths[0].mkdir()
    paths[1].touch()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", OWNER], **pipes) as owner:
        pids = [int(pid) for _ in range(2) for pid in owner.stdout.readline().split()]
        assert [has_ended(pid) for pid in pids] == [False] * 3
        assert all(path.exists() for path in paths)
        owner.kill()
        assert eventually(lambda: all(map(has_ended, pids)))
        assert eventually(lambda: not any(path.exists() for path in paths))
