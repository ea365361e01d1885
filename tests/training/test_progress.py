"""Progress and the heartbeat: in a notebook kernel, on a terminal, and in a file."""

import io
import json
import os
import pty
import re
import sys
import threading
from types import SimpleNamespace

import pytest

import coach
from coach.console import heartbeat
from coach.console.console import Console
from coach.console.heartbeat import PhaseStatus, phase
from coach.runs.checkpoints import Checkpoint
from coach.runs.reader import SavedRun
from coach.training import builder, stopwatch
from tests.toys import Counter, small_preset
from tests.training.resuming import resume

pytestmark = pytest.mark.usefixtures("in_tmp")


@pytest.fixture
def wait(monkeypatch):
    """Lets seconds pass on a clock of the test's own, with a beat after each."""
    clock = SimpleNamespace(now=0.0)
    fake_time = SimpleNamespace(monotonic=lambda: clock.now, perf_counter=lambda: clock.now)
    monkeypatch.delenv(heartbeat.SECONDS_VARIABLE)
    monkeypatch.setattr(heartbeat, "time", fake_time)
    monkeypatch.setattr(stopwatch, "time", fake_time)
    monkeypatch.setattr(heartbeat, "_SECONDS_BETWEEN_BEATS", None)  # its thread never wakes

    def wait(seconds):
        for _ in range(seconds):
            clock.now += 1
            if running := heartbeat._current.get():
                running.beat()

    return wait


def test_the_innermost_phase_is_named_whenever_nothing_else_is_printed(wait, capsys):
    stdout = sys.stdout
    with heartbeat.heartbeat(), phase("Outer"):
        wait(4)
        print("Something")
        wait(4)
        with phase("Inner"):
            wait(7)
        wait(4)
    wait(20)
    lines = capsys.readouterr().out.splitlines()
    assert lines == ["Something", "Inner (0:00:01)", "Inner (0:00:06)", "Outer (0:00:19)"]
    assert sys.stdout is stdout


def test_a_quiet_console_shows_no_phase(wait, capsys):
    with Console(quiet=True).showing_phases(), phase("Working"):
        wait(60)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(("seconds", "lines"), [("20", 3), ("0", 0)])
def test_a_variable_sets_the_time_between_lines(wait, capsys, monkeypatch, seconds, lines):
    monkeypatch.setenv(heartbeat.SECONDS_VARIABLE, seconds)
    with heartbeat.heartbeat(), phase("Working"):
        wait(60)
    assert capsys.readouterr().out.count("Working") == lines


@pytest.mark.parametrize("seconds", ["soon", "-1", "nan"])
def test_a_bad_time_between_lines_is_refused(cli, monkeypatch, seconds):
    monkeypatch.setenv(heartbeat.SECONDS_VARIABLE, seconds)
    result = cli("-p", "CartPole_A3C")
    assert result.returncode == 2 and f"COACH_PROGRESS_SECONDS is {seconds!r}" in result.stderr


def test_a_debuggers_prompt_is_left_alone(wait, capsys):
    import pdb

    commands = io.StringIO("!wait(60)\ncontinue\n")
    with heartbeat.heartbeat(), phase("Working"):
        pdb.Pdb(stdin=commands, stdout=io.StringIO(), nosigint=True, readrc=False).set_trace()
        print("Going on")
        wait(5)
    assert capsys.readouterr().out == "Going on\nWorking (0:01:05)\n"


def test_the_thread_speaks_while_the_work_blocks_and_a_closed_pipe_ends_training(monkeypatch):
    class ClosedPipe(io.StringIO):
        def flush(self):
            has_written.set()
            raise BrokenPipeError

    has_written = threading.Event()
    monkeypatch.setenv(heartbeat.SECONDS_VARIABLE, "1e-9")
    monkeypatch.setattr(heartbeat, "_SECONDS_UNTIL_SHOWN", 0)
    monkeypatch.setattr(sys, "stdout", output := ClosedPipe())
    console = Console()
    with console.showing_phases(), phase("Blocked"):
        assert has_written.wait(60)
    assert output.getvalue().startswith("Blocked (")
    with pytest.raises(BrokenPipeError):
        console.progress(None, {})


def test_a_terminal_gets_a_bar_with_lines_above_it(wait, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "100")
    monkeypatch.setattr("rich._console", None)  # it remembers what the output was
    ours, theirs = pty.openpty()
    with os.fdopen(theirs, "w") as terminal, os.fdopen(ours, "rb", buffering=0) as screen:
        monkeypatch.setattr(sys, "stdout", terminal)
        console = Console()
        with console.showing_phases(), console.showing_progress(lambda _: PhaseStatus("Half", 0.5)):
            wait(1)
            console.say("A line")
            with phase("Saving"):
                wait(6)
        print("over", flush=True)
        text = b""
        while b"over" not in text:
            text += screen.read(4096)
    erase = "\r\x1b[2K"
    first, second, *_ = text.decode().split("\n")
    assert "━" in first and first.endswith(f"Half{erase}A line\r")
    assert f"Saving (0:00:05){erase}" in second and f"Saving (0:00:06){erase}" in second


def slowed(function, wait):
    def slow_function(*arguments, **options):
        wait(6)
        return function(*arguments, **options)

    return slow_function


@pytest.mark.slow
def test_every_long_phase_of_a_run_is_named_in_its_log(wait, capsys, monkeypatch):
    from coach.agents import ActorCriticAgent

    class SlowEnv(Counter):
        __init__ = slowed(Counter.__init__, wait)
        step = slowed(Counter.step, wait)

    class SlowAgent(ActorCriticAgent):
        __init__ = slowed(ActorCriticAgent.__init__, wait)
        compile_training = slowed(ActorCriticAgent.compile_training, wait)
        learn_from = slowed(ActorCriticAgent.learn_from, wait)

    monkeypatch.setattr(builder, "importlib", SimpleNamespace(import_module=lambda _: wait(6)))
    monkeypatch.setattr(Checkpoint, "write", slowed(Checkpoint.write, wait))
    monkeypatch.setattr(Checkpoint, "read", slowed(Checkpoint.read, wait))
    preset = small_preset(SlowEnv, agent__type=SlowAgent, evaluation_envs=1)
    resume(coach.train(preset, 7).path, preset, num_env_steps=10)
    log = capsys.readouterr().out
    for line in [
        r"Starting 1 environment \(0:00:05\)",
        r"Loading TensorFlow \(.*\)",
        r"Building the networks \(.*\)",
        r"Compiling the networks \(.*\)",
        r"Saving a checkpoint \(.*\)",
        r"6 steps  return 5  0.1 steps/s  0:00:07 left  \(simulating for .*\)",
        r"\d steps .* \(learning for .*\)",
        r"Evaluating: 1 of 2 episodes, 7 steps \(.*\)",
        r"Reading the checkpoint \(.*\)",
        r"Replaying the episodes in progress \(.*\)",
    ]:
        assert re.search(f"^{line}$", log, re.MULTILINE), line


@pytest.mark.slow
def test_json_output_stays_one_document(wait, cli, monkeypatch):
    monkeypatch.setattr(Checkpoint, "write", slowed(Checkpoint.write, wait))
    result = cli("-p", "CartPole_A3C", "--steps", 8, "--json")
    assert json.loads(result.stdout)["env_steps"] == 8
    assert "Saving a checkpoint (0:00:05)" in result.stderr


def test_a_tool_with_no_phase_of_its_own_is_named(wait, cli, monkeypatch):
    monkeypatch.setattr(SavedRun, "__init__", slowed(SavedRun.__init__, wait))
    assert cli("video", "nowhere").stdout == "Running coach video (0:00:05)\n"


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


@pytest.mark.slow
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
