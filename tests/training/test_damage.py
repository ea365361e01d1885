"""Damaged values in a run folder, and standard output that cannot be written."""

import errno
import io
import json
import math
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import coach
from coach.cli.main import main
from coach.parameters.validation import validate
from coach.runs.counters import ENV_STEPS
from coach.runs.reader import RunReader, SavedRun
from coach.studies.finished_runs import FinishedRun
from coach.visualization.learning_curve import draw_curve
from tests.toys import Costly, small_preset
from tests.training.resuming import resume

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_without_learning")]


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sound") / "run"
    return coach.train(
        small_preset(Costly, train=False, seed=None), 20, experiment_path=folder
    ).path


@pytest.fixture
def run(sound, in_tmp):
    return Path(shutil.copytree(sound, "run"))


def places_in(data, place=()):
    """The path to each value in JSON data."""
    keys = data if isinstance(data, dict) else range(len(data)) if isinstance(data, list) else ()
    return [each for key in keys for each in [(*place, key), *places_in(data[key], (*place, key))]]


def damage(file, place, value):
    data = holder = json.loads(file.read_text())
    for key in place[:-1]:
        holder = holder[key]
    holder[place[-1]] = value
    file.write_text(json.dumps(data))


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        ("seeds.run", -1, "seeds.run is -1"),
        ("seeds.run", math.inf, "seeds.run is inf"),
        ("seeds.run", 1.5, "seeds.run is 1.5"),
        ("preset.seed", -1, "seed is -1"),
        ("preset.learning_rate", math.inf, "learning_rate is inf"),
        ("format_version", math.nan, "format_version is nan"),
    ],
)
@pytest.mark.parametrize("command", ["--resume", "--evaluate -crd"])
def test_a_bad_value_in_the_config_is_named(run, cli, command, place, value, message):
    damage(run / "config.json", place.split("."), value)
    result = cli(*command.split(), run)
    assert result.returncode == 2
    assert message in result.stderr


BAD_VALUES = st.sampled_from([-1, math.inf, math.nan, 10**30, "x", "a\0b.py", None, [], {}])


@settings(max_examples=60)
@given(name=st.sampled_from(["config.json", "summary.json"]), value=BAD_VALUES, data=st.data())
def test_any_damaged_value_is_harmless_or_refused(sound, tmp_path_factory, name, value, data):
    folder = tmp_path_factory.mktemp("damaged")
    for file in sound.glob("*.json"):
        shutil.copy(file, folder)
    places = places_in(json.loads((folder / name).read_text()))
    depth = data.draw(st.sampled_from(sorted(set(map(len, places)))))
    place = data.draw(st.sampled_from([each for each in places if len(each) == depth]))
    damage(folder / name, place, value)

    assert math.isfinite(RunReader(folder).latest.env_steps)
    with suppress(coach.InputError):
        finished = FinishedRun.read(folder)
        assert finished.steps >= 0
        assert all(map(math.isfinite, finished.evaluation_info.values()))
    with suppress(coach.InputError):
        saved = SavedRun(folder)
        assert 0 <= saved.seed < 2**63
        saved.file_changes(validate(saved.preset()))
        assert saved.interface().masked is False


def test_damaged_numbers_in_the_logs_cost_no_other_line(run):
    header, _, _, *rest = (run / "episodes.csv").read_text().splitlines()
    damaged = ["99999,5,1.7e308,5,0,0,1,1", "2,-1.7e308,-1.7e308,inf,nan,x,,"]
    (run / "episodes.csv").write_text(
        "\n".join([header.title().replace("Info/C", "info/c"), *damaged, *rest, ""])
    )
    resume(run, num_env_steps=30)
    assert coach.load_history(run)["episode"].tolist() == [99999, 3, 4, 5, 6]
    assert coach.load_history(run)["info/cost"].tolist() == [1, 2.5, 2.5, 2.5, 2.5]
    draw_curve(run, "", ENV_STEPS)


def test_a_log_with_semicolons_is_kept_apart_and_a_new_one_begins(run, capfd):
    saved = (run / "episodes.csv").read_text().replace(",", ";")
    (run / "episodes.csv").write_text(saved)
    resume(run, num_env_steps=30)
    assert "It is kept as episodes-damaged-1.csv" in capfd.readouterr().err
    assert (run / "episodes-damaged-1.csv").read_text() == saved
    assert coach.load_history(run)["episode"].tolist() == [5, 6]


def test_going_back_from_a_missing_checkpoint_is_said(run, capfd):
    (run / "checkpoints/latest.npz").unlink()
    resume(run, num_env_steps=30)
    assert "latest.npz is missing. Going back to earlier-" in capfd.readouterr().err


class FailingOutput(io.StringIO):
    """Takes so many lines, as `head` does, and then fails."""

    def __init__(self, lines, code):
        super().__init__()
        self.lines, self.code = lines, code

    def flush(self):
        if self.getvalue().count("\n") > self.lines:
            raise OSError(self.code, "No space left on device")


@pytest.mark.parametrize(
    ("code", "cause"),
    [(errno.EPIPE, "the program that read it has ended"), (errno.ENOSPC, "No space left")],
)
def test_a_run_whose_output_fails_is_saved_and_says_so(in_tmp, monkeypatch, capsys, code, cause):
    monkeypatch.setattr(sys, "stdout", FailingOutput(1, code))
    flags = [
        "--steps",
        "1000",
        "-cp",
        "evaluate_every_x_steps=40; evaluation_episodes=1; train=False",
    ]
    assert main(["-p", "CartPole_A2C", *flags, "-ep", "run"]) == 1
    errors = capsys.readouterr().err
    assert "Stopped and saved. To go on: coach --resume run" in errors
    assert f"Error: Cannot write to standard output: {cause}" in errors


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
@pytest.mark.parametrize("flags", ["-l --json", "--help"])
def test_a_full_disk_under_standard_output_is_one_line(python, flags):
    with Path("/dev/full").open("w") as full:
        process = python("-m", "coach", *flags.split(), stdout=full)
        _, errors = process.communicate()
    assert errors == "Error: Cannot write to standard output: No space left on device.\n"
    assert process.returncode == 1
