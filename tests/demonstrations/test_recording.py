"""Recording: the autopilot's recoveries, a missing dataset, and recordings that end early."""

import itertools
from pathlib import Path

import gymnasium
import minari
import numpy as np
import pytest

from coach import BC, InputError, RunError
from coach.catalog import find_preset
from coach.demonstrations import Autopilot, Moment, record
from coach.demonstrations.ensure import ensure_dataset
from tests.demonstrations.helpers import read
from tests.toys import Counter, Doors, small_preset


class Piloted(Counter):
    def autopilot(self):
        return 1


def failing_at(step, error):
    calls = itertools.count()

    def player(_):
        if next(calls) == step:
            raise error
        return 0

    return player


@pytest.mark.slow
def test_the_car_leaves_its_lane_and_comes_back():
    env = gymnasium.make("coach/Town-v0", server_width=8, server_height=8).unwrapped
    graph, player, offsets, in_junction, labels = env.town.graph, Autopilot(), [], [], []
    player.open(None, env)
    for seed in range(3):
        moment = Moment(*env.reset(seed=seed), 0)
        player.begin(seed)
        for _ in range(300):
            gaps = env.car.position - graph.points
            here = (abs(gaps) + 5 * abs(graph.directions - env.car.heading)).argmin()
            offsets.append((gaps[here] / graph.directions[here]).imag)
            in_junction.append(graph.in_junction[here])
            move = player.act(moment)
            assert (move.action == env.autopilot()).all()
            labels.append(move.action[1])
            assert not env.step(move.driven)[2], "it crashed"
    offsets, labels = np.array(offsets), np.array(labels)
    far = abs(offsets) > 1
    assert min((offsets > 1).mean(), (offsets < -1).mean(), far[in_junction].mean()) > 0.05
    assert (abs(offsets) < 0.3).mean() > 0.2
    assert (np.sign(labels[far]) == np.sign(offsets[far])).mean() > 0.7  # left of it: steer right


@pytest.mark.slow
def test_a_discrete_autopilot_slips_only_into_legal_actions(in_tmp):
    class Guided(Doors):
        def autopilot(self):
            return np.flatnonzero(self.open)[-1] + 1

    returns = record(small_preset(Guided), "set", Autopilot(), episodes=60).returns
    slips = [(each.actions != each.driven).item() for each in read("set", small_preset(Guided))]
    assert slips == [each == 0 for each in returns]
    assert 0 < sum(slips) < 10


@pytest.mark.slow
def test_carla_bc_records_its_missing_dataset_once(in_tmp, monkeypatch):
    monkeypatch.setattr("coach.demonstrations.progress._SECONDS_BETWEEN_LINES", 0)
    preset, lines = find_preset("Carla_BC"), []
    preset.env.server_width, preset.env.server_height = 16, 12
    preset.agent.recording_steps = 320
    assert ensure_dataset(preset, lines.append) == Path("datasets/carla_town1")
    assert "datasets/carla_town1 is missing" in lines[0]
    assert lines[160] == "160 steps  0 episodes  50%"
    assert "320 steps in 2 episodes" in lines[-1]
    first, second = read("datasets/carla_town1.p", preset)
    assert first.frames["observation/observation"].shape == (301, 128, 180, 1)
    assert (first.actions != first.driven).any()
    assert not second.terminated.any()

    preset.env.level, lines = "town2", []
    ensure_dataset(preset, lines.append)
    assert lines == [
        "The dataset datasets/carla_town1 was recorded in the level town1, not in town2."
    ]


def test_without_an_autopilot_the_error_gives_the_commands(in_tmp):
    preset = find_preset("Carla_BC")
    preset.env = small_preset(Counter).env
    preset.agent.load_memory_from_file_path = "datasets/pole.p"
    with pytest.raises(InputError, match="no autopilot") as error:
        ensure_dataset(preset, print)
    assert "`coach record -crd RUN -o datasets/pole`" in str(error.value)
    assert "`coach --play -p Carla_BC -o datasets/pole`" in str(error.value)
    assert list(in_tmp.iterdir()) == []


def test_an_interrupted_automatic_recording_leaves_nothing(in_tmp):
    class Interrupted(Counter):
        autopilot = failing_at(12, KeyboardInterrupt)

    preset = small_preset(Interrupted, BC, agent__load_memory_from_file_path="set")
    with pytest.raises(KeyboardInterrupt):
        ensure_dataset(preset, print)
    assert list(in_tmp.iterdir()) == []


@pytest.mark.parametrize(("step", "lengths"), [(7, [5, 2]), (5, [5])])
def test_ctrl_c_keeps_the_steps_so_far(in_tmp, step, lengths):
    with pytest.raises(KeyboardInterrupt):
        record(small_preset(Counter), "set", failing_at(step, KeyboardInterrupt))
    assert [len(each.rewards) for each in read("set", small_preset(Counter))] == lengths
    assert minari.MinariDataset(in_tmp / "set/data")[len(lengths) - 1].truncations[-1]


@pytest.mark.parametrize(
    ("fault", "error", "message"),
    [
        ("raise", RunError, "the toy broke"),
        ("nan reward", RunError, "reward nan"),
        ("shape", InputError, "observations do not fit"),
    ],
)
def test_a_failing_environment_keeps_the_steps_before(in_tmp, fault, error, message):
    preset = small_preset(Counter, env__arguments={"fault": fault})
    with pytest.raises(error, match=message):
        record(preset, "set", lambda observation: 0)
    assert [len(each.rewards) for each in read("set", preset)] == [2]


def test_a_filling_disk_keeps_the_steps_before(in_tmp, monkeypatch):
    def player(observation):
        if observation[0] == 3:
            monkeypatch.setattr("coach.demonstrations.writer._SPARE_BYTES", 2**62)
        return 0

    with pytest.raises(RunError, match="No space left"):
        record(small_preset(Counter), "set", player)
    assert [len(each.rewards) for each in read("set", small_preset(Counter))] == [3]


def test_a_wrong_action_is_refused_before_it_is_played(in_tmp):
    with pytest.raises(InputError, match=r"action 2 is outside Discrete\(2\)"):
        record(small_preset(Counter), "set", lambda observation: 2)
    assert list(in_tmp.iterdir()) == []


def test_one_recording_at_a_time_and_a_killed_one_is_replaced(in_tmp):
    def rival(observation):
        with pytest.raises(InputError, match="Another process is recording set"):
            record(small_preset(Piloted), "set", Autopilot(), steps=1)
        return 0

    Path(".set.partial/data").mkdir(parents=True)
    Path(".set.partial/data/metadata.json").touch()
    assert record(small_preset(Counter), "set", rival, steps=2).lengths == [2]
    assert [path.name for path in in_tmp.iterdir()] == ["set"]
