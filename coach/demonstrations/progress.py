"""A recording's progress: a bar on a terminal, and an occasional plain line anywhere else."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from coach.console.formats import counted

Say = Callable[[str], None]
Show = Callable[[int, int], None]
"""A function that takes the numbers of episodes and steps so far."""

_SECONDS_BETWEEN_REDRAWS = 0.25
_SECONDS_BETWEEN_LINES = 10.0


@contextmanager
def progress(say: Say | None, episodes: int | None, steps: int | None) -> Iterator[Show]:
    """Yield a function that shows a recording's progress.

    Args:
        say: prints a line. Without it, nothing is shown.
        episodes: the recording's limit in episodes, if it has one.
        steps: its limit in steps, if it has one.
    """
    with _display(say, endless=not (episodes or steps)) as (display, interval):
        due = time.monotonic() + interval

        def show(episodes_done: int, steps_done: int) -> None:
            nonlocal due
            if time.monotonic() >= due:
                due = time.monotonic() + interval
                share = max(_share(episodes_done, episodes), _share(steps_done, steps))
                text = f"{counted(steps_done, 'step')}  {counted(episodes_done, 'episode')}"
                display(share, f"{text}  {share:.0%}" if episodes or steps else text)

        yield show


def _share(done: int, limit: int | None) -> float:
    return done / limit if limit else 0.0


@contextmanager
def _display(
    say: Say | None, endless: bool
) -> Iterator[tuple[Callable[[float, str], None], float]]:
    """Yield a function that shows a share and a text, and the seconds between its calls."""
    if say is None or not sys.stdout.isatty():

        def say_line(share: float, text: str) -> None:
            if say:
                say(text)

        yield say_line, _SECONDS_BETWEEN_LINES
        return
    from rich.progress import BarColumn, Progress, TextColumn

    columns = BarColumn(bar_width=20), TextColumn("{task.description}", markup=False)
    with Progress(*columns, auto_refresh=False, transient=True) as bar:
        task = bar.add_task("", total=None if endless else 1.0)

        def redraw(share: float, text: str) -> None:
            bar.update(task, completed=share, description=text, refresh=True)

        yield redraw, _SECONDS_BETWEEN_REDRAWS
