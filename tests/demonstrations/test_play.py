"""Keyboard play, with real key events in a real window."""

import itertools
import json
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import minari
import pygame
import pytest
from PIL import ImageGrab

from coach.demonstrations import play
from tests.toys import Counter, small_preset
from tests.virtual_screen import display, xdotool  # noqa: F401

pytestmark = [pytest.mark.slow, pytest.mark.system]

RATE = "visualization.max_fps_for_human_control=15"
HUMAN = """\
from coach import *

class Pole(Preset):
    def __init__(self):
        Preset.__init__(self, Human, GymVectorObservation, ExplorationParameters)
        self.env.level = "CartPole-v1"
"""


@pytest.fixture
def start(display, monkeypatch, python):  # noqa: F811
    """Runs the command until its window asks for a key."""
    monkeypatch.setenv("DISPLAY", display)
    monkeypatch.setenv("SDL_VIDEODRIVER", "x11")

    def start(*arguments):
        process = python("-m", "coach", *arguments)
        xdotool("windowfocus", "--sync", window(process, "press any key"))
        return process

    return start


def window(process, title):
    """Its window, once the title ends so. xdotool cannot search SDL's titles."""
    deadline = time.monotonic() + 60
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(subprocess.CalledProcessError):
            found = xdotool("search", "--onlyvisible", "--pid", process.pid).strip()
            if xdotool("getwindowname", found).strip().endswith(title):
                return found
        time.sleep(0.05)
    process.kill()
    pytest.fail(f"No window says {title!r}: {process.communicate()}")


def episodes(folder):
    return list(minari.MinariDataset(Path(folder, "data").resolve()))


def test_driving_until_esc(start, display):  # noqa: F811
    process = start("--play", "-p", "Carla_A3C", "-o", "set", "-cp", RATE, "--json")
    assert len(ImageGrab.grab(xdisplay=display).getcolors(10**6)) > 20
    began = time.monotonic()
    for change in ("keydown Up", "keydown Left", "keyup Up keydown s", "keyup s keyup Left"):
        xdotool(*change.split())
        titles = set()  # each step changes the return that the title shows
        while len(titles) < 5 and time.monotonic() < began + 60:
            titles.add(xdotool("sleep", 0.02, "getwindowfocus", "getwindowname"))
    xdotool("key", "Escape")
    seconds = time.monotonic() - began
    output, messages = process.communicate(timeout=60)

    assert process.returncode == 0, messages
    assert "w, up" in messages
    actions = [action for episode in episodes("set") for action in episode.actions.tolist()]
    held = [action for action, run in itertools.groupby(actions) if len(list(run)) > 1]
    assert held == [[1, 0], [1, -0.5], [-0.5, -0.5], [0, 0]]
    assert json.loads(output)["steps"] == len(actions)
    assert len(actions) < 15 * seconds + 3


def test_a_human_preset_plays_and_ctrl_c_saves(start):
    Path("pole.py").write_text(HUMAN)
    process = start("-p", "pole.py")
    for steps, key in enumerate(["Right", "0", "Right"], 1):  # each a tap, far shorter than a step
        xdotool("key", "--delay", 0, key)
        window(process, f"return {steps}")
    process.send_signal(signal.SIGINT)
    output, messages = process.communicate(timeout=60)

    assert (process.returncode, messages) == (130, "")
    assert "The game waits while no key is held." in output
    (folder,) = Path("datasets").glob("Pole_*")
    assert episodes(folder)[0].actions.tolist() == [1, 0, 1]


def test_closing_the_window_saves(start):
    class Closing(Counter):
        def reset(self, **options):
            pygame.event.post(pygame.Event(pygame.KEYDOWN, key=pygame.K_1))
            return super().reset(**options)

        def step(self, action):
            if self.time == 2:
                pygame.event.post(pygame.Event(pygame.QUIT))
            return super().step(action)

    preset = small_preset(Closing, visualization__max_fps_for_human_control=4)
    began = time.monotonic()
    assert play(preset, "set").lengths == [3]
    assert time.monotonic() - began > 2 / 4
    assert episodes("set")[0].actions.tolist() == [1, 1, 1]


@pytest.mark.parametrize("how", [["--play"], ["-cp", "env.human_control=True"]], ids=str)
def test_without_a_display(cli, monkeypatch, how):
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("SDL_VIDEODRIVER", "offscreen")
    result = cli("-p", "CartPole_A3C", *how)
    assert result.returncode == 2
    assert "needs a display" in result.stderr
    assert list(Path().iterdir()) == []
