"""The page, in Chromium."""

import io
import os
import re
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from coach.visualization.mp4 import Mp4
from coach.visualization.readout import Choice, Control
from coach.visualization.trace import encode_frame, write_trace
from tests.dashboard.helpers import append, chromium, episode_lines, write_run

pytestmark = [pytest.mark.slow, pytest.mark.system]

MARKUP = '<img src=x onerror=alert(1)> & "q" #%'
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("chromium must be on PATH: apt install chromium")
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser, server):
    """Opens the page. It must raise no error, and ask nothing of any other address."""
    page, faults = browser.new_page(), []
    address = f"http://127.0.0.1:{server.port}/"
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("request", lambda r: r.url.startswith((address, "data:")) or faults.append(r.url))

    def visit(choices=""):
        page.goto(f"{address}#{choices}")
        return page

    yield visit
    assert page.locator("#alert").is_hidden()
    page.close()
    assert faults == []


def has_chart(page, description):
    expect(page.locator("#overlay")).to_have_attribute("aria-label", description)
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")


def tooltip(page, share):
    """Its text, with the pointer so far along the large chart."""
    area = page.locator("#overlay .u-over").bounding_box()
    page.mouse.move(area["x"] + 1 + share * (area["width"] - 3), area["y"] + 50, steps=2)
    expect(page.locator("#tooltip")).to_be_visible()
    return " ".join(page.locator("#tooltip").inner_text().split())


def colour_of(locator):
    image = Image.open(io.BytesIO(locator.screenshot()))
    return image.getpixel((image.width // 2, image.height // 2))[:3]


def test_seeds_make_a_band_and_signals_overlay_by_steps_or_time(root, visit):
    write_run(root / "one", [1, 2, 3], seed=1)
    write_run(root / "two", [3, 6, 9], seed=2)
    page = visit()
    has_chart(page, "return and evaluation return by steps: 2 lines, 1 band")
    assert tooltip(page, 2 / 3) == "20 steps return Pole 4 2 to 6, 2 seeds"

    page.get_by_role("button", name="evaluation return").click()
    page.get_by_role("button", name="loss").click()
    page.get_by_role("button", name="Time").click()
    page.get_by_label("Group seeds").uncheck()
    has_chart(page, "return and loss by time: 4 lines, 0 bands")
    assert tooltip(page, 1) == "6 s return two 9 one 3 loss one 0.5 two 0.5"

    page.locator("#runs .run", has_text="two").get_by_role("checkbox").uncheck()
    expect(page).to_have_url(re.compile("hidden"))
    page.reload()
    has_chart(page, "return and loss by time: 2 lines, 0 bands")
    page.get_by_label("Filter runs").fill("two")
    expect(page.locator("#empty")).to_contain_text("No run is chosen")


def test_smoothing_and_zoom_and_a_long_log_read_to_its_last_line(root, visit):
    write_run(root / "long", [0] * 15_000 + [100] * 15_000)
    page = visit('smoothing=0&signals=["return"]&axis=episodes&tab=nonsense&span=[')
    has_chart(page, "return by episodes: 1 line, 0 bands")
    expect(page.locator("#status")).to_be_empty()
    assert tooltip(page, 0.48).endswith("Pole 0")
    page.get_by_label("Smoothing").fill("30")
    has_chart(page, "return by episodes: 1 line, 0 bands")
    assert 25 < float(tooltip(page, 0.48).split()[-1]) < 45

    page.mouse.down()
    tooltip(page, 0.49)
    page.mouse.up()
    expect(page.get_by_role("button", name="Reset zoom")).to_be_visible()
    has_chart(page, "return by episodes: 1 line, 0 bands")
    assert re.fullmatch(r"14,[67]\d\d episodes Pole 0", tooltip(page, 1))


def test_it_follows_a_live_run_from_an_empty_folder_to_its_end(root, visit):
    page = visit('signals=["return"]')
    expect(page.locator("#empty")).to_contain_text("No runs here yet")
    run = write_run(root / "new", [1, 2, 3], reason=None)
    append(run / "episodes.csv", "4,40,12")
    append(run / "signals.jsonl", '{"env_steps": 40, "lo')
    has_chart(page, "return by steps: 1 line, 0 bands")
    expect(page.locator("#runs .run")).to_contain_text("live · 30 steps")
    assert tooltip(page, 1) == "30 steps Pole 3"

    append(run / "episodes.csv", "34,10,8,0\n" + episode_lines([5], first=5))
    (run / "summary.json").write_text('{"stop_reason": "interrupted"}')
    expect(page.locator("#runs .run")).to_contain_text("interrupted · 50 steps")
    has_chart(page, "return by steps: 1 line, 0 bands")
    assert tooltip(page, 0.8) == "40 steps Pole 1,234"


def test_parameters_that_differ_and_users_text_as_text(root, visit):
    write_run(root / "a", learning_rate=0.5)
    odd = write_run(root / (MARKUP + os.fsdecode(b"\xff")), name=MARKUP, learning_rate=MARKUP)
    append(odd / "signals.jsonl", '{"env_steps": 30, "<b>s</b>": 1, "__proto__": 2}\n')
    (odd / f"{MARKUP}.gif").touch()
    page = visit()
    for name in ("<b>s</b>", "__proto__"):
        page.get_by_role("button", name=name).click()
    has_chart(page, re.compile("and <b>s</b> and __proto__ by steps: 6 lines"))
    assert MARKUP in tooltip(page, 1)
    expect(page.locator("#runs .run").first).to_contain_text(MARKUP)

    page.get_by_role("button", name="Parameters").click()
    expect(page.locator("tbody tr > *")).to_have_text(["learning_rate", repr(MARKUP), "0.5"])
    page.get_by_label("Also those that are the same").check()
    page.get_by_label("Filter fields").fill("ENV.LEVEL")
    expect(page.locator("tbody tr > *")).to_have_text(["env.level", *["'CartPole-v1'"] * 2])
    page.get_by_role("button", name="Videos").click()
    expect(page.locator("figcaption")).to_contain_text(f"{MARKUP}.gif cannot be played")
    assert page.locator('img[src="x"], b:text-is("s")').count() == 0


def test_a_video_plays(root, visit, tmp_path):
    video = Mp4(tmp_path / "scratch")
    for level in range(10):
        video.add(np.full((33, 45), 20 * level, np.uint8), 20)
    video.write(write_run(root / "run") / "latest.mp4")
    player = visit("tab=videos").locator("video")
    ended = "v => new Promise((done) => { v.loop = false; v.onended = done; v.play() })"
    player.evaluate(ended)
    assert player.evaluate("v => [v.currentTime, v.videoWidth, v.videoHeight]") == [0.5, 46, 34]


def test_stepping_through_an_episode(root, visit):
    run, colours = write_run(root / "run"), [(255, 0, 0), (0, 255, 0), (0, 0, 255)]
    shares = np.array([[0.25, 0.75], [1, np.nan], [0.5, 0.5]])
    episode = {
        "steps_per_second": 30,
        "ended": True,
        "rewards": [1.0, -3.0, 10.0],
        "values": [8.0, 7.0, 9.5],
        "rescaled": False,
        "choices": [Choice("gear", ["<up>", "down"], "probability", shares, np.array([1, 0, 0]))],
        "controls": [Control("steer", (-2, 2), np.array([0.5, 1.5, -1]), None)],
        "inputs": {"speed": [11, 12, 13]},
    }
    frames = [encode_frame(np.full((8, 8, 3), colour, np.uint8)) for colour in colours]
    (run / "broken.trace").write_bytes(b"PK")
    os.utime(run / "broken.trace", (0, 0))
    write_trace(run / "latest.trace", episode, frames)
    page = visit("tab=episode")

    def shows(step, figures, meters, taken):
        expect(page.locator("#position")).to_have_text(f"step {step + 1} of 3")
        expect(page.locator("#figures dd")).to_have_text(figures.split())
        expect(page.locator("#actions output")).to_have_text(meters.split())
        expect(page.locator("span.taken")).to_have_text(taken)
        expect(page.locator("#frame")).to_have_attribute("src", re.compile(rf"/{step}\?"))
        page.locator("#frame").evaluate("frame => frame.decode()")
        assert colour_of(page.locator("#frame")) == colours[step]

    shows(0, "1 1 8", "25.0% 75.0% 0.5 11", "down")
    page.keyboard.press("ArrowRight")
    shows(1, "-3 -2 7", "100.0% \N{EN DASH} 1.5 12", "<up>")
    page.get_by_role("button", name="Play").click()
    shows(2, "10 8 9.5", "50.0% 50.0% -1 13", "<up>")
    page.locator("#trace").select_option(index=1)
    expect(page.locator("#about")).to_contain_text("broken.trace is damaged")
