"""The table of runs that train side by side."""

import sys
import textwrap
import time
from collections.abc import Callable, Sequence
from typing import Any, Self

from coach.jobs.training_job import RunJob, RunWatcher

_SECONDS_BETWEEN_LINES = 30.0
_BAR = 10


class RunTable(RunWatcher):
    """A line for each run that has ended. Beneath them, a terminal shows those under way."""

    def __init__(
        self,
        columns: dict[str, str],
        cells: Callable[[Any], Sequence[str]],
        ending: Callable[[Any], tuple[str, str | None]],
        verbose: bool = False,
    ) -> None:
        """
        Args:
            columns: each heading with its format, such as `'>8'`.
            cells: a run's text for each column.
            ending: a word for how a run ended, and any details to put beneath it.
            verbose: also show what each run printed.
        """
        super().__init__()
        self._columns, self._cells, self._ending, self._verbose = columns, cells, ending, verbose
        self._running: dict[RunJob, float] = {}
        """When each is next due for a line, where there is no terminal."""
        self._live: Any = None
        self._has_heading = False

    def __enter__(self) -> Self:
        if sys.stdout.isatty():
            from rich.live import Live

            self._live = Live(auto_refresh=False, transient=True)
            self._live.start()
        return self

    def __exit__(self, *error: object) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def say(self, text: str) -> None:
        if self._live:
            self._live.console.out(text, highlight=False)
        else:
            super().say(text)

    def moved(self, run: RunJob) -> None:
        if not self._has_heading:
            self._has_heading = True
            self.say(self._line("", list(self._columns)))
        now = time.monotonic()
        due = self._running.setdefault(run, now + _SECONDS_BETWEEN_LINES)
        if self._live:
            self._redraw()
        elif now >= due:
            self._running[run] = now + _SECONDS_BETWEEN_LINES
            self.say(self._line(f"{run.status.share:.0%}", self._cells(run)))

    def ended(self, run: RunJob) -> None:
        del self._running[run]
        if self._live:
            self._redraw()
        word, details = self._ending(run)
        self.say(self._line(word, self._cells(run)))
        for text in filter(None, [run.output.rstrip() * self._verbose, details]):
            self.say(textwrap.indent(text, " " * 8))

    def _redraw(self) -> None:
        from rich.text import Text

        lines = []
        for run in self._running:
            filled = round(run.status.share * _BAR)
            line = self._line(f"{run.status.share:.0%}", self._cells(run))
            lines.append(f"{line}  {'━' * filled}{'·' * (_BAR - filled)}")
        shown = Text("\n".join(lines), style="dim", no_wrap=True, overflow="crop")
        self._live.update(shown, refresh=True)

    def _line(self, word: str, cells: Sequence[str]) -> str:
        padded = map(format, cells, self._columns.values())
        return "  ".join([f"{word:6}", *padded]).rstrip()
