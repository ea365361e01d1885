"""A progress bar that redraws in place, on a terminal or in a notebook."""

import html
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

Bar = Callable[[float | None, str], None]
"""Takes the share that is done, or None where there is no end, and a line of text."""


def open_bar() -> AbstractContextManager[Bar | None]:
    """It gives None where nothing can be redrawn, as in a file."""
    if _in_notebook():
        return nullcontext(_NotebookBar())
    return _terminal_bar() if sys.stdout.isatty() else nullcontext()


def _in_notebook() -> bool:
    """Jupyter, Colab and editors' notebooks all run an IPython that has a kernel."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


@contextmanager
def _terminal_bar() -> Iterator[Bar]:
    from rich.progress import BarColumn, Progress, TextColumn

    columns = BarColumn(bar_width=20), TextColumn("{task.description}", markup=False)
    with Progress(*columns, auto_refresh=False, transient=True) as bar:
        task = bar.add_task("", total=None)

        def redraw(share: float | None, text: str) -> None:
            total = None if share is None else 1.0
            bar.update(task, total=total, completed=share, description=text, refresh=True)

        yield redraw


class _NotebookBar:
    """Plain HTML in one output: it needs no widgets, and still shows in a saved notebook."""

    def __init__(self) -> None:
        display = sys.modules["IPython"].display.display
        self._output = display(self._forms(None, "Starting"), raw=True, display_id=True)

    def __call__(self, share: float | None, text: str) -> None:
        self._output.update(self._forms(share, text), raw=True)

    @staticmethod
    def _forms(share: float | None, text: str) -> dict[str, str]:
        value = "" if share is None else f' value="{share:.3f}"'
        page = (
            f'<progress{value} style="width: 14em; vertical-align: middle"></progress>'
            f'<span style="font-family: monospace; white-space: pre">  {html.escape(text)}</span>'
        )
        return {"text/html": page, "text/plain": text}
