"""How far a recording is: a bar on a terminal, and a plain line now and then anywhere else."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Say = Callable[[str], None]
Show = Callable[[int, int], None]
"""Takes the episodes and the steps so far."""

_SECONDS_BETWEEN_REDRAWS = 0.25
_SECONDS_BETWEEN_LINES = 10.0


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@contextmanager
def progress(say: Say | None, episodes: int | None, steps: int | None) -> Iterator[Show]:
    """`episodes` and `steps` are the recording's limits. Without `say`, nothing shows."""
    with _display(say, endless=not (episodes or steps)) as (display, interval):
        due = time.monotonic() + interval

        def show(episodes_done: int, steps_done: int) -> None:
            nonlocal due
            if time.monotonic() >= due:
                due = time.monotonic() + interval
                share = max(episodes_done / (episodes or 1e99), steps_done / (steps or 1e99))
                text = f"{counted(steps_done, 'step')}  {counted(episodes_done, 'episode')}"
                display(share, f"{text}  {share:.0%}" if episodes or steps else text)

        yield show


@contextmanager
def _display(
    say: Say | None, endless: bool
) -> Iterator[tuple[Callable[[float, str], None], float]]:
    if say is None or not sys.stdout.isatty():
        yield (lambda _, text: say(text) if say else None), _SECONDS_BETWEEN_LINES
        return
    from rich.progress import BarColumn, Progress, TextColumn

    columns = BarColumn(bar_width=20), TextColumn("{task.description}", markup=False)
    with Progress(*columns, auto_refresh=False, transient=True) as bar:
        task = bar.add_task("", total=None if endless else 1.0)

        def redraw(share: float, text: str) -> None:
            bar.update(task, completed=share, description=text, refresh=True)

        yield redraw, _SECONDS_BETWEEN_REDRAWS
