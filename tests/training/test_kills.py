"""What a run folder holds at a bad moment. A copy of it stands for a kill at that moment."""

import dataclasses
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

import coach
import coach.agents
from coach import InputError, RunError
from coach.runs import archives
from coach.runs.checkpoints import Checkpoint
from tests.toys import Counter, Lottery, small_preset
from tests.training.resuming import outcome, resume, rows

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("in_tmp")]


def train_and_copy(preset, steps, monkeypatch):
    """The run, and a copy from before each rename, under the name that was to be replaced."""
    replace, copies = Path.replace, []

    def copy_first(path, target):
        copies.append((target.name, shutil.copytree("run", Path(f"copy{len(copies)}"))))
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", copy_first)
        return coach.train(preset, steps, experiment_path="run"), copies


def plotted(run):
    from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

    events = EventAccumulator(str(run.path / "tensorboard")).Reload()
    return [event.step for event in events.Tensors("episode/return")]


def test_a_kill_in_any_save_leaves_the_same_run_and_logs(monkeypatch):
    preset = small_preset(Lottery, evaluate_every_x_steps=3, save_model_sec=1e-9, eager=True)
    preset.visualization.tensorboard, preset.env.envs_per_worker = True, 3
    preset.agent.num_steps_between_gradient_updates = 1
    whole, copies = train_and_copy(preset, 6, monkeypatch)
    assert [name for name, _ in copies[:3]] == ["config.json", "best.npz", "latest.npz"]
    assert plotted(whole) and whole.summary["updates"]
    coach.train(preset, 0, experiment_path=copies[0][1])  # it holds no run yet
    for _, copy in copies[1:-1]:
        run = resume(copy)
        assert (outcome(run), plotted(run)) == (outcome(whole), plotted(whole)), copy
        assert rows(copy / "evaluations.csv") == rows(whole.path / "evaluations.csv")
        assert not list(copy.rglob("*.partial"))


def test_a_run_that_had_reached_its_goal_trains_no_further(monkeypatch, capsys):
    preset = small_preset(Counter, stop_at_return=5, evaluate_every_x_steps=10)
    whole, copies = train_and_copy(preset, 100, monkeypatch)
    assert outcome(resume(copies[-1][1])) == outcome(whole)
    assert "has reached its stop_at_return" in capsys.readouterr().out
    assert resume("run", stop_at_return=6, num_env_steps=20).summary["env_steps"] == 20


def test_a_run_killed_before_its_first_save_still_starts_from_the_given_weights(monkeypatch):
    source = coach.train(small_preset(Lottery), 20, experiment_path="source")
    _, copies = train_and_copy(
        small_preset(Lottery, checkpoint_restore_dir="source"), 0, monkeypatch
    )
    assert resume(copies[1][1]).summary["weights_sha256"] == source.summary["weights_sha256"]


def test_the_global_generators_go_on():
    class Jitter(coach.agents.ActorCriticAgent):
        def anneal(self):
            self.learner.rate_factor = np.random.random()

    preset = small_preset(Lottery, agent__type=Jitter)
    run = resume(coach.train(preset, 33).path, preset, num_env_steps=60)
    assert outcome(run) == outcome(coach.train(preset, 60))


@pytest.mark.parametrize(
    ("stuck_in", "said"),
    [
        ("step", "Interrupted and saved."),
        ("learn", "without saving. The last checkpoint is of step 0"),
    ],
)
def test_a_second_ctrl_c_says_what_was_saved(stuck_in, said, capsys, monkeypatch):
    def press_twice():
        signal.raise_signal(signal.SIGINT)
        later = time.monotonic() + 2
        monkeypatch.setattr(time, "monotonic", lambda: later)
        signal.raise_signal(signal.SIGINT)

    class Stuck(Counter):
        def step(self, action):
            if stuck_in == "step" and self.time[0] == 3:
                press_twice()
            return super().step(action)

    class Slow(coach.agents.ActorCriticAgent):
        def learn(self):
            return press_twice() if stuck_in == "learn" and self.steps == 3 else super().learn()

    with pytest.raises(KeyboardInterrupt):
        coach.train(small_preset(Stuck, agent__type=Slow), 20, experiment_path="run")
    assert said in capsys.readouterr().out


def test_one_bad_block_costs_the_replay_and_not_the_run(monkeypatch, capsys):
    monkeypatch.setattr(archives, "LEAST_BYTES", 3000)
    preset = small_preset(Lottery, coach.DQN, num_heatup_steps=390, checkpoints_to_keep=1)
    preset.agent.num_transitions_in_experience_replay = 1000
    first = coach.train(preset, 400)
    state = Checkpoint.read(first.path, "latest", with_state=True).state
    (block,) = state["agent"]["schedule"]["replay"]["ring"]["columns"]["next"]
    block.path.write_bytes(block.path.read_bytes()[::-1])
    (first.path / "checkpoints/best.npz").write_bytes(b"")
    assert resume(first.path, num_env_steps=410).summary["updates"] == first.summary["updates"]
    output, errors = capsys.readouterr()
    assert "No checkpoint has its replay whole" in output and block.path.name in errors
    assert "best.npz is damaged" in errors and Checkpoint.read(first.path, "best").weights


def test_counters_that_are_not_a_runs_are_refused():
    run = coach.train(small_preset(Lottery), 0).path
    saved = Checkpoint.read(run, "latest")
    for wrong in ({"env_steps": "many"}, {"episodes": -1}, {"seconds": None}, {"other": 1}):
        dataclasses.replace(saved, counters=saved.counters | wrong).write(run, "latest")
        with pytest.raises(InputError, match="its counters"):
            resume(run)


@pytest.fixture
def small_disk(in_tmp):
    """A file system of 1 MB, in the mount namespace of a process that only holds it."""
    Path("disk").mkdir()
    script = "mount -t tmpfs -o size=1m none disk && echo mounted && read line"
    if not shutil.which("unshare"):
        pytest.skip("there is no unshare")
    command = ["unshare", *["--map-root-user"] * bool(os.getuid()), "--mount", "sh", "-c", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("a mount namespace cannot be made here")
        yield Path(f"/proc/{holder.pid}/cwd/disk")


@pytest.mark.system
@pytest.mark.parametrize(
    ("period", "events", "named"),
    [(1e-9, False, "best.npz"), (600, False, "episodes.csv"), (600, True, "events.out")],
)
def test_a_run_goes_on_exactly_after_a_full_disk(small_disk, period, events, named, capsys):
    class Fill(coach.Callback):
        def on_episode(self, progress, total, length):
            if progress.episodes == 3:
                with pytest.raises(OSError, match="No space"):
                    (small_disk / "filler").write_bytes(bytes(2 << 20))

    preset = small_preset(Lottery, save_model_sec=period, visualization__tensorboard=events)
    preset.env.envs_per_worker = 10
    with pytest.raises(RunError, match=f"Cannot write .*{named}.*: No space left"):
        coach.train(preset, 1000, experiment_path=small_disk / "run", callbacks=Fill())
    assert "Stopped without saving. The last checkpoint is of step" in capsys.readouterr().out
    assert not list(small_disk.rglob("*.partial"))
    run = resume(shutil.copytree(small_disk / "run", "moved"), save_model_sec=None)
    preset.save_model_sec = None
    assert outcome(run) == outcome(coach.train(preset, 1000))
