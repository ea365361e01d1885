"""`--eager`: where it applies, and that a debugger can be used under it."""

import json
import os
import pty
from contextlib import suppress
from pathlib import Path

import pytest

DEBUGGED = """\
from coach import *
from tests.toys import Counter

class Stops(Counter):
    has_stopped = False

    def step(self, action):
        if not Stops.has_stopped:
            Stops.has_stopped = True
            breakpoint()
        return super().step(action)

class Debugged(Preset):
    def __init__(self):
        Preset.__init__(self, ActorCritic, GymVectorObservation, CategoricalExploration)
        self.env.level = Stops
        self.agent.middleware_layers = []
        self.evaluation_episodes = 0
"""


def test_the_flag_sets_the_field(cli):
    result = cli("--print_parameters", "-p", "CartPole_A3C", "--eager", "--origins", "--json")
    assert json.loads(result.stdout)["eager"] == {"value": True, "origin": "--eager"}


@pytest.mark.parametrize(
    "command", ["-l", "--test", "--play -p CartPole_A3C", "-at Human -et GymVectorObservation"]
)
def test_it_is_refused_where_it_cannot_help(cli, command):
    result = cli(*command.split(), "--eager")
    assert result.returncode == 2
    assert "--eager does not go with" in result.stderr


@pytest.mark.slow
def test_a_compiled_run_is_resumed_and_evaluated_eagerly(cli):
    fields = "evaluation_episodes=1; use_xla=False"
    assert cli("-p", "CartPole_A2C", "--steps", 40, "-ep", "run", "-cp", fields).returncode == 0
    resumed = cli("--resume", "run", "--steps", 80, "--eager", "--json")
    assert json.loads(resumed.stdout)["env_steps"] >= 80
    evaluated = cli("--evaluate", "-crd", "run", "--eager", "--json")
    assert len(json.loads(evaluated.stdout)["returns"]) == 1


@pytest.mark.slow
def test_no_progress_bar_is_drawn_over_a_debugger(python, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    Path("debugged.py").write_text(DEBUGGED)
    ours, theirs = pty.openpty()
    command = "-m coach -p debugged.py --steps 20 -ep run --eager"
    process = python(*command.split(), stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)
    os.write(ours, b"p 6 * 7000\ncontinue\n")
    shown = b""
    with suppress(OSError):  # how Linux says that the other end has closed
        while chunk := os.read(ours, 4096):
            shown += chunk
    os.close(ours)
    assert process.wait() == 0
    assert b"(Pdb)" in shown
    assert b"42000" in shown
    assert b"\x1b[?25l" not in shown  # a live display begins by hiding the cursor
