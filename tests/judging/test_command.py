"""`coach judge` and `coach.judge` on a saved run and a recorded dataset."""

import json
import shutil

import h5py
import numpy as np
import pytest

import coach
from coach.demonstrations import Move, Player, record
from tests.toys import Doors, small_preset

pytestmark = pytest.mark.slow


class AnyOpenDoor(Player):
    name = "any open door"
    action_probability = 0.5

    def begin(self, seed):
        self.random = np.random.default_rng(seed)

    def act(self, moment):
        door = 1 + int(self.random.choice(np.flatnonzero(moment.info["action_mask"])))
        return Move(door, door)


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    path = tmp_path_factory.mktemp("judging") / "logs"
    record(small_preset(Doors), path, AnyOpenDoor(), episodes=100, seed=0)
    return path


@pytest.fixture(scope="module")
def run(logs):
    preset = small_preset(Doors, coach.BC, agent__load_memory_from_file_path=str(logs))
    return coach.train(preset, steps=2, experiment_path=logs.with_name("run")).path


def test_a_masked_policy_is_judged_by_the_doors_that_it_would_open(run, logs):
    policy = coach.load_policy(run)
    result = coach.judge(policy, shutil.copytree(logs, logs.with_name("copy")))

    with h5py.File(logs / "data/main_data.hdf5") as file:
        masks = [episode["infos/action_mask"][0] for episode in file.values()]
        rewards = [episode["rewards"][0] for episode in file.values()]
    true = np.mean([policy.act(0, mask) - 1 == np.flatnonzero(mask)[-1] for mask in masks])
    assert result.fitted_q.value == pytest.approx(true)
    assert result.doubly_robust.value == pytest.approx(true, abs=0.02)
    assert result.importance_sampling.low <= true <= result.importance_sampling.high
    assert result.logged.value == pytest.approx(np.mean(rewards))
    assert (result.episodes, result.horizon, result.warnings) == (100, 1, ())


def test_the_command_uses_the_held_out_episodes(run, cli):
    result = cli("judge", run, "--json", "--discount", 0.9, "--horizon", 5)
    document = json.loads(result.stdout)
    assert (document["episodes"], document["discount"], document["horizon"]) == (10, 0.9, 5)
    assert set(document["fitted_q"]) == {"value", "low", "high"}
    assert "that the run held out" in result.stderr and "The logged policy" in result.stderr

    result = cli("judge", run, "--all-episodes", "--max-steps", 30)
    assert "from 30 episodes" in result.stdout and "learned from these" in result.stdout


def test_the_run_knows_its_dataset_by_the_content(run, logs, tmp_path):
    copy = shutil.copytree(logs, tmp_path / "copy")
    assert coach.judge(run, copy).episodes == 10

    with h5py.File(copy / "data/main_data.hdf5", "r+") as file:
        file["episode_0/rewards"][0] = 7
    preset = small_preset(Doors, coach.BC, agent__load_memory_from_file_path=str(copy))
    result = coach.judge(run, preset=preset, max_steps=20)
    assert "all 100 episodes" in result.notes[0] and "has changed since" in result.warnings[0]


def test_refusals(run, logs, cli):
    record("CartPole_DQN", "pole", lambda observation: 0, episodes=1, seed=0)
    for arguments, cause in [
        ([run, "pole"], "does not fit this preset"),
        ([run, "nowhere"], "nowhere"),
        ([logs], "run"),
        ([run, "--discount", 2], "discount must be"),
    ]:
        result = cli("judge", *arguments)
        assert result.returncode == 2 and cause in result.stderr

    policy = coach.load_policy(run)
    with pytest.raises(coach.InputError, match="for a run folder"):
        coach.judge(policy, checkpoint="best")
    with pytest.raises(coach.InputError, match="not a function"):
        coach.judge(lambda observation: 1, logs)
    policy._agent.preset.agent.load_memory_from_file_path = None
    with pytest.raises(coach.InputError, match="coach judge RUN DATASET"):
        coach.judge(policy)
