"""Resuming after a project, an environment's file or a dataset has moved or changed."""

import json
import os
import shutil
from pathlib import Path

import pytest

import coach
from coach.demonstrations import record
from coach.runs.reader import SavedRun
from coach.runs.relocation import Relocation
from coach.studies.sweep_plan import SweepPlan
from tests.toys import Lottery, small_preset
from tests.training.resuming import resume

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_without_learning")]

MINE = """\
from tests.toys import Counter, small_preset
import coach

class Mine(Counter):
    def __init__(self, table):
        with open(table) as file:
            super().__init__(length=int(file.read()) + 0)

class ByClass(coach.Preset):
    def __init__(self):
        vars(self).update(vars(small_preset(Mine, train=False)))
        self.env.arguments = {"table": "length.txt"}

class ByName(ByClass):
    def __init__(self):
        super().__init__()
        self.env.level = "mine.py:Mine"
"""


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A project with a run of each preset. Tests must leave it as it is."""
    project = tmp_path_factory.mktemp("trained") / "project"
    project.mkdir()
    (project / "mine.py").write_text(MINE)
    (project / "length.txt").write_text("5")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project)
        for name in ("ByClass", "ByName"):
            coach.train(f"mine.py:{name}", 5, experiment_path=f"runs/{name}")
    return project


@pytest.fixture
def copy(trained, in_tmp):
    """A copy of that project, whose episodes are two steps longer."""
    folder = shutil.copytree(trained, in_tmp / "copy")
    (folder / "mine.py").write_text(MINE.replace("+ 0", "+ 2"))
    return folder


def as_released(run):
    config = json.loads((run / "config.json").read_text())
    newer = ("run_folder", "file_checksums", "imported_checksums", "dataset_checksum")
    (run / "config.json").write_text(
        json.dumps({k: v for k, v in config.items() if k not in newer})
    )


@pytest.mark.parametrize(
    ("name", "start_in"), [("ByName", "."), ("ByClass", "."), ("ByName", "..")]
)
def test_a_copied_project_runs_its_own_files(trained, copy, cli, monkeypatch, name, start_in):
    (copy / "length.txt").write_text("6")
    monkeypatch.chdir(copy / start_in)
    run = os.path.relpath(copy / "runs" / name)
    result = cli("--resume", run, "--steps", 10, "--json")
    assert json.loads(result.stdout)["evaluation_return"] == 8
    assert f"{copy / 'mine.py'} differs from {trained / 'mine.py'}" in result.stderr
    assert str(trained) not in Path(run, "config.json").read_text()


def test_a_released_run_follows_its_project_when_resumed_there(copy, monkeypatch):
    as_released(copy / "runs/ByClass")
    monkeypatch.chdir(copy)
    assert coach.evaluate("runs/ByClass").mean == 7


def test_a_run_that_moved_alone_keeps_its_project_s_files(trained, in_tmp):
    shutil.copytree(trained / "runs/ByName", "runs/ByName")
    assert coach.evaluate("runs/ByName").mean == 5


def test_an_edited_file_is_used_and_named_once(copy, monkeypatch, capsys):
    monkeypatch.chdir(copy)
    resume("runs/ByName")
    (copy / "length.txt").write_text("1")
    capsys.readouterr()
    assert resume("runs/ByName").summary["evaluation_return"] == 3
    output = capsys.readouterr().out
    assert f"{copy / 'length.txt'} has changed since the run last trained" in output
    assert "mine.py" not in output


@pytest.mark.parametrize("is_moved", [False, True])
def test_an_edited_module_that_the_environment_imports_is_named(in_tmp, monkeypatch, is_moved):
    files = {
        "mine.py": MINE + "def prices():\n    from shop import prices\n",
        "length.txt": "5",
        "shop/__init__.py": "",
        "shop/prices.py": "from .taxes import RATE\nimport broken, mine",
        "shop/taxes.py": "RATE = 1",
        "broken.py": "def",
        "unused.py": "",
    }
    Path("a/shop").mkdir(parents=True)
    monkeypatch.chdir("a")
    for name, text in files.items():
        Path(name).write_text(text)
    coach.train("mine.py:ByName", 5, experiment_path="run")
    if is_moved:
        monkeypatch.chdir(shutil.copytree(in_tmp / "a", in_tmp / "b"))
    Path("shop/taxes.py").write_text("RATE = 2")
    Path("unused.py").write_text("RATE = 2")
    saved = SavedRun("run")
    (change,) = [each for each in saved.file_changes(saved.preset()) if "equals" not in each]
    what = "differs from" if is_moved else "has changed"
    assert change.startswith(f"{Path.cwd() / 'shop/taxes.py'} {what}")


def test_a_rival_of_the_run_s_file_in_the_working_folder_is_named(trained, copy, monkeypatch):
    monkeypatch.chdir(copy)
    saved = SavedRun(trained / "runs/ByName")
    (change,) = saved.file_changes(saved.preset())
    assert f"uses {trained / 'mine.py'}, and not {copy / 'mine.py'}, which differs" in change


@pytest.mark.parametrize(
    ("files", "run", "found"),
    [
        (["a/data.csv", "b/data.csv"], "b/runs/x", "b/data.csv"),  # the project was copied
        (["b/data.csv"], "b/runs/x", "b/data.csv"),  # or moved
        (["a/data.csv", "a/old/data.csv"], "a/old/runs/x", "a/old/data.csv"),  # into itself
        (["a/data.csv"], "b/runs/x", "a/data.csv"),  # only the runs were moved
        (["a/data.csv", "b/data.csv"], "a/runs/x", "a/data.csv"),  # nothing was
        ([], "b/runs/x", "data.csv"),
    ],
)
def test_a_path_follows_the_folder_that_was_moved(in_tmp, files, run, found):
    for file in map(Path, files):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    relocation = Relocation(in_tmp / "a", in_tmp / "a/runs/x", in_tmp / run)
    assert Path(relocation.locate("data.csv")).absolute() == in_tmp / found


@pytest.mark.parametrize(("has_file", "project"), [(True, "b"), (False, "a")])
def test_a_sweep_follows_its_project(in_tmp, has_file, project):
    for folder in ("a/sweep", "b/sweep"):
        Path(folder).mkdir(parents=True)
    Path("a/mine.py").touch()
    if has_file:
        Path("b/mine.py").touch()
    fields = dict.fromkeys(SweepPlan.__annotations__) | {
        "preset": "mine.py:Mine",
        "working_folder": str(in_tmp / "a"),
        "folder": str(in_tmp / "a/sweep"),
        "resolved": {"level": {"$import": f"{in_tmp}/a/mine.py:Env"}},
    }
    plan = SweepPlan(**fields)
    plan.follow_move(Path("b/sweep"))
    assert plan.working_folder == str(in_tmp / project)
    assert plan.resolved == {"level": {"$import": f"{in_tmp}/{project}/mine.py:Env"}}


# Datasets


@pytest.fixture(scope="module")
def imitated(tmp_path_factory):
    """Two datasets that differ only in their actions, and a run that has learned from one."""
    project = tmp_path_factory.mktemp("imitated")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project)
        for name, action in (("left", 0), ("right", 1)):
            record(small_preset(Lottery), name, lambda _, action=action: action, episodes=4, seed=0)
        preset = small_preset(Lottery, coach.BC, agent__load_memory_from_file_path="left")
        coach.train(preset, 2, experiment_path="run")
    return project


@pytest.fixture
def datasets(imitated, in_tmp):
    shutil.copytree(imitated, in_tmp, dirs_exist_ok=True)


def with_dataset(name):
    return "--resume", "run", "--steps", 4, "-cp", f"agent.load_memory_from_file_path='{name}'"


@pytest.mark.parametrize("is_released", [False, True])
def test_another_dataset_is_refused_and_the_run_is_untouched(datasets, cli, is_released):
    if is_released:
        as_released(Path("run"))
    config = Path("run/config.json").read_text()
    result = cli(*with_dataset("right"))
    assert result.returncode == 2
    assert "learned from the dataset left, and right is another" in result.stderr
    assert "-crd run in place of --resume" in result.stderr
    assert Path("run/config.json").read_text() == config


def test_a_dataset_may_move_but_not_change(datasets, cli):
    Path("left").rename("moved")
    assert cli(*with_dataset("moved")).returncode == 0
    Path("moved").rename("aside")
    assert "If the run's dataset has moved, name its new place" in cli("--resume", "run").stderr
    Path("right").rename("moved")
    assert "The dataset moved has changed" in cli("--resume", "run").stderr


def test_a_dataset_cannot_join_a_run_that_had_none(datasets, cli):
    shutil.rmtree("run")
    coach.train(small_preset(Lottery, coach.DQN, train=False), 2, experiment_path="run")
    assert "The run began without a dataset" in cli(*with_dataset("left")).stderr
