"""The tutorials work as they stand: their files, their commands, and what they say these print."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from PIL import Image

import coach

PAGE = Path(__file__).parents[1] / "docs/tutorial.md"
LOGS_PAGE = PAGE.with_name("logs-tutorial.md")


def wording(text):
    """Its words, without the figures and the wrapping, which vary between machines."""
    return " ".join(re.sub(r"-?\d[\d,.:]*(e[-+]\d+)?|[CG]PU", "N", text).split())


def follow(page, cli, python):
    """Each command of the page, with the output that the page shows and its real result."""
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.M | re.S):
        if language == "python":
            adds, name = re.match(r" *# (Add to )?(\w+\.py)\n", block).groups()
            with Path(name).open("a" if adds else "x") as file:
                file.write(block)
        elif language == "console":
            command, _, shown = block.removeprefix("$ ").partition("\n")
            program, *arguments = shlex.split(command)
            if "compare" in arguments:  # with fewer runs, whose figures read differently
                shown = shown.partition("   Runs")[0]
                arguments += ["--seeds", "1", "--steps", "512", "--cores", "1"]
            if ">" in arguments:
                result = cli(*arguments[:-2])
                Path(arguments[-1]).write_text(result.stdout)
                yield command, shown, result
            elif program == "coach":
                yield command, shown, cli(*arguments)
            else:
                output = (process := python(*arguments)).communicate()
                yield command, shown, subprocess.CompletedProcess([], process.returncode, *output)


@pytest.mark.slow
def test_an_own_environment_goes_from_the_doctor_to_an_exported_policy(cli, python):
    tools = []
    for command, shown, result in follow(PAGE, cli, python):
        assert (result.returncode, result.stderr) == (int("FAULT" in shown), ""), command
        for part in shown.split("…"):
            assert wording(part) in wording(result.stdout), command
        tools.append(command.split()[1])
    assert " ".join(tools) == "doctor -lvl doctor report.py -lvl compare -p video export ride.py"
    heavy = json.loads(Path("runs/heavy/summary.json").read_text())
    first = json.loads(Path("runs/lift/summary.json").read_text())
    assert heavy["parameters"] < first["parameters"] / 10  # only the heads are trained
    assert heavy["evaluation_info"]["distance"] < 300
    # The second round of episodes is the first that the curriculum starts near the floor.
    costs = -coach.load_history("runs/heavy")["return"]
    assert costs[8:16].mean() < 0.75 * costs[:8].mean()
    before, after = map(int, re.findall(r"\d+", result.stdout))
    assert before > 2000 and after < 300
    with Image.open("lift.gif") as film:
        assert film.height == 280 and film.n_frames > 30


@pytest.mark.slow
def test_a_table_of_logs_becomes_an_exported_policy_that_earns_more(cli, python):
    for command, shown, result in follow(LOGS_PAGE, cli, python):
        assert result.returncode == 0, result.stderr
        for part in shown.split("…"):
            assert wording(part) in wording(result.stdout), command
    estimate = json.loads(Path("runs/greenhouse/summary.json").read_text())["evaluation_return"]
    earned = float(result.stdout.split()[-1])
    # On these days the old controller earns 33.3 if it never tries another setting, and one that
    # knows the greenhouse and plans an hour ahead earns 39.1.
    assert earned > 37
    assert estimate == pytest.approx(earned, rel=0.1)
