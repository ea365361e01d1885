"""Showing what a command is doing, so that no phase of it is silent for long.

Code that may take a while names itself with `phase` or `progress`. That costs nothing for each
step: a background thread looks at the innermost phase a few times a second. It redraws the progress
bar if there is one. Otherwise it prints a line whenever standard output has been silent for a few
seconds. Outside `heartbeat()`, phases show nothing.
"""

import math
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple, TextIO, cast

from coach.console.bars import DrawBar, open_bar
from coach.console.formats import duration
from coach.console.output import OutputError
from coach.errors import InputError

SECONDS_VARIABLE = "COACH_PROGRESS_SECONDS"
DEFAULT_SECONDS_OF_SILENCE = 5.0
_SECONDS_BETWEEN_BEATS = 0.25
_SECONDS_UNTIL_SHOWN = 0.5
"""A shorter phase does not replace the one around it, so that the bar does not flicker."""


class PhaseStatus(NamedTuple):
    text: str
    share: float | None = None
    """How much of the phase is done, from 0 to 1, if that is known."""


DescribePhase = Callable[[float], PhaseStatus]
"""Takes the seconds that a phase has run. The heartbeat's thread calls it, so it must only read."""


@dataclass(frozen=True)
class _Phase:
    describe: DescribePhase
    began: float


class _TimedOutput:
    """Stands in for `sys.stdout`, and notes when anything was last written to it."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.last_write = time.monotonic()

    def write(self, text: str) -> int:
        self.last_write = time.monotonic()
        return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class Heartbeat:
    """The phases that one thread is in, and how the innermost is shown.

    Args:
        seconds_of_silence: how long standard output may be silent before a line is printed.
    """

    def __init__(self, seconds_of_silence: float) -> None:
        self._seconds_of_silence = seconds_of_silence
        self._working_thread = threading.get_ident()
        self._output = _TimedOutput(sys.stdout)
        self._phases: tuple[_Phase, ...] = ()
        self._draw_bar: DrawBar | None = None
        self._drawing = threading.Lock()
        self._stopped = threading.Event()
        self.failure_to_write: OutputError | BrokenPipeError | None = None
        """Set once the output reaches nobody any more."""

    @contextmanager
    def running(self) -> Iterator[None]:
        """Watch standard output, and beat in a background thread."""
        stdout = sys.stdout
        watched = cast(TextIO, self._output)
        thread = threading.Thread(target=self._keep_beating, name="coach-heartbeat", daemon=True)
        thread.start()
        sys.stdout = watched
        try:
            yield
        finally:
            if sys.stdout is watched:  # or someone else has replaced it since
                sys.stdout = stdout
            self._stopped.set()
            thread.join()

    @contextmanager
    def phase(self, describe: DescribePhase, *, with_bar: bool) -> Iterator[None]:
        """Enter a phase. It shares the bar of an outer phase, if that has one."""
        outer_phases = self._phases
        self._phases = (*outer_phases, _Phase(describe, time.monotonic()))
        try:
            with self._bar() if with_bar and not self._draw_bar else nullcontext():
                yield
        finally:
            self._phases = outer_phases

    @contextmanager
    def _bar(self) -> Iterator[None]:
        """Open a bar for the innermost phase, where the output can be redrawn."""
        phase = self._phases[-1]
        with open_bar() as draw_bar:
            self._draw_bar = draw_bar
            try:
                yield
            finally:
                with self._drawing:
                    self._draw_bar = None
                if draw_bar:  # a notebook keeps its bar, which should end with the last figures
                    draw_bar(*phase.describe(time.monotonic() - phase.began))

    def _keep_beating(self) -> None:
        try:
            while not self._stopped.wait(_SECONDS_BETWEEN_BEATS):
                self.beat()
        except (OutputError, BrokenPipeError) as error:
            self.failure_to_write = error
        except OSError:  # the terminal has closed, or the log's disk is full
            return

    def beat(self) -> None:
        """Redraw the bar, or else print a line if the output has been silent for too long."""
        now = time.monotonic()
        with self._drawing:
            if self._draw_bar:
                if status := self._status(now):
                    self._draw_bar(*status)
            elif now - self._output.last_write >= self._seconds_of_silence:
                status = self._status(now)
                if status and not self._is_in_debugger():
                    self._output.write(f"{status.text}\n")
                    self._output.flush()

    def _status(self, now: float) -> PhaseStatus | None:
        for phase in reversed(self._phases):
            if now - phase.began >= _SECONDS_UNTIL_SHOWN:
                return phase.describe(now - phase.began)
        return None

    def _is_in_debugger(self) -> bool:
        """Whether the work has stopped at a `breakpoint()`, whose prompt must be left alone."""
        frame = sys._current_frames().get(self._working_thread)
        while frame is not None:
            if frame.f_globals.get("__name__") in ("bdb", "pdb"):
                return True
            frame = frame.f_back
        return False


_current: ContextVar[Heartbeat | None] = ContextVar("heartbeat", default=None)


@contextmanager
def heartbeat() -> Iterator[Heartbeat]:
    """Show the phases that this thread enters within the block. Nested calls share one."""
    if running := _current.get():
        yield running
        return
    new = Heartbeat(_seconds_of_silence())
    token = _current.set(new)
    try:
        with new.running():
            yield new
    finally:
        _current.reset(token)


def phase(name: str) -> AbstractContextManager[None]:
    """Name what the block does, as in `'Saving a checkpoint'`. It is shown if it takes long."""
    return progress(lambda seconds: PhaseStatus(f"{name} ({duration(seconds)})"), with_bar=False)


def progress(describe: DescribePhase, *, with_bar: bool) -> AbstractContextManager[None]:
    """A phase that has figures of its own to show, in a bar if `with_bar` and if there can be."""
    running = _current.get()
    return running.phase(describe, with_bar=with_bar) if running else nullcontext()


def _seconds_of_silence() -> float:
    text = os.environ.get(SECONDS_VARIABLE)
    if not text:
        return DEFAULT_SECONDS_OF_SILENCE
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if math.isnan(seconds) or seconds < 0:
        raise InputError(
            f"{SECONDS_VARIABLE} is {text!r}. Give the seconds between progress lines, or 0 for "
            "no such lines."
        )
    return seconds or math.inf
