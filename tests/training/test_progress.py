"""Progress in a real notebook kernel, on a real terminal, and in a file."""

import os
import pty
import re
import sys

import pytest

from coach.console import console
from coach.presets import CartPole_A3C
from coach.runs.counters import Budget, Counters

CELLS = [
    "import coach\nrun = coach.train('CartPole_A3C', steps=4000, seed=0)",
    "coach.load_history(run.path).tail(3)",
    """
import signal
class StopButton(coach.Callback):
    def on_episode(self, *details):
        signal.raise_signal(signal.SIGINT)
try:
    coach.train('CartPole_A3C', callbacks=StopButton())
except KeyboardInterrupt:
    pass
""",
]


def test_a_notebook_gets_one_bar_that_is_redrawn_in_place(in_tmp, monkeypatch):
    nbclient = pytest.importorskip("nbclient", reason="the dev extra brings it")
    import nbformat
    from jupyter_client import AsyncKernelManager

    for folder in ("IPYTHONDIR", "JUPYTER_RUNTIME_DIR", "JUPYTER_DATA_DIR"):
        monkeypatch.setenv(folder, str(in_tmp))
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS)))
    manager = AsyncKernelManager(kernel_name="python3", transport="ipc", ip="kernel")
    client = nbclient.NotebookClient(notebook, km=manager, timeout=250)
    client.execute(cleanup_kc=True)

    training, table, interrupted = (cell.outputs for cell in notebook.cells)
    (bar,) = [output.data for output in training if output.output_type == "display_data"]
    assert re.fullmatch(r"4,000 steps  return [\d.]+  [\d,]+ steps/s", bar["text/plain"])
    assert '<progress value="1.000"' in bar["text/html"]
    streams = [output for output in training if output.output_type == "stream"]
    assert {stream.name for stream in streams} == {"stdout"}
    text = "".join(stream.text for stream in streams)
    assert "Run folder: " in text
    assert not re.search("[\r\x1b]| left", text)
    assert "<table" in table[0].data["text/html"]
    assert "Interrupted and saved" in "".join(output.get("text", "") for output in interrupted)


def show_half(steps, **options):
    preset = CartPole_A3C()
    preset.num_env_steps = steps
    shown = console.Console(**options)
    with shown.training(Budget(preset)):
        shown.progress(Counters(env_steps=500, seconds=2, recent_returns=[21.5]), {})


@pytest.mark.parametrize("steps", [1000, None])
def test_a_terminal_gets_a_bar(monkeypatch, steps):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "100")
    monkeypatch.setattr("rich._console", None)  # it remembers what the output was
    ours, theirs = pty.openpty()
    with os.fdopen(theirs, "w") as terminal, os.fdopen(ours, "rb", buffering=0) as screen:
        monkeypatch.setattr(sys, "stdout", terminal)
        show_half(steps)
        print("over", flush=True)
        text = b""
        while b"over" not in text:
            text += screen.read(4096)
    assert "━".encode() in text
    assert b"500 steps  return 21.5  250 steps/s" in text
    assert (b"0:00:02 left" in text) == bool(steps)


def test_a_file_gets_plain_lines_unless_quiet(monkeypatch, capsys):
    monkeypatch.setattr(console, "_SECONDS_BETWEEN_LINES", 0)
    show_half(1000)
    show_half(1000, quiet=True)
    assert capsys.readouterr().out == "500 steps  return 21.5  250 steps/s  0:00:02 left\n"
