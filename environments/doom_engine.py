"""Running ViZDoom's engine, a process of its own, so that it leaves nothing behind."""

import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager, suppress
from pathlib import Path

import vizdoom

from coach.processes import Janitor

_STARTING = threading.Lock()


def start(game: vizdoom.DoomGame) -> ExitStack:
    """Start the engine. Closing the result ends it."""
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="coach-doom-"))
        until_engine_ends = stack.enter_context(ExitStack())
        stack.callback(game.close)
        # The engine writes into its working directory, which it can only inherit.
        with _STARTING, _blocking_sigint(), chdir(folder):
            game.init()
        if sys.platform == "linux":
            until_engine_ends.enter_context(_janitor(game.get_instance_id(), folder))
        return stack.pop_all()


@contextmanager
def _blocking_sigint() -> Iterator[None]:
    """Block Ctrl-C. A process that starts meanwhile inherits the block, and ignores it for good."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _janitor(instance: str, folder: str) -> Janitor:
    """Ends the engine and removes its files, should this process die without closing."""
    shared_memory = Path("/dev/shm").glob(f"ViZDoom*{instance}")
    return Janitor([folder, *shared_memory], victim=_engine_pid(instance))


def _engine_pid(instance: str) -> int | None:
    """The engine's process id, which ViZDoom does not expose."""
    mark = f"\0+viz_instance_id\0{instance}\0".encode()
    for process in Path("/proc").iterdir():
        with suppress(OSError):
            if mark in (process / "cmdline").read_bytes():
                return int(process.name)
    return None
