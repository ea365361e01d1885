"""The numbers in the `info` of an episode's last step reach the learner."""

from fractions import Fraction

import numpy as np
import pytest

from coach.workers.info_entries import MOST_EPISODE_ENTRIES, episode_info
from tests.toys import Costly, Counter
from tests.workers.helpers import pool_of, step
from tests.workers.test_native_batches import clocks


def test_numbers_and_flags_are_kept_and_all_else_is_left_out():
    numbers = {"a": np.float32(0.5), "b": np.True_, "c": np.array(3), 4: Fraction(1, 4)}
    others = {"text": "1", "row": np.ones(2), "nan": np.nan, "huge": 10**400, "none": None}
    info = numbers | others | {"rewards": {"speed": 2}, "action_mask": np.ones(1)}
    assert episode_info(info) == {"a": 0.5, "b": 1, "c": 3, "4": 0.25, "rewards.speed": 2}
    assert {type(value) for value in episode_info(info).values()} == {float}


@pytest.mark.parametrize("processes", [0, pytest.param(2, marks=pytest.mark.slow)])
def test_only_an_episodes_last_step_has_them(processes):
    with pool_of(Costly, 2, processes, arguments={"length": 2}) as pool:
        assert step(pool, envs=[1]).episode_infos == {}
        assert step(pool).episode_infos == {1: {"cost": 1, "crashed": 1}}
        assert step(pool).episode_infos == {0: {"cost": 1, "crashed": 1}}


@pytest.mark.parametrize("layout", ["gymnasium", "list"])
def test_a_native_batch_gives_those_of_the_episode_that_ended(layout):
    with clocks(layout) as pool:
        infos = [step(pool).episode_infos for _ in range(3)]
    assert infos == [{}, {0: {"cost": 1}}, {1: {"cost": 1.5}}]


def test_names_beyond_the_limit_are_left_out_with_one_warning():
    class Wordy(Counter):
        def step(self, action):
            return *super().step(action)[:4], dict.fromkeys(range(1000), 1)

    with pool_of(Wordy, arguments={"length": 1}) as pool, pytest.warns(match="200 names") as seen:
        sizes = [len(step(pool).episode_infos[0]) for _ in range(2)]
    assert (sizes, len(seen)) == ([MOST_EPISODE_ENTRIES] * 2, 1)
