"""Callbacks that steer a run: their events, the environments, the policy, and presets."""

import copy
import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest

import coach
from coach.catalog import find_preset
from coach.parameters.source import as_source
from tests.toys import Counter, Lottery, Recall, small_preset
from tests.training.resuming import outcome, resume

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_without_learning")]

COURSE = '''\
import os
from pathlib import Path

import coach
from tests.toys import Lottery, small_preset


class Course(Lottery):
    """Pays its level on top of the lottery. If `crash` exists, a process dies at level 2."""

    level = 0

    def raise_level(self, by):
        self.level += by
        return self.level

    def step(self, action):
        if self.level >= 2 and Path("crash").exists():
            try:
                Path("crash").unlink()
                os._exit(3)
            except FileNotFoundError:
                pass
        observation, reward, *ends, _ = super().step(action)
        return observation, reward + self.level, *ends, {"level": self.level}


class Curriculum(coach.Callback):
    checkpoint_fields = ["wins", "levels"]

    def __init__(self, every=3):
        self.every = every
        self.wins = 0
        self.levels = []

    def on_episode(self, progress, episode_return, length):
        self.wins += 1
        if self.wins == self.every:
            self.wins = 0
            self.levels.append(progress.call_envs("raise_level", 1))

    def on_end(self, progress, summary):
        levels = [*self.levels, progress.call_envs("raise_level", 0)]
        (progress.path / "levels.txt").write_text(str(levels))


class School(coach.Preset):
    def __init__(self):
        vars(self).update(vars(small_preset(Course, train=False, env__envs_per_worker=2)))
        self.callbacks = [Curriculum(every=4)]
'''


@pytest.fixture
def school(in_tmp):
    Path("course.py").write_text(COURSE)
    return find_preset("course.py")


def levels(run):
    return json.loads(Path(run, "levels.txt").read_text())


class Events(coach.Callback):
    def __init__(self, fails=False):
        self.fails = fails
        self.heard = []

    def on_start(self, progress):
        self.progress = progress
        self.heard.append(("start", progress.env_steps))

    def on_episode(self, progress, episode_return, length):
        if self.fails:
            raise ZeroDivisionError

    def on_end(self, progress, summary):
        self.heard.append((summary["stop_reason"], progress.env_steps))


def test_the_start_and_the_end_are_announced_however_the_run_ends(in_tmp):
    events = Events()
    coach.train(small_preset(Counter, train=False), 10, callbacks=events)
    assert events.heard == [("start", 0), ("steps", 10)]
    with pytest.raises(coach.RunError, match="has ended"):
        events.progress.call_envs("render")
    assert copy.deepcopy(events.progress) == events.progress
    assert coach.Progress(**dataclasses.asdict(events.progress)) == events.progress

    events = Events(fails=True)
    with pytest.raises(ZeroDivisionError):
        coach.train(small_preset(Counter, train=False), 10, callbacks=events)
    assert events.heard == [("start", 0), ("error", 5)]


class Prober(coach.Callback):
    """Plays an episode of `Recall` with the current policy after each update."""

    def __init__(self):
        self.values = []

    def on_update(self, progress, signals):
        self.values.append(probe(progress.policy))
        progress.policy.act(2, deterministic=False)


def probe(policy):
    policy.reset()
    return [(policy.value(observation), policy.act(observation)) for observation in (1, 2, 3)]


def test_the_policy_has_the_newest_weights_and_leaves_training_alone(in_tmp):
    prober = Prober()
    preset = small_preset(Recall, agent__middleware_type=coach.MiddlewareTypes.LSTM)
    run = coach.train(preset, 30, callbacks=prober)
    assert outcome(run) == outcome(coach.train(preset, 30))
    np.testing.assert_allclose(prober.values[-1], probe(coach.load_policy(run)), rtol=1e-5)
    assert prober.values[0] != prober.values[-1]


def test_a_curriculum_resumes_exactly_from_the_command_line(school, cli):
    school.train = True
    whole = coach.train(school, 200)
    count = whole.summary["episodes"] // 4
    assert levels(whole) == [[n, n] for n in (*range(1, count + 1), count)]
    assert whole.history()["info/level"].max() >= count - 1 > 5
    assert whole.summary["evaluation_info"] == {"level": 0}

    assert cli("-p", "course.py", "-cp", "train=True", "--steps", 94, "-ep", "run").returncode == 0
    result = cli("--resume", "run", "--steps", 200, "--json")
    assert "new episodes" not in result.stderr
    assert outcome(coach.Run(Path("run"), json.loads(result.stdout))) == outcome(whole)
    assert levels("run") == levels(whole)


def test_a_restarted_worker_gets_the_curriculum_s_calls(school):
    Path("crash").touch()
    school.env.envs_per_worker = 1
    run = coach.train(school, 120, workers=2)
    assert run.summary["worker_restarts"] == 1
    count = run.summary["episodes"] // 4
    assert levels(run) == [[n, n] for n in (*range(1, count + 1), count)]
    assert count > 2


def test_the_command_can_name_a_callback_which_only_training_imports(school, cli):
    flags = ["-cp", "callbacks=['course.py:Curriculum']", "--steps", 60, "-ep", "run", "--json"]
    summary = json.loads(cli("-p", "course.py", *flags).stdout)
    assert levels("run")[-1] == [summary["episodes"] // 3] * 2

    Path("course.py").write_text(COURSE.replace("Curriculum", "Renamed"))
    assert coach.evaluate("run").mean == summary["evaluation_return"]
    result = cli("--resume", "run")
    assert result.returncode == 2
    assert "defines no 'Curriculum'" in result.stderr
    result = cli("--resume", "run", "-cp", "callbacks=[]")
    assert result.returncode == 0
    assert "goes on without its callback Curriculum" in result.stderr


def test_a_preset_that_is_written_out_keeps_its_callbacks(school):
    Path("winner.py").write_text(as_source(school, "Winner", ""))
    (make,) = find_preset("winner.py").callbacks
    assert (type(make()).__name__, make().every) == ("Curriculum", 4)


def test_a_callback_without_an_import_path_is_asked_for_on_resuming(in_tmp):
    class Local(coach.Callback): ...

    preset = small_preset(Lottery, train=False, callbacks=[Local()])
    run = coach.train(preset, 10)
    assert coach.evaluate(run).mean == run.summary["evaluation_return"]
    with pytest.raises(coach.InputError, match=r"Local.*give its preset with -p"):
        resume(run.path)
    assert resume(run.path, preset, num_env_steps=20).summary["env_steps"] == 20


class Forgetful(coach.Callback):
    checkpoint_fields = ["levle"]

    def __init__(self):
        self.level = 0


class Demanding(coach.Callback):
    def __init__(self, threshold): ...


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (Forgetful, "names 'levle', which is no attribute. Did you mean 'level'"),
        (Demanding, r"Demanding\(\) failed: TypeError.*threshold"),
        ("missing.py:Mine", "There is no file missing.py"),
        (print, "instances of a subclass of coach.Callback"),
    ],
)
def test_a_preset_s_callback_that_cannot_work_is_refused_before_the_run(in_tmp, entry, message):
    with pytest.raises(coach.InputError, match=message):
        coach.train(small_preset(Counter, train=False, callbacks=[entry]), 10)
    assert not list(in_tmp.iterdir())
