"""The page, in Chromium and Firefox. Its tests are in one file, to share one Chromium."""

import io
import json
import os
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from coach.visualization.mp4 import Mp4
from coach.visualization.readout import Choice, Control
from coach.visualization.trace import encode_frame, write_trace
from tests.dashboard.firefox import firefox
from tests.dashboard.helpers import (
    HEADER,
    append,
    episode_lines,
    has_chart,
    tooltip,
    write_episode,
    write_run,
)

pytestmark = [pytest.mark.slow, pytest.mark.system]

MARKUP = '<img src=x onerror=alert(1)> & "q" #%'
PHONE = {"viewport": {"width": 390, "height": 844}, "device_scale_factor": 2}


def colour_of(locator):
    image = Image.open(io.BytesIO(locator.screenshot()))
    return image.getpixel((image.width // 2, image.height // 2))[:3]


def test_seeds_make_a_band_and_signals_overlay_by_steps_or_time(root, visit):
    write_run(root / "one", [1, 2, 3], seed=1)
    write_run(root / "two", [3, 6, 9], seed=2)
    page = visit()
    has_chart(page, "return and evaluation return by steps: 2 lines, 1 band")
    expect(page.locator("#cards canvas").first).to_be_visible()  # though the large one has it too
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


def test_entries_of_info_are_charted_with_their_evaluations(root, visit):
    run = write_run(root / "run")
    (run / "episodes.csv").write_text(
        "episode,env_steps,return,length,seconds,env,info/Profit\n"
        "1,10,1,10,2,0,\n2,20,2,10,4,0,40\n3,30,3,10,6,0,60\n"
    )
    (run / "evaluations.csv").write_text(
        "evaluation,env_steps,return,std,episodes,updates,info/Profit\n1,30,77,0,5,4,55\n"
    )
    page = visit('signals=["info/Profit","evaluation info/Profit"]')
    has_chart(page, "info/Profit and evaluation info/Profit by steps: 2 lines, 0 bands")
    assert tooltip(page, 1) == "30 steps info/Profit Pole 60 evaluation info/Profit Pole 55"
    expect(page.locator("#overlay .u-axis")).to_have_count(2)  # they share a scale
    expect(page.locator("#cards h2")).to_contain_text(["info/Profit", "evaluation info/Profit"])


def test_parameters_can_be_read_at_any_width(root, visit):
    for number in range(4):
        write_run(root / f"run{number}", learning_rate=number)
    page = visit("tab=parameters&same=true&field=agent.", **PHONE)
    row = page.locator("tr", has_text="num_steps_between_copying_online_weights_to_target")
    is_uncovered = """cell => {
        cell.scrollIntoView({ block: "center", inline: "end" });
        const { left, right, top } = cell.getBoundingClientRect();
        return [left + 2, right - 2].every((x) => document.elementFromPoint(x, top + 5) === cell);
    }"""
    for width in (390, 600, 830, 900):
        page.set_viewport_size({"width": width, "height": 844})
        assert row.locator("td").first.evaluate(is_uncovered)
        assert row.locator("td").last.evaluate(is_uncovered)
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_axis_numbers_keep_their_size_at_a_pixel_ratio_of_2(root, visit):
    write_run(root / "run")
    page = visit(**PHONE)
    has_chart(page, "return and evaluation return by steps: 2 lines, 0 bands")
    font, ratio = page.locator("#overlay canvas").evaluate(
        "canvas => [canvas.getContext('2d').font, canvas.width / canvas.clientWidth]"
    )
    assert (font.split()[0], ratio) == ("24px", 2)


def test_on_a_phone_names_and_errors_are_whole_and_a_touch_does_what_it_shows(root, visit):
    stem = "a_sweep_with_a_long_name/learning_rate_and_entropy_and_batch_size/trial_"
    write_run(root / f"{stem}1", [123])
    for file in write_run(root / f"{stem}2", reason=None).iterdir():
        os.utime(file, (0, 0))
    failed = write_run(root / f"{stem}3", reason="error")
    error = "The environment raised:\\n  File ...\\nValueError: <b>no price</b>"
    (failed / "summary.json").write_text(f'{{"stop_reason": "error", "error": "{error}"}}')
    page = visit("grouped=false", has_touch=True, **PHONE)
    runs = page.locator("#runs .run")
    expect(runs.last).to_contain_text("The environment raised: ValueError: <b>no price</b>")
    has_chart(page, "return and evaluation return by steps: 6 lines, 0 bands")
    page.locator("#overlay").scroll_into_view_if_needed()
    tooltip(page, 1)
    for place in ("#runs", "#tooltip"):
        names = page.locator(place).get_by_text(stem)
        assert set(names.evaluate_all("all => all.map((e) => e.scrollWidth > e.clientWidth)")) == {
            False
        }

    runs.first.get_by_text("123", exact=True).tap()
    expect(page.locator("#count")).to_have_text("2 of 3 runs")
    runs.first.get_by_role("button", name="only").tap()
    expect(page.locator("#count")).to_have_text("1 of 3 runs")
    for word, name in {"finished": "trial_1", "unfin": "trial_2"}.items():
        page.get_by_label("Filter runs").fill(word)
        expect(runs).to_contain_text([name])
        expect(runs).to_have_count(1)


def test_the_suggested_command_puts_its_run_in_the_folder(root, visit, cli):
    page = visit()
    _, *arguments = shlex.split(page.locator("#empty code").inner_text())
    assert Path.cwd() not in (root, root / "experiments")
    small = "use_xla=False; train=False; evaluation_episodes=0"
    assert cli(*arguments, "--steps", 1, "-n", 1, "-cp", small).returncode == 0
    expect(page.locator("#runs .run")).to_contain_text("cartpole")


def is_at(page, step, steps):
    expect(page.locator("#position")).to_have_text(f"step {step} of {steps}")


@pytest.fixture
def two_episodes(root):
    write_episode(write_run(root / "b", learning_rate=1) / "evaluation.trace", 20, ending="crash")
    write_episode(write_run(root / "c d", learning_rate=2) / "evaluation.trace", 300, ended=False)
    write_episode(write_run(root / "e", learning_rate=3) / "latest.trace", 40, ending="time limit")


def test_the_keys_step_and_play_whatever_was_clicked_last(root, visit, two_episodes):
    page = visit("tab=episode")
    expect(page.locator("#about")).to_contain_text("20 steps, return 210. It ended in a crash.")
    page.locator("#trace").focus()
    page.locator("#trace").select_option(index=1)
    expect(page.locator("#about code")).to_have_text(f"coach video '{root}/c d'")
    page.keyboard.press("ArrowRight")
    is_at(page, 2, 300)
    tick = page.locator("#runs .run input").first
    for step, control in enumerate(("#runs .run input", "[value=episode]", "#runs .only"), 3):
        page.locator(control).nth(2 if "only" in control else 0).click()
        page.keyboard.press("Space")
        expect(page.locator("#play")).to_have_text("Pause")
        page.keyboard.press("ArrowRight")
        is_at(page, step, 300)
    expect(tick).not_to_be_checked()

    page.get_by_label("Filter runs").press("Tab")  # without a mouse, Space still ticks
    page.keyboard.press("Space")
    expect(page.locator("#count")).to_have_text("3 of 3 runs")
    page.locator("#trace").select_option(index=2)
    expect(page.locator("#about")).to_contain_text("It ended at the time limit.")


def test_the_address_is_the_view(root, visit, two_episodes):
    page = visit()
    has_chart(page, "return and evaluation return by steps: 6 lines, 0 bands")
    write_run(root / "a", learning_rate=4)  # it is listed first, and takes nobody's colour
    expect(page.locator("#runs .run")).to_have_count(4)

    def colours():
        return page.locator("#runs .run").evaluate_all("all => all.map((e) => e.style.cssText)")

    before = colours()
    assert len(set(before)) == 4
    page.get_by_role("button", name="Episode", exact=True).click()
    is_at(page, 1, 20)
    page.locator("#trace").select_option(index=2)
    is_at(page, 1, 40)
    page.keyboard.press("Shift+ArrowRight")
    expect(page).to_have_url(re.compile("step=11"))
    page.reload()
    is_at(page, 11, 40)
    assert colours() == before

    page.evaluate("location.hash = 'tab=parameters&filter=c+d&field=env.level'")
    expect(page.locator("tbody tr > *")).to_have_text(["env.level", "'CartPole-v1'"])
    expect(page.get_by_label("Filter runs")).to_have_value("c d")
    page.evaluate("history.back()")
    expect(page.locator("#position")).to_be_visible()
    is_at(page, 11, 40)
    page.evaluate("history.back()")
    is_at(page, 1, 20)
    page.evaluate("history.back()")
    expect(page.locator("#overlay")).to_be_visible()


def test_a_live_run_loses_no_gesture_and_leaves_no_stale_tooltip(root, visit):
    run = write_run(root / "live", range(1, 101), reason=None)
    page = visit('signals=["return"]&smoothing=0')
    has_chart(page, "return by steps: 1 line, 0 bands")

    def grow_until_the_page_knows(episode):
        append(run / "episodes.csv", episode_lines([episode], first=episode))
        with page.expect_response("**/api/runs"):
            pass
        page.wait_for_timeout(300)  # time for the redraw that must not happen

    tooltip(page, 0.2)
    page.mouse.down()
    grow_until_the_page_knows(101)
    assert tooltip(page, 0.5) == "500 steps Pole 50"
    page.mouse.up()
    expect(page.get_by_role("button", name="Reset zoom")).to_be_visible()
    expect(page.locator("#tooltip")).to_contain_text("350 steps")  # the middle of what is left

    page.locator("#runs .run input").hover()
    page.mouse.down()
    grow_until_the_page_knows(102)
    page.mouse.up()
    expect(page.locator("#count")).to_have_text("0 of 1 run")


@pytest.mark.skipif(not shutil.which("firefox-esr"), reason="it needs apt install firefox-esr")
def test_firefox_on_a_phones_screen(server, two_episodes, tmp_path):
    with firefox(tmp_path / "profile") as tab:
        size = PHONE["viewport"]
        tab.command("browsingContext.setViewport", viewport=size, devicePixelRatio=2)
        address = f"http://127.0.0.1:{server.port}/"
        tab.command("browsingContext.navigate", url=address, wait="complete")
        tab.expect("$('#overlay canvas')?.getContext('2d').font.slice(0, 4)", "24px")
        tab.expect("$('main').ariaBusy", "false")
        tab.drag("#overlay .u-over", 0.4, 0.9)
        tab.expect("$('#unzoom').hidden", False)

        tab.drag("[value=episode]")
        tab.expect("$('#position').value", "step 1 of 20")
        tab.press("Space")
        tab.expect("$('#play').textContent", "Pause")
        tab.evaluate("$('#trace').focus()")
        tab.press("ArrowRight")
        tab.expect("[$('#position').value, $('#trace').selectedIndex]", ["step 2 of 20", 0])
        tab.expect("location.hash.includes('step=2')", True)

        tab.evaluate("location.hash = 'tab=parameters&same=true&field=agent.num_steps'")
        tab.expect("$('tbody th')?.offsetWidth + $('tbody td')?.offsetWidth < 350", True)
        assert tab.evaluate("document.documentElement.scrollWidth") <= 390
        tab.evaluate("history.back()")
        tab.expect("[$('#episode').hidden, $('#position').value]", [False, "step 2 of 20"])
        assert (tab.errors, tab.evaluate("$('#alert').hidden")) == ([], True)


def test_a_game_shows_each_policys_return_and_each_agents_moves(root, visit):
    folder = write_run(root / "game", [0, 0, 0])
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"game": {}}))
    lines = [f"{n},{10 * n},0,10,{n},0,{n},{-n}\n" for n in (1, 2, 3)]
    header = HEADER.strip() + ",info/return.fox,info/return.hen\n"
    (folder / "episodes.csv").write_text(header + "".join(lines))
    append(folder / "signals.jsonl", '{"env_steps": 30, "updates": 5, "fox/loss": 7}\n')
    agents = [
        {"name": MARKUP, "actions": ["4", None], "rewards": [0.5, 1]},
        {"name": "hen_0", "actions": [None, "2"], "rewards": [0, -1]},
    ]
    write_episode(folder / "latest.trace", 2, agents=agents)

    page = visit()
    has_chart(page, "return.fox and return.hen by steps: 2 lines, 0 bands")
    assert tooltip(page, 1) == "30 steps return.fox Pole 3 return.hen Pole -3"
    page.get_by_role("button", name="return.hen").click()
    page.get_by_role("button", name="fox/loss").click()
    has_chart(page, "return.fox and fox/loss by steps: 2 lines, 0 bands")

    (folder / "episodes.csv").write_text(header.replace("return.hen", "elo") + "".join(lines))
    has_chart(visit(), "info/elo and evaluation return by steps: 2 lines, 0 bands")

    page = visit("tab=episode&step=2")
    expect(page.locator("#agents tbody th")).to_have_text([MARKUP, "hen_0"])
    expect(page.locator("#agents td")).to_have_text(["", "1", "1.5", "2", "-1", "-1"])
