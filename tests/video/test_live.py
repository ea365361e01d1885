"""The live window, on a virtual screen."""

import os
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import ImageGrab

import coach
from coach.visualization import live
from tests.toys import small_preset
from tests.virtual_screen import display, xdotool  # noqa: F401

pytestmark = [pytest.mark.slow, pytest.mark.system]

POLE, BAR = (202, 152, 101), (0x4C, 0x8D, 0xDE)


@pytest.fixture
def screen(display, monkeypatch, in_tmp):  # noqa: F811
    """Says whether the screen has a colour."""
    monkeypatch.setenv("DISPLAY", display)
    monkeypatch.setenv("SDL_VIDEODRIVER", "x11")
    return lambda colour: (np.asarray(ImageGrab.grab(xdisplay=display)) == colour).all(-1).any()


def train(callbacks=(), **shown):
    fields = {f"visualization__{name}": True for name in shown}
    preset = small_preset("CartPole-v1", env__envs_per_worker=2, **fields)
    preset.agent.middleware_type = coach.MiddlewareTypes.LSTM
    return coach.train(preset, steps=60, callbacks=callbacks)


class Looking(coach.Callback):
    """Looks at the screen at the first update, and then presses Esc."""

    def __init__(self, screen):
        self.screen, self.seen = screen, None

    def on_update(self, progress, signals):
        if self.seen is None:
            self.seen = self.screen(POLE), self.screen(BAR)
            window = xdotool("search", "--onlyvisible", "--pid", os.getpid()).strip()
            self.title = xdotool("getwindowname", window)
            xdotool("windowfocus", "--sync", window, "key", "Escape")


def test_each_field_shows_its_part_and_training_is_the_same_with_or_without(screen):
    hashes = set()
    for shown, seen in [
        ({"render": True}, (True, False)),
        ({"render": True, "render_observation": True}, (True, True)),
        ({"render": True, "plot_action_values_online": True}, (True, True)),
    ]:
        looking = Looking(screen)
        hashes.add(train(looking, **shown).summary["weights_sha256"])
        assert looking.seen == seen and looking.title.startswith("Coach: Preset, step")
    assert hashes == {train().summary["weights_sha256"]} and not screen(POLE)


def test_evaluate_shows_an_episode_in_real_time_and_gives_the_same_return(screen, cli, monkeypatch):
    run = coach.train(small_preset("CartPole-v1", evaluation_episodes=1), steps=10)
    sleeps = []

    def sleep(seconds):
        sleeps.append((seconds, len(sleeps) == 5 and screen(POLE)))

    clock = SimpleNamespace(sleep=sleep, monotonic=lambda: 1 + sum(each for each, _ in sleeps))
    monkeypatch.setattr(live, "time", clock)
    result = cli("--evaluate", "-crd", run.path, "-r")
    steps = int(run.summary["evaluation_return"])
    assert (result.stderr, len(sleeps)) == ("", steps - 1) and f"return: {steps}," in result.stdout
    assert sleeps[5] == (pytest.approx(1 / 50), True)


def test_without_a_display_it_warns_and_trains(in_tmp, monkeypatch, capfd):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    assert train(render=True).summary["env_steps"] == 60
    assert capfd.readouterr().err.count("no display for a live window") == 1


def test_a_game_is_shown_to_its_end_and_trains_the_same(screen, cli, monkeypatch):
    from coach.human.window import Window

    titles = []
    show = Window.show

    def note(window, view, title):
        show(window, view, title)
        titles.append(title)

    monkeypatch.setattr(Window, "show", note)
    monkeypatch.setattr(live.time, "sleep", lambda seconds: None)
    preset = small_preset("classic/tictactoe-v3", env__arguments={"screen_height": 90})
    plain = coach.train(preset, steps=30)
    preset.visualization.render = preset.visualization.render_observation = True
    assert coach.train(preset, steps=30).summary["policies"] == plain.summary["policies"]
    assert titles[0].startswith("Coach: Preset, step 0")
    assert cli("--evaluate", "-crd", plain.path, "-r").returncode == 0
    assert titles[-1] == "Coach: Preset, the end of evaluation episode 1"
