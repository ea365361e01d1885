"""`coach video`, and the films that a run makes by itself."""

import io
import json
import shutil
import zipfile
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image, ImageSequence

import coach
from coach import InputError
from coach.visualization.gif import Gif
from coach.visualization.trace import read_frame, read_trace
from tests.toys import Counter, small_preset

pytestmark = pytest.mark.slow


class Painter(Counter):
    """Draws a grey that says which step it is, in a small picture with odd sides."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 20}

    def __init__(self, broken=False):
        super().__init__(length=6)
        self.broken = broken

    def render(self):
        assert self.render_mode == "rgb_array" and not self.broken, "no brush"
        return np.full((15, 29, 4), self.time[0] / 10)


@pytest.fixture(autouse=True)
def _no_display(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    for name, level in (("pole", "CartPole-v1"), ("painter", Painter)):
        preset = small_preset(level, visualization__dump_gifs=True)
        coach.train(preset, steps=10, experiment_path=folder / name)
    return folder


@pytest.fixture
def runs(trained, in_tmp):
    shutil.copytree(trained, in_tmp, dirs_exist_ok=True)


def decoded(path):
    with av.open(str(path)) as video:
        rate = video.streams.video[0].average_rate
        return np.array([frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]), rate


def gif_milliseconds(path):
    with Image.open(path) as gif:
        return [frame.info["duration"] for frame in ImageSequence.Iterator(gif)]


def test_it_films_the_final_evaluation_again_and_leaves_a_trace_with_pictures(runs, cli):
    before = read_trace(Path("pole/evaluation.trace"))
    assert before["frames"] == 0 and not Path("pole/evaluation.gif").exists()
    result = cli("video", "pole", "--json")
    steps = len(before["rewards"])
    assert json.loads(result.stdout) == {
        "path": str(Path("pole/latest.mp4").resolve()),
        "trace": str(Path("pole/latest.trace").resolve()),
        "steps": steps,
        "returns": [steps],
    }
    frames, rate = decoded("pole/latest.mp4")
    assert (frames.shape, rate) == ((steps, 400, 600, 3), 50)
    assert (np.abs(frames[0].astype(int) - frames[-1]) > 100).sum() > 300  # the pole has moved
    trace = read_trace(Path("pole/latest.trace"))
    assert (trace["frames"], trace["ended"]) == (steps, True)
    assert trace["choices"][0]["taken"] == before["choices"][0]["taken"]
    last = Image.open(io.BytesIO(read_frame(Path("pole/latest.trace"), steps - 1)))
    assert np.abs(np.asarray(last, int) - frames[-1]).mean() < 3


def test_each_step_is_one_frame_in_real_time_also_from_a_worker_process(runs, cli):
    fields = "env.frame_skip=2; num_threads=2"
    result = cli("video", "painter", "-o", "new/a.MP4", "--episodes", 2, "-cp", fields)
    assert (result.stdout, result.stderr) == ("Wrote new/a.MP4: 6 steps, return 6, 6.\n", "")
    frames, rate = decoded("new/a.MP4")
    assert (frames.shape[1:], rate) == ((136, 262, 3), 10)
    np.testing.assert_allclose(frames.mean(axis=(1, 2, 3)), [0, 51, 102] * 2, atol=3)
    assert not list(Path("painter").glob("latest.*"))


def test_a_gif_with_its_own_pace_and_length_replaces_a_file_only_when_forced(runs, cli):
    Path("a.gif").write_text("mine")
    command = "video", "painter", "-o", "a.gif", "--fps", 5, "--steps", 4, "--checkpoint", "best"
    assert "add --force" in cli(*command).stderr and Path("a.gif").read_text() == "mine"
    assert "A larger --steps films more" in cli(*command, "--force").stdout
    assert gif_milliseconds("a.gif") == [200] * 4


@pytest.mark.parametrize("rate", [3, 15, 35, 50, 125])
def test_a_gif_keeps_real_time_at_any_rate(rate, tmp_path):
    gif = Gif()
    for step in range(3 * rate):
        gif.add(np.full((4, 4), 16 * step % 256, np.uint8), rate)
    gif.write(tmp_path / "a.gif")
    milliseconds = gif_milliseconds(tmp_path / "a.gif")
    assert sum(milliseconds) == 3000 and min(milliseconds) >= 20


def test_an_environment_that_cannot_draw_is_filmed_as_its_numbers(runs, cli):
    result = cli("video", "painter", "-o", "a.mp4", "-cp", "env.arguments={'broken': True}")
    assert result.returncode == 0
    assert result.stderr.count("cannot draw itself (AssertionError: no brush") == 1
    frames, _ = decoded("a.mp4")
    assert frames.shape == (6, 400, 480, 3) and frames[1].mean() > frames[0].mean() + 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("nowhere", "not a run folder"),
        ("pole -o a.avi", "must end in .mp4 or .gif"),
        ("pole -o pole/config.json/a.mp4", "Cannot write"),
        ("pole -o a.gif --steps 5001", "from 1 to 5,000"),
        ("pole --episodes 0", "--episodes is 0"),
        ("pole --fps nan", "--fps is nan"),
        ("pole -o a.mp4 -lvl Acrobot-v1", "checkpoint"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(runs, cli, arguments, cause):
    before = set(Path().rglob("*"))
    result = cli("video", *arguments.split())
    assert result.returncode == 2 and cause in result.stderr
    assert set(Path().rglob("*")) == before


def test_dg_keeps_a_gif_of_each_evaluation_that_beats_those_before(runs, cli):
    fields = "evaluate_every_x_steps=10"
    Path("preset.py").write_text(
        "from coach import Preset\nfrom tests.toys import small_preset\n"
        "class Paint(Preset):\n    def __init__(self):\n"
        f"        vars(self).update(vars(small_preset('{__name__}:Painter')))\n"
    )
    result = cli("-p", "preset.py", "-dg", "--steps", 20, "-ep", "new", "-cp", fields)
    assert (result.returncode, result.stderr) == (0, "")
    (gif,) = Path("new/gifs").iterdir()  # all three evaluations earn the same
    assert gif.name == "steps_000000010_return_6.gif" and gif_milliseconds(gif) == [50] * 6
    assert Path("new/evaluation.gif").exists()
    assert result.stdout.endswith("Watch the agent: new/evaluation.gif\nRun folder: new\n")
    assert read_trace(Path("new/evaluation.trace"))["frames"] == 6

    assert cli("--evaluate", "-crd", "painter", "-dg").returncode == 0
    assert [gif.name for gif in Path("painter/gifs").iterdir()] == ["latest_return_6.gif"]


def test_a_trace_of_a_later_format_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.trace", "w") as archive:
        archive.writestr("trace.json", '{"format_version": 2}')
    with pytest.raises(InputError, match="format version 2"):
        read_trace(tmp_path / "a.trace")
