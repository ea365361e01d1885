"""The main program of a worker process: answer the learner's calls until it disconnects."""

import faulthandler
import pickle
import signal
import sys
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, NoReturn

from coach.errors import CoachError, InputError
from coach.parameters.imports import describe_failure
from coach.processes import connect_to_parent
from coach.processes.leftovers import end_leftovers
from coach.workers.seeds import seed_global_generators
from coach.workers.transports import EMPTY_MESSAGE, call_worker
from coach.workers.worker import Worker

_STEP_CALL: tuple[str, Any] = "step", ()


class _Terminated(KeyboardInterrupt):
    """SIGTERM has come. Unlike `SystemExit`, this is not taken for an environment's doing."""


def _terminate(*_: object) -> NoReturn:
    raise _Terminated


def serve(name: str, learner: Connection) -> None:
    """Answer calls until the learner disconnects or SIGTERM comes, then close the environments."""
    worker = Worker()
    signal.signal(signal.SIGTERM, _terminate)
    try:
        with suppress(EOFError, ConnectionError):
            while True:
                answer = answer_call(learner.recv_bytes(), worker, name)
                learner.send_bytes(EMPTY_MESSAGE if answer is None else pickle.dumps(answer))
    except _Terminated:
        sys.exit(128 + signal.SIGTERM)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # it would cut the closing short
        worker.close()


def answer_call(message: bytes, worker: Worker, name: str) -> object:
    """Make the call that `message` holds, and return its result or its error."""
    try:
        method, args = _STEP_CALL if message == EMPTY_MESSAGE else pickle.loads(message)
    except (ImportError, AttributeError) as error:
        return InputError(f"{name} cannot load the env parameters: {describe_failure(error)}")
    if method == "start":
        config, seeds, episode_numbers, _ = args
        seed_global_generators(seeds.seed(config.seed, config.indices.start, episode_numbers[0]))
    try:
        return call_worker(worker, name, method, args)
    except CoachError as error:
        return error


if __name__ == "__main__":
    faulthandler.enable(all_threads=False)  # shows where native code crashed
    exit_status = 1
    try:
        with connect_to_parent() as connection:
            serve(sys.argv[1], connection)
        exit_status = 0
    finally:
        end_leftovers(exit_status)
