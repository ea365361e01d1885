"""The adapters together with the preprocessing that all simulators share."""

from contextlib import closing, contextmanager

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import AtariPreprocessing, FrameStackObservation

from coach.errors import InputError
from coach.parameters import Atari, Doom, Procgen
from coach.parameters.base import fields_read
from coach.workers.env_groups import find_simulator
from coach.workers.pool import EnvPool
from coach.workers.seeds import SeedStream
from coach.workers.worker import WorkerConfig

SEED = 7

pytestmark = pytest.mark.slow  # it starts every simulator


@contextmanager
def pool_of(parameters, count=1, interpolation="bilinear", **job):
    job = WorkerConfig(parameters, interpolation, SEED, range(count), **job)
    with closing(EnvPool(job, SeedStream(), processes=0, timeout=60)) as pool:
        yield pool


def only(observations):
    (batch,) = observations.values()
    return batch


def step(pool, action):
    pool.send(pool.idle(), np.full((pool.size, 1), action))
    return pool.receive()


@pytest.mark.parametrize("level", ["ALE/Breakout-v5", "QbertNoFrameskip-v4"])
def test_atari_equals_gymnasiums_preprocessing_over_several_games(level):
    parameters = Atari()
    parameters.level = level
    game = gymnasium.make(f"ale_py:{level}", frameskip=1)
    theirs = FrameStackObservation(AtariPreprocessing(game), 4)
    random = np.random.default_rng(0)

    def assert_same(ours, stack):
        np.testing.assert_array_equal(only(ours)[0], np.moveaxis(stack, 0, -1))

    with pool_of(parameters, interpolation="area") as pool:
        for episode in range(2):
            stack, _ = theirs.reset(seed=SeedStream().seed(SEED, 0, episode))
            assert_same(pool.observations(pool.idle()), stack)
            terminated = False
            while not terminated:
                action = random.integers(theirs.action_space.n)
                stack, reward, terminated, _, _ = theirs.step(action)
                steps = step(pool, action)
                assert_same(steps.observations, stack)
                assert (steps.rewards[0], steps.done[0]) == (reward, terminated)


def test_a_lost_life_stops_the_bootstrap_but_not_the_game():
    parameters = Atari()
    parameters.level = "breakout"
    terminations, ended = 0, False
    with pool_of(parameters) as pool:
        while not ended:
            steps = step(pool, action=1)
            terminations, ended = terminations + steps.terminated[0], steps.done[0]
    assert terminations == 5


def test_doom_gives_three_small_grey_frames_and_its_measurements():
    with pool_of(Doom(), measurements=True) as pool:
        frames, measurements = step(pool, action=0).observations.values()
    assert frames.shape == (1, 60, 76, 3)
    assert measurements.tolist() == [[50]]


@pytest.mark.parametrize("frame_skip", [1, 2])
def test_procgen_stays_in_colour_and_runs_into_its_time_limit(frame_skip):
    parameters = Procgen()
    parameters.level, parameters.frame_skip = "maze", frame_skip
    try:
        find_simulator(parameters).make(0)
    except InputError as error:
        pytest.skip(str(error))
    with pool_of(parameters, count=2) as pool:
        first = only(pool.observations(pool.idle()))
        *earlier, last = (step(pool, action=4) for _ in range(500 // frame_skip))  # standing still
        following = only(pool.observations(pool.idle()))
    assert first.shape == (2, 64, 64, 3)
    assert not any(steps.done.any() for steps in earlier)
    assert last.done.all() and not last.terminated.any()
    np.testing.assert_array_equal(only(last.observations), first)
    assert (following != first).any()


@pytest.mark.parametrize(("kind", "level"), [(Atari, "pong"), (Procgen, "miner")])
def test_every_field_of_a_simulators_own_is_read(kind, level):
    if kind is Procgen:
        pytest.importorskip("envpool", reason="needs the procgen extra")
    parameters = kind()
    parameters.level = level
    find_simulator(parameters)
    assert set(kind.__annotations__) <= fields_read(parameters)
