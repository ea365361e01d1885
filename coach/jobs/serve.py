"""The main program of a `JobProcess`: do one piece of work after another, until disconnected.

Each message to the parent is a topic, its content, and the seconds until the next message is due.
"""

import atexit
import faulthandler
import gc
import os
import pickle
import signal
import sys
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from coach.errors import CoachError
from coach.processes import connect_to_parent


def serve(parent: Connection) -> None:
    """Run each piece of work that the parent sends, and send back its result or its error."""

    def report(progress: Any, timeout: float) -> bool:
        try:
            parent.send(("report", progress, timeout))
            return bool(parent.recv())
        except (EOFError, OSError):
            return False  # SIGTERM is on its way, from the parent or from the watchdog

    while True:
        working_folder, import_paths, pickled_work, timeout = parent.recv()
        sys.path[:] = import_paths
        parent.send(("start", None, timeout))
        try:
            os.chdir(working_folder)
            result = pickle.loads(pickled_work)(report)
            gc.collect()  # before the parent measures this process's memory
            parent.send(("result", result, None))
        except CoachError as error:
            parent.send(("failure", str(error), None))
        except (Exception, SystemExit):
            parent.send(("failure", traceback.format_exc().rstrip(), None))


def main() -> None:
    atexit.register(os.killpg, 0, signal.SIGKILL)  # also ends whatever the work left running
    faulthandler.enable(all_threads=False)
    faulthandler.register(signal.SIGUSR1, all_threads=False)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(EOFError, OSError, KeyboardInterrupt), connect_to_parent() as parent:
        serve(parent)


if __name__ == "__main__":
    main()
