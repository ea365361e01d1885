"""The progress table of runs that train in parallel."""

import sys
import textwrap
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self

from coach.jobs.training_job import RunJob, RunWatcher
from coach.parameters import Preset
from coach.runs.metric import EvaluationMetric

_SECONDS_BETWEEN_LINES = 30.0
_BAR_WIDTH = 10
_INDENT = " " * 8


def score_column(presets: Iterable[Preset]) -> dict[str, str]:
    """The heading and the format of the column with these presets' evaluation scores."""
    metrics = {EvaluationMetric.parse(preset.evaluation_metric) for preset in presets}
    if len(metrics) > 1:
        return {"Score": ">7"}
    metric = metrics.pop()
    heading = "Return" if metric.is_return else metric.column
    return {heading: f">{max(7, len(heading))}"}


class RunTable(RunWatcher):
    """Prints a line for each run that ends. A terminal also shows live bars for the others."""

    def __init__(
        self,
        columns: dict[str, str],
        cells: Callable[[Any], Sequence[str]],
        ending: Callable[[Any], tuple[str, str | None]],
        verbose: bool = False,
    ) -> None:
        """Set up the table, which prints nothing until a run starts.

        Args:
            columns: each heading with its format, such as `'>8'`.
            cells: gives a run's text for each column.
            ending: gives a word for how a run ended, and any details to put beneath it.
            verbose: also show what each run printed.
        """
        super().__init__()
        self._columns = columns
        self._cells = cells
        self._ending = ending
        self._verbose = verbose
        self._running: dict[RunJob, float] = {}
        """The runs under way, each with the time of its next line if there is no terminal."""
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
        output = run.output.rstrip()
        if self._verbose and output:
            self.say(textwrap.indent(output, _INDENT))
        if details:
            self.say(textwrap.indent(details, _INDENT))

    def _redraw(self) -> None:
        from rich.text import Text

        lines = []
        for run in self._running:
            filled = round(run.status.share * _BAR_WIDTH)
            line = self._line(f"{run.status.share:.0%}", self._cells(run))
            lines.append(f"{line}  {'━' * filled}{'·' * (_BAR_WIDTH - filled)}")
        shown = Text("\n".join(lines), style="dim", no_wrap=True, overflow="crop")
        self._live.update(shown, refresh=True)

    def _line(self, word: str, cells: Sequence[str]) -> str:
        padded = map(format, cells, self._columns.values())
        return "  ".join([f"{word:6}", *padded]).rstrip()
