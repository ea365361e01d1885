"""What is recorded comes back as the workers would have shown it, and Minari can read it."""

from contextlib import closing

import gymnasium
import minari
import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose, assert_array_equal

from coach import InputTypes
from coach.demonstrations import Move, Player, record
from coach.demonstrations.reader import Demonstrations
from coach.env_spec import MASK
from coach.workers.seeds import SeedStream
from tests.demonstrations.helpers import pool_of, read
from tests.toys import Counter, Doors, Spaces, small_preset

IMAGE = spaces.Box(0, 255, (40, 36, 3), np.uint8)
NESTED = spaces.Dict(
    [
        ("z", IMAGE),
        ("a", spaces.Tuple([spaces.Discrete(3, start=-1), spaces.Box(-1, 1, (), np.float64)])),
    ]
)
MIXED = spaces.Tuple([spaces.Box(2, 6, (2,)), spaces.MultiDiscrete([2, 3]), spaces.MultiBinary(2)])


class Unseeded(Spaces):
    """Every episode is the same, whoever plays it."""

    def reset(self, *, seed=None, options=None):
        observation, _ = super().reset(seed=0)
        self.np_random = np.random.default_rng(0)
        return observation, {"measurements": [0, 1]}

    def step(self, action):
        *outcome, _ = super().step(action)
        return *outcome, {"measurements": [self.time, 1], "life_lost": self.time == 3}


@pytest.mark.parametrize("observations", [IMAGE, NESTED], ids=["image", "nested"])
def test_a_demonstration_is_what_a_worker_shows(in_tmp, observations):
    preset = small_preset(
        lambda: Unseeded(observations, MIXED),
        env__desired_observation_width=9,
        env__desired_observation_height=10,
        env__grayscale=True,
        env__observation_stack_size=3,
        env__frame_skip=2,
        agent__use_accumulated_reward_as_measurement=True,
    )
    preset.agent.input_types["measurements"] = InputTypes.Measurements
    MIXED.seed(0)
    record(preset, "set", lambda observation: MIXED.sample(), episodes=2)

    with closing(pool_of(preset)) as pool:
        demonstrations = Demonstrations("set", preset, pool.interface)
        episode, envs = demonstrations[-1], np.arange(1)
        pool.reset(SeedStream())
        shown, steps = [pool.observations(envs)], []
        for row in episode.driven:
            pool.send(envs, row[None])
            steps.append(pool.receive())
            shown.append(steps[-1].observations)

    # Seven frames in twos, and the lost life ends the second step early.
    assert (demonstrations.lengths, demonstrations.steps) == ([4, 4], 8)
    assert episode.frames.keys() == shown[0].keys()
    for key, frames in episode.frames.items():
        newest = np.concatenate([each[key][..., -frames.shape[-1] :] for each in shown])
        assert frames.dtype == newest.dtype
        assert_array_equal(frames, newest)
    assert_array_equal(episode.rewards, [each.rewards[0] for each in steps])
    assert episode.terminated.tolist() == [each.terminated[0] for each in steps] == [0, 1, 0, 0]


def test_masks_and_disturbed_actions_come_back(in_tmp):
    class Shaky(Player):
        name = "shaky"

        def act(self, moment):
            low, high = np.flatnonzero(moment.info[MASK]) + 1
            return Move(high, low)

    preset = small_preset(Doors)
    assert record(preset, "set", Shaky(), episodes=6).returns == [0] * 6
    for episode in read("set", preset):
        mask, last = episode.frames[MASK]
        assert [episode.driven[0, 0], episode.actions[0, 0]] == np.flatnonzero(mask).tolist()
        assert last.all()


def test_minari_reads_every_pixel(in_tmp, monkeypatch):
    seen, taken = [], []

    def player(observation):
        seen.append(observation)
        taken.append(MIXED.sample())
        return taken[-1]

    record(small_preset(lambda: Spaces(NESTED, MIXED)), "sets/mine.p", player, steps=10)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(in_tmp / "sets"))
    dataset = minari.load_dataset("mine")
    assert (dataset.spec.dataset_id, dataset.total_steps, len(dataset)) == ("mine-v0", 10, 2)
    assert (dataset.observation_space, dataset.action_space) == (NESTED, MIXED)
    assert dataset.storage.metadata["coach"]["format_version"] == 1
    first, cut = minari.MinariDataset(in_tmp / "sets/mine/data")
    assert_array_equal(first.observations["z"][:-1], [each["z"] for each in seen[:7]])
    assert_array_equal(first.observations["a"][1][:-1], [each["a"][1] for each in seen[:7]])
    assert_array_equal(cut.actions[0], [each[0] for each in taken[7:]])
    assert (cut.truncations.tolist(), cut.terminations.any()) == ([False, False, True], False)


def test_a_long_episode_crosses_the_buffers(in_tmp, monkeypatch):
    monkeypatch.setattr("coach.demonstrations.writer._BUFFER_BYTES", 12)
    monkeypatch.setattr("coach.demonstrations.stored_episode._BLOCK_BYTES", 12)
    preset = small_preset(Counter, env__arguments={"length": 11, "terminates": True})
    record(preset, "set", lambda observation: int(observation[0] % 2), episodes=1)
    (episode,) = read("set", preset)
    assert episode.frames["observation/observation"].ravel().tolist() == list(range(12))
    assert episode.actions.ravel().tolist() == [0, 1] * 5 + [0]
    assert episode.terminated.tolist() == [False] * 10 + [True]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("level", ["Pendulum-v1", "pictures"])
def test_a_dataset_that_minari_wrote_loads(in_tmp, monkeypatch, level):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(in_tmp))
    pictures = level == "pictures"
    env = Spaces(IMAGE, spaces.Box(-2, 2, (1,))) if pictures else gymnasium.make(level)
    observations = np.array([env.observation_space.sample() for _ in range(3)])
    if pictures:  # smooth enough for JPEG, and of different lengths in it
        observations[:] = np.arange(3)[:, None, None, None] * np.arange(36)[:, None]
    buffer = minari.data_collector.EpisodeBuffer(
        observations=observations,
        actions=np.float32([[2], [-1]]),
        rewards=[1, 2],
        terminations=[False, True],
        truncations=[False, False],
    )
    minari.create_dataset_from_buffers("theirs-v0", [buffer], env=env)

    (episode,) = read("theirs-v0", small_preset(lambda: env))
    assert_allclose(episode.frames["observation/observation"], observations, atol=3 * pictures)
    assert episode.actions.tolist() == episode.driven.tolist() == [[1], [-0.5]]
    assert (episode.rewards.tolist(), episode.terminated.tolist()) == ([1, 2], [False, True])
