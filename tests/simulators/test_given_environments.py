"""Levels that are instances, `VectorEnv`s, or ids of other packages."""

import functools
import importlib.util
import os
import threading
from contextlib import closing
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.vector.utils import batch_space
from gymnasium.wrappers.vector import NormalizeObservation, TransformReward

import coach
from coach.console.console import Console
from coach.env_spec import input_key
from coach.errors import InputError
from coach.parameters import GymVectorObservation
from coach.parameters.validation import validate
from coach.training.builder import Builder
from coach.workers.seeds import SeedStream
from tests.toys import Counter

LENGTHS = (2, 3, 4)
KEY = input_key("observation")


class Counters(VectorEnv):
    """`Counter`s of three lengths as one array. In NEXT_STEP mode it ignores a `reset_mask`."""

    num_envs = 3
    single_observation_space, single_action_space = Counter.observation_space, spaces.Discrete(2)
    observation_space = batch_space(single_observation_space, 3)
    action_space = batch_space(single_action_space, 3)

    def __init__(self, mode):
        self.mode, self.metadata = mode, {"autoreset_mode": mode}
        self.time = np.zeros((3, 1), np.float32)

    def reset(self, *, seed=None, options=None):
        obeys = options and self.mode is AutoresetMode.DISABLED
        self.time[options["reset_mask"] if obeys else ...] = 0
        return self.time, {}

    def step(self, actions):
        was_over = self.time[:, 0] == LENGTHS
        assert self.mode is AutoresetMode.NEXT_STEP or not was_over.any()
        self.time += 1
        self.time[was_over] = 0
        over, info = self.time[:, 0] == LENGTHS, {}
        if self.mode is AutoresetMode.SAME_STEP:
            info = {"final_obs": self.time.copy(), "_final_obs": over}
            self.time[over] = 0
        return self.time, 1.0 * ~was_over, np.zeros(3, bool), over, info


def counter(length):
    """With arrays of its own, since gymnasium does not copy its `final_obs`."""
    return gymnasium.wrappers.TransformObservation(Counter(length), np.copy, None)


def plain(mode, kind=SyncVectorEnv):
    return kind([functools.partial(counter, n) for n in LENGTHS], autoreset_mode=mode)


def wrapped(mode):
    return TransformReward(plain(mode), lambda rewards: rewards)


def assert_counts(preset, may_batch=True):
    """Every step is a real one, and each episode starts from 0 and ends with its own length."""
    assert preset.env.envs_per_worker == 3
    everyone = np.arange(3)
    builder = Builder(validate(preset), Console(quiet=True))
    with closing(builder.pool(3, SeedStream(), may_batch=may_batch)) as pool:
        for step in range(13):
            expected = step % np.array(LENGTHS)
            assert pool.observations(everyone)[KEY][:, 0].tolist() == expected.tolist()
            pool.send(everyone, np.zeros((3, 1)))
            steps = pool.receive()
            assert steps.observations[KEY][:, 0].tolist() == (expected + 1).tolist()
            assert steps.done.tolist() == (expected + 1 == LENGTHS).tolist()
            assert (steps.rewards.tolist(), steps.terminated.any()) == ([1, 1, 1], False)


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("make_vector", [plain, wrapped, Counters])
def test_a_vector_env_gives_whole_true_episodes(make_vector, mode):
    for level in (make_vector(mode), functools.partial(make_vector, mode)):
        preset = coach.preset_for(level)
        assert_counts(preset)
        assert_counts(preset, may_batch=False)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_the_processes_of_an_async_vector_env_are_left_working():
    with closing(plain(AutoresetMode.NEXT_STEP, AsyncVectorEnv)) as vector:
        assert_counts(coach.preset_for(vector))
        assert vector.reset()[0].shape == (3, 1)


class Picky(Counter):
    """Allows one action, which changes with each step, and fails on the other."""

    def action_masks(self):
        return np.arange(2) == (self.time[0] + self.length) % 2

    def step(self, action):
        assert self.action_masks()[action]
        return super().step(action)


def test_one_slot_of_a_vector_env_has_its_mask_and_the_others_act_legally():
    vector = SyncVectorEnv([functools.partial(Picky, n) for n in (30, 31)])
    env = coach.make_env(coach.preset_for(TransformReward(vector, np.negative)))
    _, info = env.reset()
    for _ in range(3):
        _, reward, _, _, info = env.step(info["action_mask"].argmax())
    assert (reward, info["action_mask"].tolist()) == (-1, [False, True])


def test_a_function_that_changes_folder_starts_from_the_same_one_each_time(in_tmp):
    def make():
        os.chdir("assets")
        return Counter()

    (in_tmp / "assets").mkdir()
    builder = Builder(validate(coach.preset_for(make)), Console(quiet=True))
    with closing(builder.pool(2, SeedStream())) as pool:
        assert pool.ask(lambda env: env.get_wrapper_attr("_folder")).name == "assets"
    assert Path.cwd() == in_tmp


def test_a_vector_wrapper_with_statistics_is_refused():
    with pytest.raises(InputError, match=r"set env\.normalize_observation"):
        coach.preset_for(lambda: NormalizeObservation(plain(AutoresetMode.NEXT_STEP)))


def test_an_instance_is_copied_with_the_changes_made_to_it(simulator):
    pytest.importorskip("mujoco")
    env = gymnasium.make("InvertedPendulum-v5")  # copy.deepcopy would build it anew
    env.unwrapped.model.opt.gravity[2] = -1.5
    copied = coach.make_env(coach.preset_for(env)).unwrapped
    assert copied.model is not env.unwrapped.model
    assert copied.model.opt.gravity[2] == -1.5
    with pytest.raises(InputError, match="made already"):
        simulator(GymVectorObservation, env, arguments={"frame_skip": 1})


def test_an_instance_that_cannot_be_copied_is_the_only_one_and_stays_open():
    env = Counter()
    env.lock = threading.Lock()
    env.close = functools.partial(pytest.fail, "closed")
    preset = coach.preset_for(env)
    assert preset.env.envs_per_worker == 1
    with closing(coach.make_env(preset)) as made:
        assert made.unwrapped is env
    builder = Builder(validate(preset), Console(quiet=True))
    assert builder.simulator.costly  # so that evaluation borrows it
    with pytest.raises(InputError, match="cannot be copied"):
        builder.pool(2, SeedStream())


@pytest.mark.slow
@pytest.mark.system
def test_the_ids_of_known_packages_need_no_import(python):
    """In a process of its own, since these packages change gymnasium's registry."""
    for package in ("minigrid", "minatar", "popgym", "highway_env"):
        if not importlib.util.find_spec(package):
            pytest.skip(f"{package} is not installed")
    code = """
import coach
levels = "MiniGrid-Empty-5x5-v0 MinAtar/Breakout-v1 popgym-RepeatFirstEasy highway-fast-v0"
for level in levels.split():
    print(coach.make_env(coach.preset_for(level)).unwrapped.spec.id)
coach.preset_for("MiniGrid-Emty-5x5-v0")
"""
    out, err = python("-c", code).communicate()
    assert out.split() == [
        "MiniGrid-Empty-5x5-v0",
        "MinAtar/Breakout-v1",
        "popgym-RepeatFirstEasy-v0",
        "highway-fast-v0",
    ]
    assert "Did you mean 'MiniGrid-Empty-5x5-v0'" in err
