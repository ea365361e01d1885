"""Starting a stand-in in a process of its own, and questioning it."""

import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import PIPE

import msgpack
import psutil

from coach.parameters import Carla

ROOT = Path(__file__).parents[2]


class Remote:
    def __init__(self, port, process=None):
        self.port, self.process, self.address = port, process, f"127.0.0.1:{port}"

    def call(self, method, *arguments):
        with socket.create_connection(("127.0.0.1", self.port), timeout=30) as connection:
            connection.sendall(msgpack.packb([0, 1, method, [[False], *arguments]]))
            with connection.makefile("rb", buffering=0) as replies:
                return next(msgpack.Unpacker(replies))[3]

    def report(self):
        return self.call("report")

    def misbehave(self, **faults):
        self.call("misbehave", faults)

    def actors(self, kind=""):
        return [actor for actor in self.report()["actors"] if actor["type"].startswith(kind)]


@contextmanager
def stand_in():
    command = [sys.executable, "-m", "tests.carla.stand_in", "-end-with-stdin"]
    with subprocess.Popen(command, cwd=ROOT, stdin=PIPE, stdout=PIPE) as process:
        try:
            yield Remote(int(process.stdout.readline()), process)
        finally:
            process.kill()


def parameters(**fields):
    """Quiet, and with small pictures."""
    carla = Carla()
    vars(carla).update({"verbose": False, "server_height": 24, "server_width": 32} | fields)
    return carla


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def have_ended(processes):
    def has_ended(process):
        with suppress(psutil.NoSuchProcess):
            return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
        return True

    return eventually(lambda: all(map(has_ended, processes)))
