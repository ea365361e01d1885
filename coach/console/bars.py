"""A progress bar that redraws in place, on a terminal or in a notebook."""

import html
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

DrawBar = Callable[[str, float | None], None]
"""Takes a line of text, and the share that is done or None if that is unknown."""


def open_bar() -> AbstractContextManager[DrawBar | None]:
    """Show a bar within the block. It gives None where nothing can be redrawn, as in a file."""
    if _in_notebook():
        return nullcontext(_NotebookBar().draw)
    if sys.stdout.isatty() and os.environ.get("TERM") not in ("dumb", "unknown"):
        return _terminal_bar()
    return nullcontext()


def _in_notebook() -> bool:
    """Whether this is an IPython kernel, as in Jupyter, Colab and editors' notebooks."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


@contextmanager
def _terminal_bar() -> Iterator[DrawBar]:
    """While it is open, rich puts whatever is printed above it."""
    from rich.progress import BarColumn, Progress, TextColumn

    columns = [BarColumn(bar_width=20), TextColumn("{task.description}", markup=False)]
    with Progress(*columns, auto_refresh=False, transient=True) as bar:
        task = bar.add_task("", total=None)

        def draw(text: str, share: float | None) -> None:
            bar.tasks[0].total = None if share is None else 1.0  # `update` cannot unset it
            bar.update(task, completed=share or 0.0, description=text, refresh=True)

        yield draw


class _NotebookBar:
    """Plain HTML in one output: it needs no widgets, and still shows in a saved notebook."""

    def __init__(self) -> None:
        display = sys.modules["IPython"].display.display
        self._output = display(_as_mime_types("Starting", None), raw=True, display_id=True)

    def draw(self, text: str, share: float | None) -> None:
        self._output.update(_as_mime_types(text, share), raw=True)


def _as_mime_types(text: str, share: float | None) -> dict[str, str]:
    value = "" if share is None else f' value="{share:.3f}"'
    page = (
        f'<progress{value} style="width: 14em; vertical-align: middle"></progress>'
        f'<span style="font-family: monospace; white-space: pre">  {html.escape(text)}</span>'
    )
    return {"text/html": page, "text/plain": text}
