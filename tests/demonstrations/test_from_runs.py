"""Datasets from a run: its replay buffer, and its sampled actions with their probabilities."""

import json
import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose, assert_array_equal

import coach
from coach.demonstrations import Move, Player, record, save_replay
from coach.runs.reader import SavedRun
from tests.demonstrations.helpers import read
from tests.toys import Counter, Spaces, small_preset

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("in_tmp")]
SAMPLES = Path(__file__).parents[1] / "formats"


class Echo(gymnasium.Env):
    """Shows the time and the last action, pays ten times that action, and terminates on a 3."""

    observation_space = spaces.Dict(time=spaces.Box(0, 9), last=spaces.Discrete(4))
    action_space = spaces.Discrete(3, start=1)

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return self.show(0), {"action_mask": [1, 1, 0]}

    def step(self, action):
        self.time += 1
        return self.show(action), 10 * action, action == 3, self.time == 4, {"action_mask": [1] * 3}

    def show(self, action):
        return {"time": np.array([self.time], np.float32), "last": action}


class Pictures(Spaces):
    def __init__(self):
        super().__init__(spaces.Box(0, 255, (12, 12, 3), np.uint8), spaces.Discrete(2))


def test_a_full_replay_of_several_environments_gives_raw_episodes():
    preset = small_preset(Echo, coach.DQN, num_heatup_steps=1000, evaluation_episodes=0)
    preset.env.envs_per_worker = 3
    preset.env.reward_scaling = 4
    preset.env.observation_stack_size = 2
    preset.agent.num_transitions_in_experience_replay = 100
    summary = save_replay(coach.train(preset, 300, experiment_path="run").path, "set")
    assert 60 < summary.steps <= 100

    episodes = read("set", preset)
    for episode in episodes:
        frames = {key.rpartition("/")[2]: each for key, each in episode.frames.items()}
        actions = episode.actions[:, 0] + 1
        assert_array_equal(np.diff(frames["time"][:, 0]), 1)
        assert_array_equal(frames["last"][1:].argmax(1), actions)
        assert_array_equal(frames["action_mask"][:, 2], frames["time"][:, 0] > 0)
        assert_array_equal(episode.rewards, 10 * actions)
        assert_array_equal(episode.terminated, actions == 3)
    assert {bool(episode.terminated[-1]) for episode in episodes} == {True, False}


def test_continuous_actions_are_saved_in_the_environments_units(cli):
    shutil.copytree(SAMPLES / "agents_v1/sac", "run")
    assert json.loads(cli("dataset", "run", "-o", "set", "--json").stdout)["steps"] > 0
    (episode, *_) = read("set", SavedRun("run").preset())
    (frames,) = episode.frames.values()
    angles, speeds, torques = np.arctan2(frames[:, 1], frames[:, 0]), frames[:, 2], episode.actions
    costs = angles[:-1] ** 2 + 0.1 * speeds[:-1] ** 2 + 0.001 * (2 * torques[:, 0]) ** 2
    assert_allclose(episode.rewards, -costs, atol=1e-4)  # Pendulum's


def test_a_run_without_a_usable_replay_is_refused(cli):
    shutil.copytree(SAMPLES / "v2/ppo", "ppo")
    assert "has no replay buffer" in cli("dataset", "ppo", "-o", "set").stderr
    assert "--reward is for one CSV" in cli("dataset", "ppo", "-o", "set", "--reward", "r").stderr
    preset = small_preset(Pictures, coach.DQN, num_heatup_steps=100, evaluation_episodes=0)
    preset.env.desired_observation_width = preset.env.desired_observation_height = 6
    preset.agent.num_transitions_in_experience_replay = 100
    with pytest.raises(coach.InputError, match="images that were cropped, resized"):
        save_replay(coach.train(preset, 10, experiment_path="resized").path, "set")
    assert not Path("set").exists()


def test_sampled_actions_are_recorded_with_their_probabilities(cli):
    shutil.copytree(SAMPLES / "v2/ppo", "run")
    result = cli("record", "-crd", "run", "--sample", "--episodes", 2, "--seed", 0, "-o", "set")
    assert (result.returncode, result.stderr) == (0, "")
    policy = coach.load_policy("run")
    logged = []
    for episode in read("set", small_preset("CartPole-v1")):
        (frames,) = episode.frames.values()
        steps = zip(frames[:-1], episode.driven[:, 0].astype(int), strict=True)
        expected = [policy.probabilities(observation)[action] for observation, action in steps]
        assert_allclose(episode.probabilities, expected, rtol=1e-5)
        logged += expected
    assert min(logged) < 0.5 < max(logged)  # so the actions were sampled


def test_a_players_probability_is_checked():
    class Doubtful(Player):
        name = "doubtful"

        def act(self, moment):
            self.action_probability = 0.5 if moment.score < 2 else None
            return Move(0, 0)

    with pytest.raises(coach.InputError, match="in every step, or in none"):
        record(small_preset(Counter), "set", Doubtful(), episodes=1)
    assert read("set", small_preset(Counter))[0].probabilities.tolist() == [0.5, 0.5]
