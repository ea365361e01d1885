"""Random play in a child process, so that an environment which hangs or crashes is a finding."""

import pickle
import signal
import sys
from contextlib import suppress
from multiprocessing.connection import Connection

import gymnasium

from coach.doctor.random_play import PlayConfig, PlayResult, play_randomly
from coach.errors import InputError
from coach.processes import (
    SECONDS_TO_CLOSE,
    SECONDS_TO_START,
    ChildDiedError,
    ChildHungError,
    ChildProcess,
    connect_to_parent,
    has_process_groups,
)
from coach.processes.pickling import pickle_copying_files
from coach.workers.ids import register_specs


def run_apart(config: PlayConfig, timeout: float) -> PlayResult:
    """Call `play_randomly` in a child process. One step or reset may take `timeout` seconds.

    On Windows, or if the environment cannot be pickled, it plays in this process, as a run with
    one worker would.
    """
    if not has_process_groups():
        return play_randomly(config)
    level = config.env.level  # perhaps an id that the preset's own file has registered
    spec = gymnasium.registry.get(level) if isinstance(level, str) else None
    try:
        request = pickle_copying_files((config, spec))
    except Exception:
        return play_randomly(config)

    child = ChildProcess(__name__)
    try:
        child.send(request)
        return _await_result(child, timeout)
    finally:
        child.disconnect()
        child.send_signal(signal.SIGTERM)
        child.wait(SECONDS_TO_CLOSE / 4)
        child.kill()


def _await_result(child: ChildProcess, timeout: float) -> PlayResult:
    """Wait for as long as the child keeps sending its count of steps."""
    steps = 0
    child.expect_within(SECONDS_TO_START + timeout)
    while True:
        try:
            message: int | PlayResult | InputError = pickle.loads(child.receive())
        except ChildDiedError as how:
            return PlayResult(failure=f"Its process died after {steps:,} steps ({how}).")
        except ChildHungError:
            return PlayResult(
                failure=f"It hung after {steps:,} steps: there was no answer within "
                f"worker_timeout_sec ({timeout:g})."
            )
        if isinstance(message, InputError):
            raise message
        if isinstance(message, PlayResult):
            return message
        steps = message
        child.expect_within(timeout)


def _serve(parent: Connection) -> None:
    """The child's side: play, report each step, and send the result."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # so that the simulator is closed
    config, spec = pickle.loads(parent.recv_bytes())
    if spec:
        register_specs([spec])

    def report_steps(steps: int) -> None:
        with suppress(OSError):  # the parent has gone, and SIGTERM is on its way
            parent.send(steps)

    answer: PlayResult | InputError
    try:
        answer = play_randomly(config, report_steps)
    except InputError as error:
        answer = error
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # it would cut into the exit handlers
    parent.send_bytes(pickle_copying_files(answer))


if __name__ == "__main__":
    with connect_to_parent() as connection, suppress(EOFError, ConnectionError):
        _serve(connection)
