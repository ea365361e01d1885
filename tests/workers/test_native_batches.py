"""A simulator's own batch must give what its single environments would."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from coach import InputError, Simulator
from coach.env_spec import MASK
from coach.workers.resuming import pool_state, resume_episodes
from coach.workers.seeds import SeedStream
from tests.workers.helpers import KEY, pool_of, step

MEASUREMENTS = "observation/measurements"


class Clock(gymnasium.Env):
    """Its observation, mask, measurements and cost all tell the step's number."""

    observation_space = spaces.Box(0, 9, (1,))
    action_space = spaces.Discrete(5)

    def __init__(self, length):
        self.length = length

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return np.float32([0]), self.info()

    def step(self, action):
        self.time += 1
        info = self.info() | {"cost": self.time / 2}
        return np.float32([self.time]), 1.0, False, self.time == self.length, info

    def info(self):
        return {MASK: np.arange(5) <= self.time, "measurements": np.float32([10 * self.time])}


class ClockBatch(SyncVectorEnv):
    def __init__(self, layout):
        makers = [lambda: Clock(2), lambda: Clock(3)]
        super().__init__(makers, autoreset_mode=AutoresetMode.SAME_STEP)
        self.layout = layout

    def step(self, actions):
        *rest, infos = super().step(actions)
        if "final_info" in infos and self.layout != "gymnasium":
            final = infos.pop("final_info")
            if self.layout == "list":
                keys = [key for key in final if not key.startswith("_")]
                infos["final_info"] = [{key: final[key][row] for key in keys} for row in (0, 1)]
        return *rest, infos


class Clocks(Simulator):
    """`env.level` says how the batch lays out `final_info`."""

    name = "Clocks"

    def make(self, index):
        return Clock(2 + index)

    def make_batch(self, count, seed):
        return ClockBatch(self.parameters.level)


def clocks(layout, info_keys=(), **fields):
    config = {"measurements": True, "info_keys": info_keys}
    return pool_of(layout, 2, config=config, type=Clocks, **fields)


@pytest.mark.parametrize("layout", ["gymnasium", "list"])
def test_an_episodes_last_step_has_that_episodes_mask_measurements_and_cost(layout):
    with clocks(layout, ("cost",)) as pool:
        assert pool.ask(lambda env: env) is None  # it is a batch
        step(pool)
        last = step(pool)
        current = pool.observations(pool.idle())
    assert last.done.tolist() == [True, False]
    assert last.observations[KEY].tolist() == [[2], [2]]
    assert last.observations[MEASUREMENTS].tolist() == [[20], [20]]
    assert last.observations[MASK].sum(axis=1).tolist() == [3, 3]
    assert last.info["cost"].tolist() == [1, 1]
    assert current[MEASUREMENTS].tolist() == [[0], [20]]
    assert current[MASK].sum(axis=1).tolist() == [1, 3]


def test_a_batch_and_single_environments_give_the_same_steps():
    def played(use_native_batch):
        with clocks("gymnasium", ("cost",), use_native_batch=use_native_batch) as pool:
            return [vars(step(pool)) for _ in range(7)]

    np.testing.assert_equal(played(True), played(False))


def test_without_final_info_the_episodes_previous_step_stands_in():
    with clocks("none") as pool:
        step(pool)
        last = step(pool)
    assert last.observations[MEASUREMENTS].tolist() == [[10], [20]]
    assert last.observations[MASK].sum(axis=1).tolist() == [2, 3]


def test_info_keys_need_final_info():
    with clocks("none", ("cost",)) as pool:
        step(pool)
        with pytest.raises(InputError, match=r"'cost'.*final_info.*use_native_batch"):
            step(pool)


def test_a_paused_environment_neither_takes_nor_loses_a_step():
    def played(use_native_batch):
        with pool_of("CartPole-v1", 6, use_native_batch=use_native_batch) as pool:
            assert (pool.ask(lambda env: env) is None) == use_native_batch
            turns = [None] * 12 + [[0, 3]] * 12 + [None] * 12
            return [vars(step(pool, envs=envs)) for envs in turns]

    np.testing.assert_equal(played(True), played(False))


def test_a_batch_that_cannot_repeat_episodes_refuses_to_go_on_after_a_pause():
    with clocks("gymnasium") as pool:
        step(pool, envs=[1])
        pool.reset(SeedStream())  # as between the rounds of an evaluation, where it does no harm
        assert step(pool).observations[KEY].tolist() == [[1], [1]]
        step(pool, envs=[1])
        with pytest.raises(InputError, match=r"cannot pause.*use_native_batch = False"):
            step(pool)


def test_a_resumed_batch_stays_a_batch():
    with pool_of("CartPole-v1", 6) as first, pool_of("CartPole-v1", 6) as second:
        returns = np.zeros(6)
        for _ in range(25):
            steps = step(first)
            returns = (returns + steps.rewards) * ~steps.done
        assert len(set(returns)) > 1  # so some environments wait while others are played again
        lost = resume_episodes(second, pool_state(first), returns, SeedStream(0, 0, 99))
        assert not lost.envs.size
        np.testing.assert_equal(vars(step(second)), vars(step(first)))
        assert second.ask(lambda env: env) is None
