"""Runs a command for as long as the process that asked for it lives, however that one ends.

This program leads a process group, which the command and its children join. It kills the whole
group when its standard input closes, its parent changes, it is told to stop, or the command ends.
It prints the command's exit status, and the command's own output goes to standard error.
"""

import os
import select
import signal
import subprocess
import sys


def guard(command: list[str]) -> None:
    parent = os.getppid()
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit())
    try:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=sys.stderr)
        while process.poll() is None:
            if select.select([sys.stdin], [], [], 0.1)[0] or os.getppid() != parent:
                return
        print(process.returncode, flush=True)
    except OSError as error:
        print(error, file=sys.stderr, flush=True)
    finally:
        os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    guard(sys.argv[1:])
