"""The main program of a job's process: do one piece of work after another, until hung up on."""

import atexit
import faulthandler
import gc
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from coach.errors import CoachError
from coach.workers.transports import SECONDS_TO_CLOSE


def serve(parent: Connection) -> None:
    def report(news: Any, patience: float) -> bool:
        try:
            parent.send(("report", news, patience))
            return bool(parent.recv())
        except (EOFError, OSError):
            return False  # a signal is on its way, from the parent or from `_outlive_no_parent`

    while True:
        folder, sys.path[:], packed, patience = parent.recv()
        parent.send(("start", None, patience))
        try:
            os.chdir(folder)
            result = pickle.loads(packed)(report)
            gc.collect()  # before the parent weighs this process
            parent.send(("result", result, None))
        except CoachError as error:
            parent.send(("failure", str(error), None))
        except (Exception, SystemExit):
            parent.send(("failure", traceback.format_exc().rstrip(), None))


def _outlive_no_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    for seconds in (3, SECONDS_TO_CLOSE / 2):
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(seconds)
    os.killpg(0, signal.SIGKILL)


def main(descriptor: int) -> None:
    os.set_inheritable(descriptor, False)
    atexit.register(os.killpg, 0, signal.SIGKILL)  # with whatever the work left running
    faulthandler.enable(all_threads=False)
    faulthandler.register(signal.SIGUSR1, all_threads=False)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    threading.Thread(target=_outlive_no_parent, args=(os.getppid(),), daemon=True).start()
    with suppress(EOFError, OSError, KeyboardInterrupt):
        serve(Connection(descriptor))


if __name__ == "__main__":
    main(int(sys.argv[1]))
