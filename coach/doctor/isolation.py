"""A trial in a process of its own, so that an environment which hangs or crashes is a finding."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from multiprocessing.connection import Connection
from typing import Any

import cloudpickle
import gymnasium

from coach.doctor.random_play import PlayConfig, PlayResult, play_randomly
from coach.errors import InputError
from coach.parameters.imports import FILE_MODULE_PREFIX
from coach.workers.transports import SECONDS_TO_CLOSE, SECONDS_TO_START

_SECONDS_BETWEEN_LOOKS = 0.1


def run_apart(plan: PlayConfig, timeout: float) -> PlayResult:
    """`timeout` is the seconds that one step or reset may take."""
    for name, module in list(sys.modules.items()):
        if name.startswith(FILE_MODULE_PREFIX):
            cloudpickle.register_pickle_by_value(module)
    level = plan.env.level  # perhaps an id that the preset's own file has registered
    spec = gymnasium.registry.get(level) if isinstance(level, str) else None
    try:
        message = cloudpickle.dumps((plan, spec))
    except Exception:  # a run with one worker needs no copy either
        return play_randomly(plan)

    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe(duplex=False)
    pulse = context.RawArray("q", 2)
    process = context.Process(target=_serve, args=(message, theirs, pulse))
    process.start()
    theirs.close()
    try:
        if not _answers(ours, process, pulse, timeout):
            return PlayResult(
                failure=f"It hung after {pulse[1]:,} steps: there was no answer within "
                f"worker_timeout_sec ({timeout:g})."
            )
        answer: PlayResult | InputError = ours.recv() if ours.poll() else _death(process, pulse[1])
    except EOFError:
        answer = _death(process, pulse[1])
    finally:
        ours.close()
        process.terminate()
        process.join(SECONDS_TO_CLOSE / 4)
        process.kill()
        process.join()
    if isinstance(answer, InputError):
        raise answer
    return answer


def _answers(connection: Connection, process: Any, pulse: Any, timeout: float) -> bool:
    """Wait for the result or the process's end, for as long as the environment keeps answering."""
    beats, deadline = 0, time.monotonic() + SECONDS_TO_START + timeout
    while not connection.poll(_SECONDS_BETWEEN_LOOKS) and process.is_alive():
        if pulse[0] != beats:
            beats, deadline = pulse[0], time.monotonic() + timeout
        elif time.monotonic() > deadline:
            return False
    return True


def _death(process: Any, steps: int) -> PlayResult:
    process.join(1)
    status = process.exitcode or 0
    cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    return PlayResult(failure=f"Its process died after {steps:,} steps ({cause}).")


def _serve(message: bytes, connection: Connection, pulse: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends it, and it closes its simulator
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    threading.Thread(target=_end_with_parent, daemon=True).start()

    def beat(steps: int) -> None:
        pulse[:] = pulse[0] + 1, steps

    plan, spec = cloudpickle.loads(message)
    if spec:
        gymnasium.registry.setdefault(spec.id, spec)
    try:
        answer: PlayResult | InputError = play_randomly(plan, beat)
    except InputError as error:
        answer = error
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # it would cut into the exit handlers
    connection.send_bytes(cloudpickle.dumps(answer))


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
