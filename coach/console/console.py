"""What a run says: a progress bar on a terminal or in a notebook, and plain lines anywhere else."""

import datetime
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from coach.console.bars import Bar, open_bar
from coach.runs.counters import Budget, Counters

_SECONDS_BETWEEN_REDRAWS = 0.25
_SECONDS_BETWEEN_LINES = 10.0


def number(value: float | None) -> str:
    """A return, to about four digits."""
    if value is None:
        return "-"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def speed(counters: Counters) -> str:
    rate = counters.steps_per_second
    return f"{rate:,.{int(rate < 10)}f} {counters.unit.plural}/s"


def duration(seconds: float) -> str:
    return str(datetime.timedelta(seconds=round(min(seconds, 1e9))))


class Console:
    """`quiet` keeps only notices and warnings; `summary` is the figures at the end."""

    def __init__(self, *, quiet: bool = False, summary: bool = True, bar: bool = True) -> None:
        self._may_draw_bar = bar  # if not, a terminal gets plain lines too
        self._quiet, self.summary = quiet, summary
        self._bar: Bar | None = None
        self._latest: tuple[Counters, dict[str, float]] | None = None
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
        self._budget, self._latest = budget, None
        with open_bar() if self._may_draw_bar and not self._quiet else nullcontext() as self._bar:
            self._next_time = time.monotonic() + (0 if self._bar else _SECONDS_BETWEEN_LINES)
            try:
                yield
            finally:
                if self._bar and self._latest:  # a notebook keeps its bar
                    self._bar(*self._standing(*self._latest, is_over=True))
                self._bar = None

    def tick(self) -> None:
        """A sign of life, where there is no progress to show."""

    def progress(self, counters: Counters, signals: dict[str, float]) -> None:
        now = time.monotonic()
        if now < self._next_time:
            return
        self._latest = counters, signals  # the loop keeps both up to date
        share, text = self._standing(counters, signals)
        if self._bar:
            self._bar(share, text)
        else:
            self.say(text)
        self._next_time = now + (_SECONDS_BETWEEN_REDRAWS if self._bar else _SECONDS_BETWEEN_LINES)

    def _standing(
        self, counters: Counters, signals: dict[str, float], *, is_over: bool = False
    ) -> tuple[float | None, str]:
        """The share of the budget that is spent, if that can be said, and a line of figures."""
        share = None if self._budget.is_endless else self._budget.share_used(counters)
        losses = {"loss": signals.get("loss"), "held-out loss": signals.get("held_out_loss")}
        shown = {"return": counters.train_return} if counters.is_online else losses
        parts = [
            f"{counters.steps:,} {counters.unit.plural}",
            *(
                f"{name} {number(value)}"
                for name, value in shown.items()
                if counters.is_online or value
            ),
            speed(counters),
        ]
        if is_over:
            share = 1.0 if share is None else share
        elif share:
            parts.append(f"{duration(counters.seconds * (1 - share) / share)} left")
        return share, "  ".join(parts)
