"""Run folders written without training, and the browser to look at them with."""

import json
import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from coach.parameters import stored
from coach.presets import CartPole_A3C
from coach.visualization.trace import write_trace

HEADER = "episode,env_steps,return,length,seconds,env\n"
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


def episode_lines(returns, first=1):
    """Each episode takes 10 steps and 2 seconds."""
    numbered = enumerate(returns, first)
    return "".join(f"{n},{10 * n},{total},10,{2 * n},0\n" for n, total in numbered)


def write_run(folder, returns=(1, 2, 3), seed=1, name="Pole", reason="steps", **fields):
    """With one evaluation and two signals. Without a `reason` it has not ended."""
    folder.mkdir(parents=True)
    config = stored.store(CartPole_A3C()) | {"preset_name": name, "seeds": {"run": seed}}
    config["preset"] |= fields
    steps = 10 * len(returns)
    (folder / "config.json").write_text(json.dumps({"format_version": 1} | config))
    (folder / "episodes.csv").write_text(HEADER + episode_lines(returns))
    (folder / "evaluations.csv").write_text(
        f"evaluation,env_steps,return,std,episodes,updates\n1,{steps},77,0,5,4\n"
    )
    lines = [{"env_steps": steps * n // 2, "updates": 2 * n, "loss": 1 / n} for n in (1, 2)]
    lines[1]["entropy"] = 0.25
    (folder / "signals.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    if reason:
        summary = {"env_steps": steps, "seconds": steps / 5, "stop_reason": reason}
        (folder / "summary.json").write_text(json.dumps(summary))
    return folder


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def write_episode(path, steps, **entries):
    """A trace without pictures, whose reward at each step is that step's number."""
    episode = {
        "steps_per_second": 0.01,
        "ended": True,
        "rewards": list(range(1, steps + 1)),
        "values": None,
        "rescaled": False,
        "choices": [],
        "controls": [],
        "inputs": {},
    }
    write_trace(path, episode | entries, [])


def has_chart(page, description):
    expect(page.locator("#overlay")).to_have_attribute("aria-label", description)
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")


def tooltip(page, share):
    """Its text, with the pointer so far along the large chart."""
    area = page.locator("#overlay .u-over").bounding_box()
    page.mouse.move(area["x"] + 1 + share * (area["width"] - 3), area["y"] + 50, steps=2)
    expect(page.locator("#tooltip")).to_be_visible()
    return " ".join(page.locator("#tooltip").inner_text().split())


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
