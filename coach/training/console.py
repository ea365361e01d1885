"""What a run says: a progress bar on a terminal, and plain lines anywhere else."""

import datetime
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from coach.training.counters import Budget, Counters

_SECONDS_BETWEEN_REDRAWS = 0.25
_SECONDS_BETWEEN_LINES = 10.0


def number(value: float | None) -> str:
    """A return, to about four digits."""
    if value is None:
        return "-"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def speed(counters: Counters) -> str:
    rate = counters.steps_per_second
    return f"{rate:,.{int(rate < 10)}f} {counters.unit}/s"


def duration(seconds: float) -> str:
    return str(datetime.timedelta(seconds=round(min(seconds, 1e9))))


class Console:
    """`quiet` keeps only notices and warnings; `summary` is the figures at the end."""

    def __init__(self, *, quiet: bool = False, summary: bool = True) -> None:
        self._quiet, self.summary = quiet, summary
        self._bar: Any = None
        self._next_time = 0.0

    def notice(self, text: str) -> None:
        print(text, flush=True)

    def say(self, text: str) -> None:
        if not self._quiet:
            self.notice(text)

    def warn(self, text: str) -> None:
        print(f"Warning: {text}", file=sys.stderr, flush=True)

    @contextmanager
    def training(self, budget: Budget) -> Iterator[None]:
        """Within this, `progress` shows."""
        self._budget = budget
        if self._quiet or not sys.stdout.isatty():
            self._next_time = time.monotonic() + _SECONDS_BETWEEN_LINES
            yield
            return
        from rich.progress import BarColumn, Progress, TextColumn

        columns = BarColumn(bar_width=20), TextColumn("{task.description}", markup=False)
        with Progress(*columns, auto_refresh=False, transient=True) as self._bar:
            self._task = self._bar.add_task("", total=None if budget.is_endless else 1.0)
            try:
                yield
            finally:
                self._bar = None

    def progress(self, counters: Counters, signals: dict[str, float]) -> None:
        now = time.monotonic()
        if now < self._next_time:
            return
        share = self._budget.share_used(counters)
        losses = {"loss": signals.get("loss"), "held-out loss": signals.get("held_out_loss")}
        shown = {"return": counters.train_return} if counters.plays else losses
        parts = [
            f"{counters.steps:,} {counters.unit}",
            *(
                f"{name} {number(value)}"
                for name, value in shown.items()
                if counters.plays or value
            ),
            speed(counters),
        ]
        if share and not self._budget.is_endless:
            parts.append(f"{duration(counters.seconds * (1 - share) / share)} left")
        if self._bar:
            self._bar.update(
                self._task, completed=share, description="  ".join(parts), refresh=True
            )
        else:
            self.say("  ".join(parts))
        self._next_time = now + (_SECONDS_BETWEEN_REDRAWS if self._bar else _SECONDS_BETWEEN_LINES)
